package auth

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	// keyRefreshAge is how long a withdrawn key stays trusted while the issuer responds.
	keyRefreshAge = 5 * time.Minute
	// maxKeyAge is how long any key stays trusted while the issuer does not respond.
	maxKeyAge = 15 * time.Minute
	// After keyFetchBurst fetches, one is allowed per keyFetchInterval. That is the longest
	// time for which invalid tokens can delay the acceptance of a new key.
	keyFetchInterval = 5 * time.Second
	keyFetchBurst    = 3

	keyFetchTimeout       = 10 * time.Second
	maxKeySetBytes        = 1 << 20
	issuerWarningInterval = time.Minute
)

var errUnknownSigner = errors.New("no key of the issuer matches the token's signature")

// issuerError means that a token cannot be verified, because the issuer's keys are unavailable.
type issuerError struct {
	error
	// warnings limits the log lines for all errors of one issuer.
	warnings *rate.Sometimes
}

// remoteKeySet caches an issuer's JWKS document. Unlike oidc.RemoteKeySet, it
// bounds the age of the keys, the rate of fetches and the size of the document.
type remoteKeySet struct {
	url          string
	fetchLimiter *rate.Limiter
	fetches      singleflight.Group
	warnings     rate.Sometimes
	snapshot     atomic.Pointer[keySnapshot]
}

// keySnapshot is the immutable state of a remoteKeySet.
type keySnapshot struct {
	// keys and fetchTime are those of the last successful fetch.
	keys      []jose.JSONWebKey
	fetchTime time.Time
	// err is the error of the last fetch.
	err error
}

func newRemoteKeySet(url string) *remoteKeySet {
	s := &remoteKeySet{
		url:          url,
		fetchLimiter: rate.NewLimiter(rate.Every(keyFetchInterval), keyFetchBurst),
		warnings:     rate.Sometimes{Interval: issuerWarningInterval},
	}
	s.snapshot.Store(&keySnapshot{})
	return s
}

// VerifySignature implements oidc.KeySet.
func (s *remoteKeySet) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	algorithms := make([]jose.SignatureAlgorithm, len(signingAlgorithms))
	for i, name := range signingAlgorithms {
		algorithms[i] = jose.SignatureAlgorithm(name)
	}
	signature, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return nil, err
	}
	cached := s.snapshot.Load()
	payload, isVerified := cached.verifySignature(signature)
	if isVerified && time.Since(cached.fetchTime) < keyRefreshAge {
		return payload, nil
	}
	refreshed := s.startRefresh(ctx, cached)
	if isVerified && cached.err != nil {
		return payload, nil // During an outage, a request does not wait for each fetch to time out.
	}
	select {
	case <-refreshed:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	current := s.snapshot.Load()
	if current != cached {
		payload, isVerified = current.verifySignature(signature)
	}
	switch {
	case isVerified:
		return payload, nil
	case current.err != nil:
		return nil, &issuerError{current.err, &s.warnings}
	default:
		return nil, errUnknownSigner
	}
}

func (k *keySnapshot) verifySignature(signature *jose.JSONWebSignature) (payload []byte, isVerified bool) {
	if time.Since(k.fetchTime) >= maxKeyAge {
		return nil, false
	}
	keyID := signature.Signatures[0].Header.KeyID // The compact form has exactly one signature.
	for _, key := range k.keys {
		if keyID != "" && keyID != key.KeyID {
			continue
		}
		if payload, err := signature.Verify(key); err == nil {
			return payload, true
		}
	}
	return nil, false
}

// startRefresh joins the fetch in progress, or starts one if stale is still the snapshot and the rate limit
// allows it. The fetch is shared, so it ends after keyFetchTimeout and not with ctx.
func (s *remoteKeySet) startRefresh(ctx context.Context, stale *keySnapshot) <-chan singleflight.Result {
	return s.fetches.DoChan("", func() (any, error) {
		if s.snapshot.Load() != stale || !s.fetchLimiter.Allow() {
			return nil, nil
		}
		next := keySnapshot{fetchTime: time.Now()}
		var err error
		if next.keys, err = fetchKeys(context.WithoutCancel(ctx), s.url); err != nil {
			next = *stale
			next.err = fmt.Errorf("fetch the keys at %s: %w", s.url, err)
		}
		s.snapshot.Store(&next)
		return nil, nil
	})
}

// fetchKeys downloads a JWKS document. It skips the keys that it cannot parse, as RFC 7517 recommends.
func fetchKeys(ctx context.Context, url string) ([]jose.JSONWebKey, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Cache-Control", "no-cache")
	response, err := (&http.Client{Timeout: keyFetchTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("expected status 200, got %d", response.StatusCode)
	}
	var document struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, maxKeySetBytes), &document); err != nil {
		return nil, fmt.Errorf("expected a JWKS document of at most %d bytes: %w", maxKeySetBytes, err)
	}
	if document.Keys == nil {
		return nil, errors.New(`the JWKS document has no "keys" array`)
	}
	var keys []jose.JSONWebKey
	for _, encoded := range document.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
