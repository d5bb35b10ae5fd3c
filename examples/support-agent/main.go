// Support-agent serves the tools of a shop's support assistant through a gateway. It
// trusts its database and its callers' API keys, but not the model that chooses the calls.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/httpapi"
	"github.com/glovebox/glovebox/gateway/mcpapi"
	"github.com/glovebox/glovebox/queue"
)

// shutdownTimeout is how long calls in progress may continue after SIGINT or SIGTERM.
const shutdownTimeout = 30 * time.Second

func main() {
	natsURL := flag.String("nats", "nats://127.0.0.1:4222", "`URL` of the NATS server")
	databasePath := flag.String("db", "shop.db", "`path` of the SQLite database")
	listenAddress := flag.String("listen", "127.0.0.1:8080", "`address` to listen on")
	flag.Parse()
	if err := runServer(*natsURL, *databasePath, *listenAddress); err != nil {
		slog.Error("support-agent stopped", "error", err)
		os.Exit(1)
	}
}

func runServer(natsURL, databasePath, listenAddress string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s, err := openShop(ctx, databasePath)
	if err != nil {
		return err
	}
	defer s.db.Close()
	queueClient, err := queue.Connect(ctx, queue.Config{URL: natsURL, Role: queue.RoleGateway})
	if err != nil {
		return err
	}
	defer queueClient.Close()
	config, err := s.newGatewayConfig(queueClient)
	if err != nil {
		return err
	}
	g, err := gateway.New(ctx, queueClient.Conn(), config)
	if err != nil {
		return err
	}

	mux := httpapi.Handler(g)
	mux.Handle("/mcp", mcpapi.Handler(g, "example"))
	server := httpapi.NewServer(mux)
	server.Addr = listenAddress
	context.AfterFunc(ctx, func() { server.Close() })
	slog.Info("serving", "address", listenAddress)
	if err = server.ListenAndServe(); errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	shutdownCtx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	return errors.Join(err, g.Close(shutdownCtx))
}
