// Package natsserver runs a NATS server embedded in the process. It trusts that process. The server opens a
// TCP port only if Config.Listen is set, and then requires a password.
package natsserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsutil"
)

const (
	startTimeout = time.Minute
	// unlimitedBytes replaces the server's limits, which it would derive from the resources that are free at its
	// start, and enforce for all streams alike. A natsutil.DiskGuard decides on each write instead.
	unlimitedBytes = 1 << 60
)

// Config configures a server. The zero value is an ephemeral server with no listener.
type Config struct {
	// DataDirectory persists the streams across restarts. Every write is synced before it is acknowledged.
	// Empty means a temporary directory, which Close deletes.
	DataDirectory string
	// Listen is the host:port on which to accept other processes. It requires User and Password.
	// Port 0 selects a free port.
	Listen         string
	User, Password string
	// Logger receives the server's warnings and errors. It may be nil.
	Logger *slog.Logger
}

// Server is a running NATS server with JetStream. With a data directory, it recovers from a full disk by itself.
type Server struct {
	config    Config
	options   *server.Options
	directory string
	url       string
	running   atomic.Pointer[instance]

	releaseDirectory func() error
	stopMonitor      context.CancelFunc
	monitoring       sync.WaitGroup
}

// instance is one run of a server.
type instance struct {
	*server.Server
	log *logAdapter
}

// Start returns a server that is ready for connections.
func Start(config Config) (*Server, error) {
	options, err := config.buildOptions()
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, options: options, directory: config.DataDirectory}
	if s.IsEphemeral() {
		s.directory, s.releaseDirectory, err = createTemporaryDirectory()
	} else {
		// On a full disk, even the lock file and the server's start need some space.
		reserveFile{s.directory}.releaseWorkingSpace(false)
		s.releaseDirectory, err = lockDirectory(s.directory)
	}
	if err != nil {
		return nil, err
	}
	options.StoreDir = s.directory
	if err := s.startInstance(); err != nil {
		return nil, errors.Join(err, s.releaseDirectory())
	}
	if address, isListening := s.running.Load().Addr().(*net.TCPAddr); isListening {
		s.url, options.Port = s.running.Load().ClientURL(), address.Port
	}
	var monitorCtx context.Context
	monitorCtx, s.stopMonitor = context.WithCancel(context.Background())
	if !s.IsEphemeral() {
		_ = reserveFile{s.directory}.refill() // monitorStorage tries again.
		s.monitoring.Go(func() { s.monitorStorage(monitorCtx) })
	}
	return s, nil
}

func (s *Server) startInstance() error {
	started, err := startInstance(s.options.Clone(), s.config.Logger)
	if err == nil {
		s.running.Store(started)
	}
	return err
}

// StartWithOptions starts a server and waits until it accepts connections. logger may be nil.
func StartWithOptions(options *server.Options, logger *slog.Logger) (*server.Server, error) {
	started, err := startInstance(options, logger)
	if err != nil {
		return nil, err
	}
	return started.Server, nil
}

func startInstance(options *server.Options, logger *slog.Logger) (*instance, error) {
	options.NoSigs = true
	natsServer, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	adapter := &logAdapter{logger: logger}
	natsServer.SetLogger(adapter, false, false)
	natsServer.Start()
	adapter.hasStarted.Store(true)
	err = adapter.getFatalError()
	if err == nil && !natsServer.ReadyForConnections(startTimeout) {
		err = fmt.Errorf("server is not ready after %v", startTimeout)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start NATS: %w", err), Shutdown(natsServer))
	}
	return &instance{Server: natsServer, log: adapter}, nil
}

// Shutdown stops a server and waits for it. Repeated calls have no effect.
func Shutdown(natsServer *server.Server) error {
	// Without this call, Shutdown sleeps 50 ms for a stopped worker's pending pull requests.
	err := natsServer.ShutdownJetStream()
	natsServer.Shutdown()
	natsServer.WaitForShutdown()
	return err
}

func (c Config) buildOptions() (*server.Options, error) {
	options := &server.Options{
		ServerName: "glovebox", JetStream: true, SyncAlways: c.DataDirectory != "",
		DontListen: c.Listen == "", JetStreamMaxStore: unlimitedBytes, JetStreamMaxMemory: unlimitedBytes,
	}
	if c.Listen == "" {
		return options, nil
	}
	if c.User == "" || c.Password == "" {
		return nil, fmt.Errorf("NATS listen address %q requires a user and a password, "+
			"because any client can run code and read results", c.Listen)
	}
	options.Username, options.Password = c.User, c.Password
	host, port, err := net.SplitHostPort(c.Listen)
	if err == nil {
		options.Port, err = strconv.Atoi(port)
	}
	if err != nil || options.Port < 0 {
		return nil, fmt.Errorf("listen address must be host:port, such as 127.0.0.1:4222, got %q", c.Listen)
	}
	options.Host = host
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	return options, nil
}

// ClientOptions returns the options that make nats.Connect use an in-process connection to the server.
func (s *Server) ClientOptions() []nats.Option {
	var guard natsutil.DiskGuard = diskGuard{reserve: reserveFile{s.directory}}
	if s.IsEphemeral() {
		guard = temporaryDiskGuard{s.directory}
	}
	return []nats.Option{
		nats.InProcessServer(s), nats.UserInfo(s.config.User, s.config.Password), natsutil.WithDiskGuard(guard),
	}
}

// InProcessConn implements nats.InProcessConnProvider. It fails during a restart.
func (s *Server) InProcessConn() (net.Conn, error) { return s.running.Load().InProcessConn() }

// IsEphemeral reports whether the server's data is deleted when it stops.
func (s *Server) IsEphemeral() bool { return s.config.DataDirectory == "" }

// URL returns the server's client URL, or "" if it has no listener.
func (s *Server) URL() string { return s.url }

// Close stops the server. Stop its workers and close its clients first.
func (s *Server) Close() error {
	s.stopMonitor()
	s.monitoring.Wait()
	return errors.Join(Shutdown(s.running.Load().Server), s.releaseDirectory())
}
