package auth

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/storage"
)

// UserStore holds each user's API keys and revoked roles. It checks no permission.
type UserStore struct {
	table    *storage.Table[userRecord]
	metadata map[string]string
}

type userRecord struct {
	Keys         []storedKey `json:"keys,omitempty"`
	RevokedRoles []string    `json:"revoked_roles,omitempty"`
}

// OpenUserStore provisions the users stream. If names is not nil, it is written to the stream's metadata.
func OpenUserStore(ctx context.Context, backend *storage.Backend, names *Names) (*UserStore, error) {
	const tableName = "users"
	config := backend.NewStreamConfig(tableName, 0)
	if names != nil {
		config.Metadata = encodeNames(*names)
	}
	stream, err := backend.OpenStream(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open the key store: %w", err)
	}
	return &UserStore{
		table:    backend.NewTable[userRecord](stream, tableName),
		metadata: stream.CachedInfo().Config.Metadata,
	}, nil
}

// GetNames returns the names that the stream's metadata held when s was opened.
func (s *UserStore) GetNames() (names Names, found bool) { return decodeNames(s.metadata) }

// HasUsers reports whether a key was ever created or a role revoked.
func (s *UserStore) HasUsers(ctx context.Context) (bool, error) { return s.table.HasRecords(ctx) }

// ApplyRevocations returns id without the roles that are revoked for its user.
// If id.KeyID is revoked or expired, it removes all roles.
func (s *UserStore) ApplyRevocations(ctx context.Context, id Identity) (Identity, error) {
	user, _, err := s.table.Get(ctx, NewUserKey(id))
	if err != nil {
		return Identity{}, err
	}
	if id.KeyID != "" {
		if key, found := user.findKey(id.KeyID); !found || key.isExpired(time.Now()) {
			id.Roles = nil
		}
	}
	return user.removeRevokedRoles(id), nil
}

// RevokeRole adds role to the revoked roles of id's user.
func (s *UserStore) RevokeRole(ctx context.Context, id Identity, role string) error {
	return s.updateUser(ctx, id, func(user *userRecord) error {
		if !slices.Contains(user.RevokedRoles, role) {
			user.RevokedRoles = append(user.RevokedRoles, role)
		}
		return nil
	})
}

// RestoreRole removes role from the revoked roles of id's user.
func (s *UserStore) RestoreRole(ctx context.Context, id Identity, role string) error {
	return s.updateUser(ctx, id, func(user *userRecord) error {
		index := slices.Index(user.RevokedRoles, role)
		if index < 0 {
			return fmt.Errorf("role %q is not revoked for user %q of tenant %q", role, id.User, id.Tenant)
		}
		user.RevokedRoles = slices.Delete(user.RevokedRoles, index, index+1)
		return nil
	})
}

func (s *UserStore) updateUser(ctx context.Context, id Identity, modify func(*userRecord) error) error {
	if err := id.Validate(); err != nil {
		return err
	}
	return s.table.Update(ctx, NewUserKey(id), modify)
}

func (u userRecord) findKey(keyID string) (key storedKey, found bool) {
	index := slices.IndexFunc(u.Keys, func(key storedKey) bool { return key.KeyID == keyID })
	if index < 0 {
		return storedKey{}, false
	}
	return u.Keys[index], true
}

func (u userRecord) removeRevokedRoles(id Identity) Identity {
	id.Roles = slices.DeleteFunc(slices.Clone(id.Roles), func(role string) bool {
		return slices.Contains(u.RevokedRoles, role)
	})
	return id
}
