package jobstore

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

func startServerWithConfig(t *testing.T, configText string) *server.Server {
	t.Helper()
	configText = fmt.Sprintf("jetstream { store_dir: %q, max_file_store: 1GiB }\n%s", t.TempDir(), configText)
	options := testutil.Must(server.ProcessConfigFile(testutil.WriteTempFile(t, "nats.conf", configText)))
	options.DontListen = true
	return natstest.StartServer(t, options)
}

func connectAsUser(t *testing.T, provider nats.InProcessConnProvider, user string) *nats.Conn {
	t.Helper()
	conn := testutil.Must(nats.Connect("", nats.InProcessServer(provider), nats.UserInfo(user, "password"),
		nats.ReconnectWait(0), nats.ReconnectJitter(0, 0), nats.MaxReconnects(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	t.Cleanup(conn.Close)
	return conn
}

func listStreamConfigs(t *testing.T, conn *nats.Conn) map[string]jetstream.StreamConfig {
	t.Helper()
	configs := map[string]jetstream.StreamConfig{}
	for info := range testutil.Must(jetstream.New(conn)).ListStreams(t.Context()).Info() {
		configs[info.Config.Name] = info.Config
	}
	testutil.RequireEqual(t, len(configs), 4)
	return configs
}

func TestOpen_EnablesMessageTTLOnlyWithPermission(t *testing.T) {
	natsServer := startServerWithConfig(t, `authorization { users: [
		{user: worker, password: password}
		{user: caller, password: password, permissions: {publish: "$JS.API.STREAM.INFO.*"}}
	]}`)
	workerConn := connectAsUser(t, natsServer, "worker")
	js := testutil.Must(Open(t.Context(), workerConn, Settings{}, nil)).NATS.JetStream()
	for name, config := range listStreamConfigs(t, workerConn) {
		testutil.AssertEqual(t, config.AllowMsgTTL, name == "GLOVEBOX_RESULTS" || name == "OBJ_GLOVEBOX_OUTPUTS")
		testutil.RequireNoError(t, js.DeleteStream(t.Context(), name))
		config.AllowMsgTTL, config.MaxBytes, config.MaxAge = false, 1<<20, 0
		testutil.Must(js.CreateStream(t.Context(), config))
	}

	callerStore := testutil.Must(Open(t.Context(), connectAsUser(t, natsServer, "caller"), Settings{}, nil))
	testutil.AssertEqual(t, callerStore.AllowsResultTTL(), false)
	testutil.AssertEqual(t, testutil.Must(Open(t.Context(), workerConn, Settings{}, nil)).AllowsResultTTL(), true)
	for name, config := range listStreamConfigs(t, workerConn) {
		testutil.AssertEqual(t, config.AllowMsgTTL, name == "GLOVEBOX_RESULTS" || name == "OBJ_GLOVEBOX_OUTPUTS")
		testutil.AssertEqual(t, [2]int64{config.MaxBytes, int64(config.MaxAge)}, [2]int64{1 << 20, 0})
	}
}

func TestOpen_SizesStreamsIfAccountRequiresMaxBytes(t *testing.T) {
	for name, test := range map[string]struct {
		limits, permissions string
		maxOutputBytes      int64
	}{
		"account limit":     {"max_file: 100000000", `">"`, 30_000_000},
		"stream limit":      {"max_file: 100000000, disk_max_stream_bytes: 1000000", `">"`, 1_000_000},
		"only server limit": {"", `">"`, 1 << 30},
		"unreadable limit":  {"max_file: 100000000", `"$JS.API.STREAM.>"`, 100_000_000},
	} {
		t.Run(name, func(t *testing.T) {
			conn := connectAsUser(t, startServerWithConfig(t, fmt.Sprintf(`accounts { A: {
				jetstream: {max_bytes_required: true, %s}
				users: [{user: worker, password: password, permissions: {publish: %s}}]
			}}`, test.limits, test.permissions)), "worker")
			_, err := Open(t.Context(), conn, Settings{}, nil)
			testutil.RequireNoError(t, err)
			configs := listStreamConfigs(t, conn)
			for _, config := range configs {
				testutil.AssertEqual(t, config.Discard, jetstream.DiscardNew)
			}
			actual := configs["OBJ_GLOVEBOX_OUTPUTS"].MaxBytes
			if actual > test.maxOutputBytes || actual < test.maxOutputBytes/16 {
				t.Errorf("expected MaxBytes of the outputs near %d, got %d", test.maxOutputBytes, actual)
			}
		})
	}
}

func TestOpen_ChecksServerVersion(t *testing.T) {
	natsServer := startServerWithConfig(t, "")
	for version, expectedRejection := range map[string]bool{
		"2.10.29": true, "2.9.0": true, "unknown": true, "2.11.0": false, "2.100.0-beta": false, "3.0.0": false,
	} {
		conn := connectAsUser(t, natstest.NewVersionedServer(natsServer, version), "")
		_, err := Open(t.Context(), conn, Settings{}, nil)
		if expectedRejection {
			testutil.AssertErrorContains(t, err, version, "2.11 or later")
		} else {
			testutil.RequireNoError(t, err)
		}
	}
}

func TestPublishMessage_LeavesOldServerAfterReconnect(t *testing.T) {
	provider := natstest.NewVersionedServer(startServerWithConfig(t, ""), server.VERSION)
	conn := connectAsUser(t, provider, "")
	store := testutil.Must(Open(t.Context(), conn, Settings{}, nil))
	provider.Version.Store(new("2.10.29"))
	testutil.RequireNoError(t, conn.ForceReconnect())
	testutil.WaitUntil(t, "the old server is connected", func() bool { return conn.ConnectedServerVersion() == "2.10.29" })
	provider.Version.Store(new(server.VERSION))

	msg := nats.NewMsg(store.Names.FormatResultSubject("id"))
	_, err := store.NATS.PublishMessage(t.Context(), msg)
	if _, isTooOld := errors.AsType[*natsutil.ServerTooOldError](err); !isTooOld {
		t.Fatalf("expected a *ServerTooOldError, got %v", err)
	}
	ack, err := store.NATS.PublishMessage(t.Context(), msg)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, ack.Sequence, 1)
}
