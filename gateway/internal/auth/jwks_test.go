package auth

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json/v2"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// signingKey is a public key, and a valid token that its private key signed.
type signingKey struct {
	public jose.JSONWebKey
	token  string
}

func newSigningKey(keyID string) signingKey {
	publicKey, privateKey, err := ed25519.GenerateKey(nil)
	testutil.MustSucceed(err)
	key := jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{Key: privateKey, KeyID: keyID}}
	token := testutil.Must(jwt.Signed(testutil.Must(jose.NewSigner(key, nil))).Claims(map[string]any{
		"iss": "idp", "aud": "glovebox", "sub": "ann", "tenant": "acme", "exp": time.Now().Add(24 * time.Hour).Unix(),
	}).Serialize())
	return signingKey{public: jose.JSONWebKey{Key: publicKey, KeyID: keyID}, token: token}
}

// testIssuer is an issuer on an in-memory network, and an Authenticator for its tokens. It initially publishes key.
type testIssuer struct {
	t             *testing.T
	key           signingKey
	authenticator Authenticator
	log           bytes.Buffer
	handler       atomic.Pointer[http.HandlerFunc]
	fetchCount    atomic.Int64
}

// runWithIssuer runs test with a fake clock. It replaces http.DefaultTransport, so the test must not be parallel.
func runWithIssuer(t *testing.T, test func(*testing.T, *testIssuer)) {
	synctest.Test(t, func(t *testing.T) {
		issuer := &testIssuer{t: t, key: newSigningKey("first")}
		issuer.publishKeys(issuer.key)
		server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			issuer.fetchCount.Add(1)
			issuer.handler.Load().ServeHTTP(w, r)
		}))
		defaultTransport := http.DefaultTransport
		http.DefaultTransport = server.Client().Transport
		defer func() {
			synctest.Wait() // Orders the write after the read by a background fetch.
			http.DefaultTransport = defaultTransport
		}()
		config := JWT{Issuer: "idp", Audience: "glovebox", KeysURL: "http://127.0.0.1/keys"}
		issuer.authenticator = Authenticator{
			Verify: testutil.Must(config.Verifier(t.Context())), Logger: slog.New(slog.NewTextHandler(&issuer.log, nil)),
		}
		test(t, issuer)
	})
}

func (i *testIssuer) setHandler(handler http.HandlerFunc) { i.handler.Store(&handler) }

func (i *testIssuer) publishKeys(keys ...signingKey) {
	entries := []any{map[string]string{"kty": "unsupported"}}
	for _, key := range keys {
		entries = append(entries, key.public)
	}
	i.setHandler(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.MarshalWrite(w, map[string]any{"keys": entries})
	})
}

func (i *testIssuer) stopResponding() {
	i.setHandler(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
}

func (i *testIssuer) assertAccepted(key signingKey) {
	i.t.Helper()
	if _, err := i.authenticator.Verify(i.t.Context(), key.token); err != nil {
		i.t.Errorf("expected the token of key %q to be accepted, got %v", key.public.KeyID, err)
	}
}

func (i *testIssuer) assertRefused(key signingKey, expected job.Status) {
	i.t.Helper()
	authenticator := i.authenticator
	authenticator.Verify = func(ctx context.Context, credential string) (Identity, error) {
		_, err := i.authenticator.Verify(ctx, credential)
		if err == nil {
			i.t.Errorf("expected the token of key %q to be refused, but it was accepted", key.public.KeyID)
		}
		return Identity{}, err
	}
	_, err := authenticator.Authenticate(i.t.Context(), key.token)
	response, _ := reply.ConvertRefusal(err)
	testutil.AssertEqual(i.t, response.Status, expected)
}

func TestJWT_WithdrawnKeyIsRefused(t *testing.T) {
	runWithIssuer(t, func(t *testing.T, issuer *testIssuer) {
		issuer.assertAccepted(issuer.key)
		issuer.publishKeys()
		time.Sleep(4 * time.Minute)
		issuer.assertAccepted(issuer.key)
		testutil.AssertEqual(t, issuer.fetchCount.Load(), 1)
		time.Sleep(time.Minute)
		issuer.assertRefused(issuer.key, reply.Unauthenticated)
	})
}

func TestJWT_CachedKeysExpireDuringOutage(t *testing.T) {
	runWithIssuer(t, func(t *testing.T, issuer *testIssuer) {
		issuer.assertAccepted(issuer.key)
		issuer.stopResponding()
		time.Sleep(10 * time.Minute)
		issuer.assertAccepted(issuer.key)
		start := time.Now()
		issuer.assertAccepted(issuer.key)
		testutil.AssertEqual(t, time.Since(start), 0) // Only the first request waits for the issuer.
		time.Sleep(5 * time.Minute)
		issuer.assertRefused(issuer.key, job.InternalError)
		issuer.publishKeys(issuer.key)
		issuer.assertAccepted(issuer.key)
	})
}

func TestJWT_InvalidTokensCauseFewFetches(t *testing.T) {
	runWithIssuer(t, func(t *testing.T, issuer *testIssuer) {
		for range 50 {
			issuer.assertRefused(newSigningKey("first"), reply.Unauthenticated)
			issuer.assertRefused(newSigningKey(rand.Text()), reply.Unauthenticated)
		}
		testutil.AssertEqual(t, issuer.fetchCount.Load(), 3)
		issuer.assertAccepted(issuer.key)

		rotatedKey := newSigningKey("second")
		issuer.publishKeys(rotatedKey)
		time.Sleep(5 * time.Second)
		issuer.assertAccepted(rotatedKey)
	})
}

func TestJWT_RotatedKeyIsAcceptedAfterOneSharedFetch(t *testing.T) {
	runWithIssuer(t, func(t *testing.T, issuer *testIssuer) {
		issuer.assertAccepted(issuer.key)
		rotatedKey := newSigningKey("second")
		issuer.publishKeys(rotatedKey)
		sendKeys := *issuer.handler.Load()
		issuer.setHandler(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			sendKeys(w, r)
		})
		var requests sync.WaitGroup
		for range 20 {
			requests.Go(func() { issuer.assertAccepted(rotatedKey) })
		}
		requests.Wait()
		testutil.AssertEqual(t, issuer.fetchCount.Load(), 2)
	})
}

func TestAuthenticate_IssuerFailureIsInternalErrorWithOneWarning(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"no response": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"status 404":  http.NotFound,
		"no key set":  func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") },
		"too large": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"keys": [`+strings.Repeat(" ", 2<<20)+"]}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			runWithIssuer(t, func(t *testing.T, issuer *testIssuer) {
				issuer.setHandler(handler)
				for range 5 {
					issuer.assertRefused(issuer.key, job.InternalError)
				}
				issuer.assertRefused(signingKey{token: "malformed"}, reply.Unauthenticated)
				testutil.AssertEqual(t, strings.Count(issuer.log.String(), "\n"), 1)
				testutil.AssertContains(t, issuer.log.String(), "level=WARN", "/keys")
			})
		})
	}
}

func TestAuthenticate_CanceledContextIsNotARefusal(t *testing.T) {
	runWithIssuer(t, func(t *testing.T, issuer *testIssuer) {
		issuer.stopResponding()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := issuer.authenticator.Authenticate(ctx, issuer.key.token)
		time.Sleep(time.Minute) // The fetch times out.
		testutil.RequireErrorIs(t, err, context.Canceled)
		testutil.AssertEqual(t, issuer.log.String(), "")
	})
}
