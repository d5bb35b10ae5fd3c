package server

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/gateway/configfile"
	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/queue"
)

func TestSelectListenAddress_AcceptsSafeAddress(t *testing.T) {
	for name, test := range map[string]struct {
		config   GatewayConfig
		settings configfile.Settings
		expected string
	}{
		"address from the file": {GatewayConfig{}, configfile.Settings{Listen: "127.0.0.1:1"}, "127.0.0.1:1"},
		"override":              {GatewayConfig{ListenAddress: "[::1]:2"}, configfile.Settings{Listen: ":1"}, "[::1]:2"},
		"localhost":             {GatewayConfig{ListenAddress: "localhost:1"}, configfile.Settings{}, "localhost:1"},
		"TLS":                   {GatewayConfig{}, configfile.Settings{Listen: ":1", TLS: &tls.Config{}}, ":1"},
		"plaintext in the file": {GatewayConfig{}, configfile.Settings{Listen: ":1", Plaintext: true}, ":1"},
		"AllowPlaintext":        {GatewayConfig{AllowPlaintext: true}, configfile.Settings{Listen: ":1"}, ":1"},
	} {
		t.Run(name, func(t *testing.T) {
			actual, err := selectListenAddress(test.config, &test.settings)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, actual, test.expected)
		})
	}
}

func TestSelectListenAddress_RejectsPlaintextOutsideLoopback(t *testing.T) {
	for _, address := range []string{":8080", "0.0.0.0:8080", "[::]:8080", "192.0.2.1:8080", "gateway.invalid:8080"} {
		t.Run(address, func(t *testing.T) {
			_, err := selectListenAddress(GatewayConfig{}, &configfile.Settings{Listen: address})
			requireErrorType[*PlaintextError](t, err)
			loopbackSettings := &configfile.Settings{Listen: configfile.DefaultListen}
			_, err = selectListenAddress(GatewayConfig{ListenAddress: address}, loopbackSettings)
			requireErrorType[*PlaintextError](t, err)
		})
	}
}

func TestSelectListenAddress_RejectsMalformedAddress(t *testing.T) {
	for _, address := range []string{"8080", "localhost", "::1"} {
		_, err := selectListenAddress(GatewayConfig{ListenAddress: address}, &configfile.Settings{})
		requireErrorType[*InvalidAddressError](t, err)
	}
}

func TestFormatLocalURL_ReplacesUnspecifiedAddress(t *testing.T) {
	for _, test := range []struct {
		address  string
		useTLS   bool
		expected string
	}{
		{"127.0.0.1:80", false, "http://127.0.0.1:80"},
		{"[::1]:443", true, "https://[::1]:443"},
		{"0.0.0.0:80", false, "http://localhost:80"},
		{"[::]:443", true, "https://localhost:443"},
	} {
		address := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(test.address))
		testutil.AssertEqual(t, formatLocalURL(address, test.useTLS), test.expected)
	}
}

func TestOpenGateway_RejectsInvalidConfigFile(t *testing.T) {
	configFile := testutil.WriteTempFile(t, "gateway.yaml", "unknown_key: 1")
	_, err := OpenGateway(t.Context(), GatewayConfig{ConfigFile: configFile, ListenAddress: "127.0.0.1:0"})
	requireErrorType[*ConfigError](t, err)
}

func TestOpenGateway_ReportsAddressInUse(t *testing.T) {
	first := testutil.Must(OpenGateway(t.Context(), GatewayConfig{ListenAddress: "127.0.0.1:0"}))
	defer first.Close()
	_, err := OpenGateway(t.Context(), GatewayConfig{ListenAddress: strings.TrimPrefix(first.URL(), "http://")})
	requireErrorType[*GatewayListenError](t, err)
}

func TestGatewayServe_HandlesRequestsUntilCanceled(t *testing.T) {
	embedded := testutil.Must(startEmbeddedQueue(t.Context(), natsserver.Config{}, queue.Settings{}))
	defer embedded.Close()
	config := GatewayConfig{ListenAddress: "127.0.0.1:0", DrainTimeout: time.Minute, Logger: discardLogger}
	httpGateway := testutil.Must(OpenGateway(t.Context(), config))
	defer httpGateway.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	serveErrors := make(chan error, 1)
	go func() { serveErrors <- httpGateway.Serve(ctx, embedded.client) }()

	client := &http.Client{Timeout: testutil.DefaultTimeout}
	for path, expected := range map[string]int{"/healthz": http.StatusOK, "/metrics": http.StatusUnauthorized} {
		response, err := client.Get(httpGateway.URL() + path)
		testutil.RequireNoError(t, err)
		response.Body.Close()
		if response.StatusCode != expected {
			t.Errorf("GET %s: expected status %d, got %d", path, expected, response.StatusCode)
		}
	}
	cancel()
	testutil.RequireNoError(t, testutil.Receive(t, serveErrors))
	_, err := httpGateway.listener.Accept()
	testutil.RequireErrorIs(t, err, net.ErrClosed)
}

// serveGateway serves a gateway on client until ctx ends. serveErrors receives the result of Serve.
func serveGateway(ctx context.Context, t *testing.T, client *queue.Client) (url string, serveErrors <-chan error) {
	t.Helper()
	config := GatewayConfig{ListenAddress: "127.0.0.1:0", DrainTimeout: time.Hour, Logger: discardLogger}
	httpGateway := testutil.Must(OpenGateway(ctx, config))
	results := make(chan error, 1)
	go func() {
		defer httpGateway.Close()
		results <- httpGateway.Serve(ctx, client)
	}()
	return httpGateway.URL(), results
}

func getHealth(t *testing.T, gatewayURL string) (statusCode int, body string) {
	t.Helper()
	response, err := (&http.Client{Timeout: testutil.DefaultTimeout}).Get(gatewayURL + "/healthz")
	testutil.RequireNoError(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(testutil.Must(io.ReadAll(response.Body)))
}

func TestGatewayServe_FailsAfterCredentialsAreRevoked(t *testing.T) {
	options := &natsd.Options{
		Host: "127.0.0.1", Port: natsd.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), Authorization: "old",
	}
	natsServer := natstest.StartServer(t, options.Clone())
	client := testutil.Must(queue.Connect(t.Context(), queue.Config{URL: natsServer.ClientURL()},
		nats.Token("old"), nats.ReconnectWait(time.Millisecond)))
	defer client.Close()
	gatewayURL, serveErrors := serveGateway(t.Context(), t, client)
	statusCode, _ := getHealth(t, gatewayURL)
	testutil.RequireEqual(t, statusCode, http.StatusOK)

	options.Authorization = "new"
	testutil.RequireNoError(t, natsServer.ReloadOptions(options))
	err := testutil.Receive(t, serveErrors)
	requireErrorType[*ConnectionClosedError](t, err)
	testutil.RequireErrorIs(t, err, nats.ErrAuthorization)
}
