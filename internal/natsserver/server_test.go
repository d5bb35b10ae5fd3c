package natsserver

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/testutil"
)

func startServer(t *testing.T, config Config) *Server {
	t.Helper()
	server, err := Start(config)
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

// createStream connects to url and creates a stream, which requires a login with access to JetStream.
func createStream(t *testing.T, url string, options ...nats.Option) error {
	conn, err := nats.Connect(url, options...)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = testutil.Must(jetstream.New(conn)).CreateStream(t.Context(), jetstream.StreamConfig{Name: "TEST"})
	return err
}

func TestStart_EphemeralServerHasNoListenerAndLeavesNoFiles(t *testing.T) {
	tempDirectory := t.TempDir()
	t.Setenv("TMPDIR", tempDirectory)
	server := startServer(t, Config{})
	testutil.AssertEqual(t, server.running.Load().Addr(), nil)
	testutil.AssertEqual(t, server.URL(), "")
	testutil.RequireNoError(t, server.Close())
	if entries := testutil.Must(os.ReadDir(tempDirectory)); len(entries) > 0 {
		t.Errorf("expected an empty directory, got %v", entries)
	}
}

func TestStart_DataDirEnablesSyncAlways(t *testing.T) {
	server := startServer(t, Config{DataDirectory: t.TempDir()})
	testutil.AssertEqual(t, server.running.Load().JetStreamConfig().SyncAlways, true)
}

func TestStart_ListenerRequiresPassword(t *testing.T) {
	server := startServer(t, Config{Listen: "127.0.0.1:0", User: "u", Password: "correct"})
	for userInfo, expected := range map[string]error{
		"": nats.ErrAuthorization, "u:wrong@": nats.ErrAuthorization, "u:correct@": nil,
	} {
		if err := createStream(t, strings.Replace(server.URL(), "//", "//"+userInfo, 1)); !errors.Is(err, expected) {
			t.Errorf("user info %q: expected error %v, got %v", userInfo, expected, err)
		}
	}
	testutil.RequireNoError(t, createStream(t, "", server.ClientOptions()...))
}

func TestStart_PasswordCausesNoWarning(t *testing.T) {
	var logOutput strings.Builder
	server := startServer(t, Config{
		DataDirectory: t.TempDir(), Listen: "127.0.0.1:0", User: "u", Password: "p",
		Logger: slog.New(slog.NewTextHandler(&logOutput, nil)),
	})
	server.running.Load().Warnf("control warning")
	server.running.Load().SetLogger(nil, false, false)
	if actual := logOutput.String(); strings.Count(actual, "\n") != 1 || !strings.Contains(actual, "control warning") {
		t.Errorf("expected only the control warning, got:\n%s", actual)
	}
}

func TestStart_ReportsCauseOfFailure(t *testing.T) {
	running := startServer(t, Config{DataDirectory: t.TempDir(), Listen: "127.0.0.1:0", User: "u", Password: "p"})
	for expected, config := range map[string]Config{
		"a password":        {Listen: "127.0.0.1:0"},
		"host:port":         {Listen: "4222", User: "u", Password: "p"},
		"already in use":    {Listen: running.running.Load().Addr().String(), User: "u", Password: "p"},
		"in use by another": {DataDirectory: running.config.DataDirectory},
	} {
		_, err := Start(config)
		testutil.AssertErrorContains(t, err, expected)
	}
}
