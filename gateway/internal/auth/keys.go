package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/lazyregexp"
)

const (
	apiKeyPrefix   = "gbx_"
	maxKeysPerUser = 100
)

// apiKeyPattern matches a key id, optionally followed by an underscore and the secret. The
// id contains the result of NewUserKey, so one read returns both the API key and the revoked roles.
var apiKeyPattern = lazyregexp.New(`^(gbx_([0-9a-f]{20})[A-Z2-7]{8})(?:_[A-Z2-7]+)?$`)

// ErrNoSuchKey is returned for a key that never existed or is already revoked.
var ErrNoSuchKey = errors.New("no such key")

// Key describes an API key. The secret is never stored.
type Key struct {
	Identity
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	// RevokedRoles lists the roles that are revoked for the key's user. It overrides Roles.
	RevokedRoles []string `json:"revoked_roles,omitempty"`
}

type storedKey struct {
	Key
	// Hash needs no salt or key stretching, because the secret has 128 random bits.
	Hash string `json:"hash"`
}

func (k Key) isExpired(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

func parseAPIKey(token string) (keyID, userKey string, ok bool) {
	match := apiKeyPattern().FindStringSubmatch(token)
	if match == nil {
		return "", "", false
	}
	return match[1], match[2], true
}

// CreateKey stores the hash of a new API key for id, and returns the key as token.
// A key with a lifetime of 0 does not expire.
func (s *UserStore) CreateKey(ctx context.Context, id Identity, lifetime time.Duration) (string, Key, error) {
	id.KeyID = apiKeyPrefix + NewUserKey(id) + rand.Text()[:8]
	token := id.KeyID + "_" + rand.Text()
	key := Key{Identity: id, Created: time.Now().UTC()}
	if lifetime != 0 {
		key.Expires = key.Created.Add(lifetime)
	}
	var revokedRoles []string
	err := s.updateUser(ctx, id, func(user *userRecord) error {
		user.Keys = slices.DeleteFunc(user.Keys, func(stored storedKey) bool { return stored.isExpired(key.Created) })
		if len(user.Keys) >= maxKeysPerUser {
			return fmt.Errorf("user %q has reached the limit of %d keys; revoke one first", id.User, maxKeysPerUser)
		}
		user.Keys = append(user.Keys, storedKey{Key: key, Hash: digest.HashBytes([]byte(token))})
		revokedRoles = user.RevokedRoles
		return nil
	})
	if err != nil {
		return "", Key{}, err
	}
	key.RevokedRoles = revokedRoles
	return token, key, nil
}

// RevokeKey deletes a key, even an expired one. keyOrID is the whole API key or its id.
func (s *UserStore) RevokeKey(ctx context.Context, keyOrID string) (Key, error) {
	keyID, userKey, ok := parseAPIKey(keyOrID)
	if !ok {
		return Key{}, ErrNoSuchKey
	}
	user, _, err := s.table.Get(ctx, userKey)
	if err != nil {
		return Key{}, err
	}
	key, found := user.findKey(keyID)
	if !found {
		return Key{}, ErrNoSuchKey
	}
	return key.Key, s.updateUser(ctx, key.Identity, func(user *userRecord) error {
		user.Keys = slices.DeleteFunc(user.Keys, func(stored storedKey) bool { return stored.KeyID == keyID })
		return nil
	})
}

// ListKeys returns the unexpired keys, sorted by tenant, user and creation time.
func (s *UserStore) ListKeys(ctx context.Context) ([]Key, error) {
	users, err := s.table.List(ctx, "*")
	var keys []Key
	for _, user := range users {
		for _, key := range user.Keys {
			if !key.isExpired(time.Now()) {
				key.RevokedRoles = user.RevokedRoles
				keys = append(keys, key.Key)
			}
		}
	}
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.User, b.User), a.Created.Compare(b.Created))
	})
	return keys, err
}

func (s *UserStore) authenticateKey(ctx context.Context, token string) (Identity, error) {
	keyID, userKey, ok := parseAPIKey(token)
	if !ok {
		return Identity{}, errInvalidCredential
	}
	user, _, err := s.table.Get(ctx, userKey)
	if err != nil {
		return Identity{}, err
	}
	key, found := user.findKey(keyID)
	if !found || key.isExpired(time.Now()) {
		return Identity{}, errInvalidCredential
	}
	if subtle.ConstantTimeCompare([]byte(key.Hash), []byte(digest.HashBytes([]byte(token)))) != 1 {
		return Identity{}, errInvalidCredential
	}
	return user.removeRevokedRoles(key.Identity), nil
}
