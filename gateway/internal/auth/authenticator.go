package auth

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
)

const maxCredentialBytes = 16 << 10

var (
	errInvalidCredential = reply.Refuse(reply.Unauthenticated, "the credential is unknown, expired or revoked")
	errIssuerUnavailable = reply.Refuse(job.InternalError,
		"the token cannot be verified, because the issuer's signing keys are unavailable; retry later")
)

// Verifier authenticates a credential. Its error is logged at debug level, so it must
// not contain the credential. Only the message of an error from Refuse is returned to the caller.
type Verifier func(ctx context.Context, credential string) (Identity, error)

// Authenticator resolves credentials to identities.
type Authenticator struct {
	Users *UserStore
	// Verify, if not nil, authenticates every credential that is not an API key.
	Verify Verifier
	Logger *slog.Logger
}

// Authenticate returns the identity of credential, without its revoked roles. It caches nothing.
// If ctx ends first, the error matches ctx.Err().
func (a Authenticator) Authenticate(ctx context.Context, credential string) (Identity, error) {
	switch {
	case credential == "":
		return Identity{}, reply.Refuse(reply.Unauthenticated, "a credential is required")
	case len(credential) > maxCredentialBytes:
		return Identity{}, errInvalidCredential
	case strings.HasPrefix(credential, apiKeyPrefix):
		return a.Users.authenticateKey(ctx, credential)
	case a.Verify == nil:
		return Identity{}, errInvalidCredential
	}
	id, err := a.Verify(ctx, credential)
	if err == nil {
		err = id.Validate()
	}
	if err != nil {
		return Identity{}, a.convertVerifyError(ctx, err)
	}
	id.KeyID = ""
	return a.Users.ApplyRevocations(ctx, id)
}

// convertVerifyError logs an error from a.Verify, and returns the error for the caller.
func (a Authenticator) convertVerifyError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if outage, ok := errors.AsType[*issuerError](err); ok {
		outage.warnings.Do(func() { a.Logger.Warn("cannot verify tokens", "error", outage) })
		return errIssuerUnavailable
	}
	a.Logger.Debug("credential rejected", "error", err)
	if refusal, ok := errors.AsType[*reply.RefusalError](err); ok {
		return reply.Refuse(reply.Unauthenticated, "%s", refusal.Message)
	}
	return errInvalidCredential
}
