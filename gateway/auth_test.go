package gateway_test

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json/v2"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestStore_RevocationAppliesToNextCall(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	g := env.StartReplica()
	store, err := gateway.OpenStore(t.Context(), env.Connect(), gateway.Storage{})
	testutil.RequireNoError(t, err)
	firstKey := createUserKey(t, g, "ann")
	secondKey := createUserKey(t, g, "ann")
	requireStatus(t, g.Call(t.Context(), firstKey, echoRequest), job.OK)

	testutil.RequireNoError(t, store.RevokeRole(t.Context(), "acme", "ann", "user"))
	requireStatus(t, g.Call(t.Context(), firstKey, echoRequest), gateway.Forbidden)
	testutil.RequireNoError(t, store.RestoreRole(t.Context(), "acme", "ann", "user"))
	requireStatus(t, g.Call(t.Context(), firstKey, echoRequest), job.OK)

	keys, err := store.Keys(t.Context())
	testutil.RequireNoError(t, err)
	testutil.RequireEqual(t, len(keys), 2)
	_, err = store.RevokeKey(t.Context(), keys[0].KeyID)
	testutil.RequireNoError(t, err)
	requireStatus(t, g.Call(t.Context(), firstKey, echoRequest), gateway.Unauthenticated)
	requireStatus(t, g.Call(t.Context(), secondKey, echoRequest), job.OK)
	_, err = store.RevokeKey(t.Context(), keys[0].KeyID)
	testutil.RequireErrorIs(t, err, gateway.ErrNoSuchKey)

	expiredKey, _, err := store.CreateKey(t.Context(), keys[0].Identity, time.Nanosecond)
	testutil.RequireNoError(t, err)
	requireStatus(t, g.Call(t.Context(), expiredKey, echoRequest), gateway.Unauthenticated)
}

func TestCreateKey_DoesNotStoreSecret(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	keyID, secret, _ := strings.CutLast(createUserKey(t, env.StartReplica(), "ann"), "_")
	js := testutil.Must(jetstream.New(env.Connect()))
	for _, streamName := range []string{"GLOVEBOX_GATEWAY_USERS", "GLOVEBOX_GATEWAY_AUDIT"} {
		stream, err := js.Stream(t.Context(), streamName)
		testutil.RequireNoError(t, err)
		message, err := stream.GetMsg(t.Context(), 1)
		testutil.RequireNoError(t, err)
		if actual := string(message.Data); !strings.Contains(actual, keyID) || strings.Contains(actual, secret) {
			t.Errorf("%s: expected a record with key id %s and without the secret, got %s", streamName, keyID, actual)
		}
	}
}

// signToken returns a JWT for ann with valid claims, modified by overrides. A nil override removes its claim.
func signToken(algorithm jose.SignatureAlgorithm, key any, overrides jsonObject) string {
	claims := jsonObject{
		"iss": "idp", "aud": "glovebox", "sub": "ann", "tenant": "acme",
		"realm": jsonObject{"roles": []string{"user"}}, "exp": time.Now().Add(time.Hour).Unix(),
	}
	maps.Copy(claims, overrides)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	signer := testutil.Must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return testutil.Must(jwt.Signed(signer).Claims(claims).Serialize())
}

func TestJWT_AcceptsOnlyValidTokens(t *testing.T) {
	t.Parallel()
	publicKey, privateKey, err := ed25519.GenerateKey(nil)
	testutil.RequireNoError(t, err)
	_, untrustedKey, err := ed25519.GenerateKey(nil)
	testutil.RequireNoError(t, err)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		keySet := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: publicKey, Algorithm: "EdDSA"}}}
		testutil.RequireNoError(t, json.MarshalWrite(w, keySet))
	}))
	defer issuer.Close()
	env := gatewaytest.New(t)
	config := gateway.JWT{Issuer: "idp", Audience: "glovebox", KeysURL: issuer.URL, RolesClaim: "realm.roles"}
	env.Config.Verify, err = config.Verifier(t.Context())
	testutil.RequireNoError(t, err)
	g := env.StartReplica()

	validToken := signToken(jose.EdDSA, privateKey, nil)
	actual, err := g.Authenticate(t.Context(), validToken)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, actual, gateway.Identity{Tenant: "acme", User: "ann", Roles: []string{"user"}})

	unsignedHeader := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))
	for name, token := range map[string]string{
		"untrusted signer":       signToken(jose.EdDSA, untrustedKey, nil),
		"public key as HMAC key": signToken(jose.HS256, []byte(publicKey), nil),
		"unsigned":               unsignedHeader + "." + strings.Split(validToken, ".")[1] + ".",
		"wrong issuer":           signToken(jose.EdDSA, privateKey, jsonObject{"iss": "other-idp"}),
		"wrong audience":         signToken(jose.EdDSA, privateKey, jsonObject{"aud": "mail"}),
		"expired":                signToken(jose.EdDSA, privateKey, jsonObject{"exp": time.Now().Add(-time.Minute).Unix()}),
		"no exp claim":           signToken(jose.EdDSA, privateKey, jsonObject{"exp": nil}),
		"future nbf claim":       signToken(jose.EdDSA, privateKey, jsonObject{"nbf": time.Now().Add(time.Hour).Unix()}),
		"no tenant claim":        signToken(jose.EdDSA, privateKey, jsonObject{"tenant": nil}),
		"no sub claim":           signToken(jose.EdDSA, privateKey, jsonObject{"sub": nil}),
	} {
		t.Run(name, func(t *testing.T) {
			requireStatus(t, g.Call(t.Context(), token, echoRequest), gateway.Unauthenticated)
		})
	}

	requireStatus(t, g.Call(t.Context(), validToken, echoRequest), job.OK)
	testutil.RequireNoError(t, g.Store().RevokeRole(t.Context(), "acme", "ann", "user"))
	requireStatus(t, g.Call(t.Context(), validToken, echoRequest), gateway.Forbidden)
}

func TestJWT_RejectsPlaintextKeysURL(t *testing.T) {
	t.Parallel()
	_, err := gateway.JWT{Issuer: "idp", Audience: "glovebox", KeysURL: "http://idp.example/keys"}.Verifier(t.Context())
	testutil.AssertErrorContains(t, err, "must use https")
}

func TestAuthenticate_CanceledContextWithAPIKey(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t).StartReplica()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := g.Authenticate(ctx, createUserKey(t, g, "ann"))
	testutil.RequireErrorIs(t, err, context.Canceled)
}
