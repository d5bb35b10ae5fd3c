package natstest

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil"
)

// StartServer runs a server in the test's process until the test ends.
func StartServer(t testing.TB, options *server.Options) *server.Server {
	t.Helper()
	natsServer, err := natsserver.StartWithOptions(options, nil)
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { testutil.RequireNoError(t, natsserver.Shutdown(natsServer)) })
	return natsServer
}
