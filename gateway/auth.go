package gateway

import (
	"context"

	"github.com/glovebox/glovebox/gateway/internal/auth"
)

type (
	// Identity describes an authenticated caller: tenant, user, roles and tasks. It is derived
	// only from the credential.
	Identity = auth.Identity
	// Verifier authenticates a credential. Its error is logged at debug level, so it must not
	// contain the credential. Only the message of an error from Refuse is returned to the caller.
	Verifier = auth.Verifier
	// JWT configures a Verifier for JSON Web Tokens. Only public-key signatures are accepted.
	JWT = auth.JWT
)

// Authenticate returns the identity of credential. Nothing is cached, so a
// revocation applies to the next call.
func (g *Gateway) Authenticate(ctx context.Context, credential string) (Identity, error) {
	return g.authenticator.Authenticate(ctx, credential)
}

// Authorize is Authenticate, but returns a Forbidden refusal unless the caller has permission.
func (g *Gateway) Authorize(ctx context.Context, credential, permission string) (Identity, error) {
	caller, err := g.Authenticate(ctx, credential)
	if err == nil && !g.policy.HasPermission(caller, permission) {
		return Identity{}, Refuse(Forbidden, "the request requires the permission %s", permission)
	}
	return caller, err
}

// IsSecureURL reports whether rawURL uses https, or http with a loopback host.
func IsSecureURL(rawURL string) bool { return auth.IsSecureURL(rawURL) }

// IsLoopback reports whether host is localhost or a loopback address, and so needs no TLS.
func IsLoopback(host string) bool { return auth.IsLoopback(host) }
