//go:build cgo

package server

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"
)

const metricsReadHeaderTimeout = 5 * time.Second

// listenForMetrics binds address. If address is empty, it binds defaultAddress or, if that is in
// use, a free loopback port, so that a second worker on the host starts without configuration.
func listenForMetrics(address, defaultAddress string, log *slog.Logger) (net.Listener, error) {
	listener, err := net.Listen("tcp", cmp.Or(address, defaultAddress))
	if address == "" && errors.Is(err, syscall.EADDRINUSE) {
		log.Warn("default metrics address is in use; listening on a free port", "default", defaultAddress)
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, &MetricsListenError{Err: err}
	}
	return listener, nil
}

// metricsServer serves a worker's metrics and health endpoints.
type metricsServer struct {
	httpServer *http.Server
	serving    sync.WaitGroup
}

func startMetricsServer(listener net.Listener, handler http.Handler, log *slog.Logger) *metricsServer {
	log.Info("metrics and health endpoints", "address", listener.Addr().String())
	s := &metricsServer{httpServer: &http.Server{Handler: handler, ReadHeaderTimeout: metricsReadHeaderTimeout}}
	s.serving.Go(func() {
		if err := s.httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("metrics server failed", "error", err)
		}
	})
	return s
}

// Close closes the listener and all connections.
func (s *metricsServer) Close() {
	s.httpServer.Close()
	s.serving.Wait()
}
