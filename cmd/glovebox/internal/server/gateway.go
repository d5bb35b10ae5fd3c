package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/configfile"
	"github.com/glovebox/glovebox/gateway/httpapi"
	"github.com/glovebox/glovebox/gateway/mcpapi"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
)

// httpShutdownTimeout is how long clients may take to read their responses after all calls have ended.
const httpShutdownTimeout = 2 * time.Second

// GatewayConfig configures a Gateway.
type GatewayConfig struct {
	// ConfigFile is the path of the gateway's YAML file. Empty selects the defaults.
	ConfigFile string
	// ListenAddress overrides the address in ConfigFile.
	ListenAddress string
	// AllowPlaintext permits a non-loopback address without TLS.
	AllowPlaintext bool
	// DrainTimeout is how long running calls may continue after the context of Serve is done.
	DrainTimeout time.Duration
	// CreateKeyCommand is logged as advice if the gateway starts with no API key and no token verifier.
	CreateKeyCommand string

	ProfileSet *profiles.Set
	Storage    gateway.Storage
	Version    string
	Logger     *slog.Logger
}

// Gateway serves a gateway.Gateway over HTTP and MCP.
type Gateway struct {
	config GatewayConfig
	// settings were loaded before the queue client existed, so their tools cannot run.
	settings *configfile.Settings
	listener net.Listener
	// servedProfiles restricts the tools to those profiles. nil allows all.
	servedProfiles []string
}

// NewGatewayStorage returns the gateway storage settings that match the queue's prefix and replica count.
func NewGatewayStorage(settings queue.Settings) gateway.Storage {
	return gateway.Storage{Prefix: settings.Prefix, Replicas: settings.Replicas}
}

// InspectGatewayConfig loads the file at path, or the defaults if path is empty. The tools in the result cannot run.
func InspectGatewayConfig(ctx context.Context, path string, profileSet *profiles.Set) (gateway.Config, error) {
	g := &Gateway{config: GatewayConfig{ConfigFile: path, ProfileSet: profileSet}}
	settings, err := g.loadSettings(ctx, nil)
	if err != nil {
		return gateway.Config{}, err
	}
	return settings.Gateway, nil
}

// OpenGateway loads the configuration file and binds the listen address. The caller must call Close.
func OpenGateway(ctx context.Context, config GatewayConfig) (_ *Gateway, err error) {
	g := &Gateway{config: config}
	if g.settings, err = g.loadSettings(ctx, nil); err != nil {
		return nil, err
	}
	address, err := selectListenAddress(config, g.settings)
	if err != nil {
		return nil, err
	}
	g.listener, err = net.Listen("tcp", address)
	if err != nil {
		return nil, &GatewayListenError{Err: err}
	}
	if g.settings.TLS != nil {
		g.listener = tls.NewListener(g.listener, g.settings.TLS)
	}
	return g, nil
}

// Close closes the listener.
func (g *Gateway) Close() { g.listener.Close() }

// URL returns the address at which a client on this host can reach the gateway.
func (g *Gateway) URL() string { return formatLocalURL(g.listener.Addr(), g.settings.TLS != nil) }

// Serve handles requests and submits their jobs to client. It returns after ctx is done, the
// listener has failed or the NATS connection has closed, and the running calls have drained.
func (g *Gateway) Serve(ctx context.Context, client *queue.Client) error {
	connectionClosed := client.Conn().StatusChanged(nats.CLOSED)
	defer client.Conn().RemoveStatusListener(connectionClosed)
	settings, err := g.loadSettings(ctx, client)
	if err != nil {
		return err
	}
	log := g.config.Logger
	config := settings.Gateway
	config.Logger = log
	config.Storage = g.config.Storage
	core, err := gateway.New(ctx, client.Conn(), config)
	if err != nil {
		return err
	}
	mux := httpapi.Handler(core)
	mux.Handle("/mcp", mcpapi.Handler(core, g.config.Version))
	mux.Handle("GET /metrics", newGatewayMetricsHandler(core))
	httpServer := httpapi.NewServer(mux)
	httpServer.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelDebug)

	serveErrors := make(chan error, 1)
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { serveErrors <- httpServer.Serve(g.listener) })
	log.Info("gateway is serving", "url", g.URL())
	if hasKeys, err := core.Store().HasKeys(ctx); err == nil && !hasKeys && config.Verify == nil {
		log.Info("gateway has no API keys; create one with: " + g.config.CreateKeyCommand)
	}
	drainTimeout := g.config.DrainTimeout
	select {
	case err = <-serveErrors:
	case <-ctx.Done():
	case <-connectionClosed:
		// The client has stopped reconnecting, as it does after a repeated authentication error. No call can end.
		drainTimeout = 0
		err = &ConnectionClosedError{Cause: client.Conn().LastError()}
	}
	return errors.Join(err, drainAndStop(context.WithoutCancel(ctx), core, httpServer, drainTimeout))
}

// drainAndStop drains core and then stops httpServer. The listener stays open during
// the drain: /healthz reports failure, and clients can still fetch results.
func drainAndStop(ctx context.Context, core *gateway.Gateway, httpServer *http.Server, timeout time.Duration) error {
	drainCtx, cancelDrain := context.WithTimeout(ctx, timeout)
	defer cancelDrain()
	err := core.Close(drainCtx)

	shutdownCtx, cancelShutdown := context.WithTimeout(ctx, httpShutdownTimeout)
	defer cancelShutdown()
	if httpServer.Shutdown(shutdownCtx) != nil {
		httpServer.Close()
	}
	return err
}

// loadSettings reads the configuration file. If runner is nil, the tools cannot run.
func (g *Gateway) loadSettings(ctx context.Context, runner attachment.Runner) (*configfile.Settings, error) {
	options := sandbox.Options{Runner: runner, Profiles: g.config.ProfileSet, Served: g.servedProfiles}
	settings, err := configfile.Load(ctx, g.config.ConfigFile, options)
	if err != nil {
		return nil, &ConfigError{Err: err}
	}
	return settings, nil
}

// selectListenAddress returns the address to bind. A non-loopback address requires TLS or explicit plaintext.
func selectListenAddress(config GatewayConfig, settings *configfile.Settings) (string, error) {
	address := cmp.Or(config.ListenAddress, settings.Listen)
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return "", &InvalidAddressError{Address: address}
	}
	allowPlaintext := config.AllowPlaintext || settings.Plaintext
	if !gateway.IsLoopback(host) && settings.TLS == nil && !allowPlaintext {
		return "", &PlaintextError{Address: address}
	}
	return address, nil
}

// formatLocalURL returns the URL of address, with localhost in place of an unspecified IP address.
func formatLocalURL(address net.Addr, useTLS bool) string {
	scheme := "http"
	if useTLS {
		scheme = "https"
	}
	if tcpAddress, ok := address.(*net.TCPAddr); ok && tcpAddress.IP.IsUnspecified() {
		return fmt.Sprintf("%s://localhost:%d", scheme, tcpAddress.Port)
	}
	return scheme + "://" + address.String()
}

// newGatewayMetricsHandler serves the metrics of core to callers with the configfile.ReadMetrics permission.
func newGatewayMetricsHandler(core *gateway.Gateway) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(core.Collectors()...)
	metricsHandler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := core.Authorize(r.Context(), httpapi.ParseBearerToken(r.Header), configfile.ReadMetrics); err != nil {
			httpapi.WriteResponse(w, core.ConvertError(err))
			return
		}
		metricsHandler.ServeHTTP(w, r)
	})
}
