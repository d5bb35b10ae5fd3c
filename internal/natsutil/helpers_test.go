package natsutil_test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

// newClient starts an in-process JetStream server with options, and connects to it.
func newClient(t *testing.T, options *server.Options) *natsutil.Client {
	t.Helper()
	options.JetStream = true
	options.DontListen = true
	options.StoreDir = t.TempDir()
	return connectClient(t, nats.InProcessServer(natstest.StartServer(t, options)))
}

func connectClient(t *testing.T, options ...nats.Option) *natsutil.Client {
	t.Helper()
	conn, err := nats.Connect("", append(options, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	testutil.RequireNoError(t, err)
	t.Cleanup(conn.Close)
	client := testutil.Must(natsutil.NewClient(conn))
	t.Cleanup(client.Close)
	return client
}
