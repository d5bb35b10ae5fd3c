package workertest

import (
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/queue"
)

// StartServer runs an embedded server until the test ends.
func StartServer(t testing.TB, config natsserver.Config) *natsserver.Server {
	t.Helper()
	embedded, err := natsserver.Start(config)
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { testutil.RequireNoError(t, embedded.Close()) })
	return embedded
}

// StartConfiguredServer runs a JetStream server on loopback, with configText appended to its configuration file,
// until the test ends. It returns the server's address.
func StartConfiguredServer(t testing.TB, configText string) string {
	t.Helper()
	configText = fmt.Sprintf("listen: 127.0.0.1:-1\njetstream { store_dir: %q }\n%s", t.TempDir(), configText)
	options, err := server.ProcessConfigFile(testutil.WriteTempFile(t, "nats.conf", configText))
	testutil.RequireNoError(t, err)
	return natstest.StartServer(t, options).Addr().String()
}

// DialClient calls queue.Connect, and closes the client when the test ends.
func DialClient(t testing.TB, config queue.Config, options ...nats.Option) *queue.Client {
	t.Helper()
	client, err := queue.Connect(t.Context(), config, options...)
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// ConnectClient is DialClient for an embedded server.
func ConnectClient(t testing.TB, embedded *natsserver.Server, settings queue.Settings) *queue.Client {
	t.Helper()
	settings.Ephemeral = embedded.IsEphemeral()
	return DialClient(t, queue.Config{Settings: settings}, embedded.ClientOptions()...)
}

// StartQueue starts an ephemeral server, and returns a client of it.
func StartQueue(t testing.TB) *queue.Client {
	t.Helper()
	return ConnectClient(t, StartServer(t, natsserver.Config{}), queue.Settings{})
}

// StartPersistentQueue starts a server that stores its data in dataDirectory, and returns a client of it.
func StartPersistentQueue(t testing.TB, dataDirectory string) *queue.Client {
	t.Helper()
	return ConnectClient(t, StartServer(t, natsserver.Config{DataDirectory: dataDirectory}), queue.Settings{})
}
