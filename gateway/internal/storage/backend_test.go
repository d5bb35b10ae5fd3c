package storage

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

const day = 24 * time.Hour

// startServer starts a server on loopback, with extra JetStream settings and extra top-level configuration.
func startServer(t *testing.T, jetStreamSettings, configText string) *server.Server {
	t.Helper()
	configText = fmt.Sprintf("listen: 127.0.0.1:-1\njetstream { store_dir: %q\n%s }\n%s",
		t.TempDir(), jetStreamSettings, configText)
	options := testutil.Must(server.ProcessConfigFile(testutil.WriteTempFile(t, "nats.conf", configText)))
	return natstest.StartServer(t, options)
}

func connect(t *testing.T, natsServer *server.Server) *nats.Conn {
	t.Helper()
	conn := testutil.Must(nats.Connect(natsServer.ClientURL()))
	t.Cleanup(conn.Close)
	return conn
}

// openStreams opens a stream of each kind, as a gateway with that configured retention does.
func openStreams(t *testing.T, conn *nats.Conn, configured time.Duration) *Backend {
	t.Helper()
	ctx := t.Context()
	b := testutil.Must(NewBackend(conn, Config{}))
	t.Cleanup(b.Close)
	callRetention := testutil.Must(b.ResolveRetention(ctx, callsName, configured, day))
	auditConfig := b.NewStreamConfig(auditName, testutil.Must(b.ResolveRetention(ctx, auditName, configured, day)))
	auditConfig.MaxMsgsPerSubject = -1
	usersConfig := b.NewStreamConfig(usersName, 0)
	usersConfig.Metadata = map[string]string{"glovebox.roles": configured.String()}
	for _, config := range []jetstream.StreamConfig{
		usersConfig, auditConfig, b.NewStreamConfig(callsName, callRetention),
		b.NewStreamConfig(approvalsName, callRetention),
	} {
		testutil.Must(b.OpenStream(ctx, config))
	}
	testutil.Must(b.OpenUnsyncedStream(ctx, b.NewStreamConfig(limitsName, callRetention)))
	return b
}

// listConfigs returns the configuration of each stream, by its name without the prefix.
func listConfigs(t *testing.T, conn *nats.Conn) map[string]jetstream.StreamConfig {
	t.Helper()
	configs := map[string]jetstream.StreamConfig{}
	for info := range testutil.Must(jetstream.New(conn)).ListStreams(t.Context()).Info() {
		configs[parseStreamName(info.Config.Name)] = info.Config
	}
	return configs
}

func listMaxAges(t *testing.T, conn *nats.Conn) map[string]time.Duration {
	t.Helper()
	maxAges := map[string]time.Duration{}
	for name, config := range listConfigs(t, conn) {
		maxAges[name] = config.MaxAge
	}
	return maxAges
}

func TestOpenStream_ChangesRetentionOnlyIfConfigured(t *testing.T) {
	conn := connect(t, startServer(t, "", ""))
	for _, step := range []struct{ configured, expected time.Duration }{
		{0, day}, {7 * day, 7 * day}, {0, 7 * day}, {time.Minute, time.Minute}, {0, time.Minute},
	} {
		openStreams(t, conn, step.configured)
		testutil.AssertEqual(t, listMaxAges(t, conn), map[string]time.Duration{
			usersName: 0, auditName: step.expected, callsName: step.expected,
			approvalsName: step.expected, limitsName: step.expected,
		})
	}
}

func TestOpenStream_KeepsOperatorSettings(t *testing.T) {
	conn := connect(t, startServer(t, "", ""))
	openStreams(t, conn, 0)
	maxAges := map[string]time.Duration{callsName: 2 * day, approvalsName: 30 * day} // The others are unlimited.
	for name, config := range listConfigs(t, conn) {
		config.MaxAge, config.MaxBytes, config.Compression = maxAges[name], 1<<20, jetstream.S2Compression
		config.Metadata["owner"] = "operations"
		testutil.Must(testutil.Must(jetstream.New(conn)).UpdateStream(t.Context(), config))
	}
	expected := listConfigs(t, conn)
	openStreams(t, conn, 0)
	testutil.AssertEqual(t, listConfigs(t, conn), expected)

	openStreams(t, conn, time.Hour)
	for name, config := range expected {
		if name != usersName {
			config.MaxAge = time.Hour
			expected[name] = config
		}
	}
	expected[usersName].Metadata["glovebox.roles"] = time.Hour.String()
	testutil.AssertEqual(t, listConfigs(t, conn), expected)
}

func TestOpenStream_StartsOnSingleServerWithClusterName(t *testing.T) {
	conn := connect(t, startServer(t, "", "cluster { name: single }"))
	testutil.RequireEqual(t, conn.ConnectedClusterName(), "single")
	for range 2 {
		openStreams(t, conn, 0)
		testutil.AssertEqual(t, listConfigs(t, conn)[limitsName].PersistMode, jetstream.AsyncPersistMode)
	}
}

func TestNewBackend_RejectsOldServer(t *testing.T) {
	provider := natstest.NewVersionedServer(startServer(t, "", ""), "2.11.17")
	conn := testutil.Must(nats.Connect("", nats.InProcessServer(provider)))
	defer conn.Close()
	_, err := NewBackend(conn, Config{})
	_, isTooOld := errors.AsType[*natsutil.ServerTooOldError](err)
	testutil.AssertEqual(t, isTooOld, true)
	testutil.AssertErrorContains(t, err, "2.11.17", "2.12 or later")
}
