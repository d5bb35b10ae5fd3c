package auth

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/glovebox/glovebox/gateway/internal/reply"
)

var (
	signingAlgorithms = []string{
		oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512,
		oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
	}

	errExpiredToken = reply.Refuse(reply.Unauthenticated, "the token has expired or has no exp claim")
	errInvalidToken = reply.Refuse(reply.Unauthenticated,
		"the credential is neither an API key nor a token that the configured issuer signed for this audience")
)

// JWT configures the verification of JSON Web Tokens. Only public-key signatures are accepted.
type JWT struct {
	Issuer, Audience string
	// KeysURL is the URL of the issuer's JWKS document. Exactly one of KeysURL and Keys is required.
	KeysURL string
	Keys    []crypto.PublicKey
	// The claim names default to sub, tenant, roles and tasks. A dotted name,
	// such as realm_access.roles, selects a field of a nested object.
	UserClaim, TenantClaim, RolesClaim, TasksClaim string
	// Tenant, if set, is the tenant of every token, and TenantClaim is ignored.
	Tenant string
}

// Verifier returns the function for Config.Verify. It fetches the keys on first
// use, when they are 5 minutes old, and when a token matches none of them.
func (j JWT) Verifier(_ context.Context) (Verifier, error) {
	if j.Issuer == "" || j.Audience == "" {
		return nil, fmt.Errorf("both an issuer and an audience are required, got issuer %q and audience %q",
			j.Issuer, j.Audience)
	}
	keySet, err := j.newKeySet()
	if err != nil {
		return nil, err
	}
	config := &oidc.Config{ClientID: j.Audience, SupportedSigningAlgs: signingAlgorithms}
	return func(ctx context.Context, credential string) (Identity, error) {
		recorder := &errorRecordingKeySet{KeySet: keySet}
		token, err := oidc.NewVerifier(j.Issuer, recorder, config).Verify(ctx, credential)
		if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
			return Identity{}, errExpiredToken
		}
		if err != nil {
			return Identity{}, fmt.Errorf("%w: %w", errInvalidToken, cmp.Or(recorder.err, err))
		}
		var claims map[string]any
		if err := token.Claims(&claims); err != nil {
			return Identity{}, err
		}
		return j.parseClaims(claims)
	}, nil
}

func (j JWT) newKeySet() (oidc.KeySet, error) {
	if (j.KeysURL == "") == (len(j.Keys) == 0) {
		return nil, fmt.Errorf("exactly one of a keys URL and public keys is required, got URL %q and %d keys",
			j.KeysURL, len(j.Keys))
	}
	if j.KeysURL == "" {
		return &oidc.StaticKeySet{PublicKeys: j.Keys}, nil
	}
	if !IsSecureURL(j.KeysURL) {
		return nil, fmt.Errorf("the keys URL must use https, got %q", j.KeysURL)
	}
	return newRemoteKeySet(j.KeysURL), nil
}

// errorRecordingKeySet keeps the error of one verification, which oidc.IDTokenVerifier returns only as text.
type errorRecordingKeySet struct {
	oidc.KeySet
	err error
}

// VerifySignature implements oidc.KeySet.
func (s *errorRecordingKeySet) VerifySignature(ctx context.Context, token string) (payload []byte, _ error) {
	payload, s.err = s.KeySet.VerifySignature(ctx, token)
	return payload, s.err
}

// IsSecureURL reports whether rawURL uses https, or http with a loopback host.
func IsSecureURL(rawURL string) bool {
	parsed, err := url.Parse(rawURL)
	return err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http" && IsLoopback(parsed.Hostname()))
}

// IsLoopback reports whether host is localhost or a loopback address.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

func (j JWT) parseClaims(claims map[string]any) (Identity, error) {
	userClaim := cmp.Or(j.UserClaim, "sub")
	tenantClaim := cmp.Or(j.TenantClaim, "tenant")
	user, _ := getClaim(claims, userClaim).(string)
	tenant, _ := getClaim(claims, tenantClaim).(string)
	id := Identity{
		User:   user,
		Tenant: cmp.Or(j.Tenant, tenant),
		Roles:  parseNameList(getClaim(claims, cmp.Or(j.RolesClaim, "roles"))),
		Tasks:  parseNameList(getClaim(claims, cmp.Or(j.TasksClaim, "tasks"))),
	}
	if id.User == "" || id.Tenant == "" {
		return Identity{}, reply.Refuse(reply.Unauthenticated,
			"the token must have the string claims %q and %q", userClaim, tenantClaim)
	}
	return id, nil
}

// getClaim looks up name before it splits name at a dot, because some issuers use URLs as claim names.
func getClaim(claims map[string]any, name string) any {
	if value, found := claims[name]; found {
		return value
	}
	outerName, innerName, _ := strings.Cut(name, ".")
	if nested, ok := claims[outerName].(map[string]any); ok {
		return getClaim(nested, innerName)
	}
	return nil
}

// parseNameList accepts an array, or a space-separated string such as OAuth's scope.
func parseNameList(claim any) []string {
	if text, ok := claim.(string); ok {
		return strings.Fields(text)
	}
	items, _ := claim.([]any)
	var names []string
	for _, item := range items {
		names = append(names, fmt.Sprint(item))
	}
	return names
}
