package server

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/queue"
)

var discardLogger = slog.New(slog.DiscardHandler)

// newDataDirectory returns the path of a data directory that does not exist yet.
func newDataDirectory(t *testing.T) DataDirectory {
	return DataDirectory(filepath.Join(t.TempDir(), "data"))
}

// requireErrorType stops the test unless err wraps an error of type E.
func requireErrorType[E error](t *testing.T, err error) {
	t.Helper()
	if expected, ok := errors.AsType[E](err); !ok {
		t.Fatalf("expected an error of type %T, got %v", expected, err)
	}
}

// assertUnlocked fails the test unless directory has no contact.json and its lock is free.
func assertUnlocked(t *testing.T, directory DataDirectory) {
	t.Helper()
	_, err := directory.ReadContact()
	testutil.RequireErrorIs(t, err, fs.ErrNotExist)
	lock, err := directory.acquireLock(t.Context(), func() bool { return true })
	testutil.RequireNoError(t, err)
	if lock == nil {
		t.Fatalf("expected the lock of %s to be free, got a held lock", directory)
	}
	lock.Close()
}

func TestAcquireLock_CreatesPrivateDirectory(t *testing.T) {
	directory := newDataDirectory(t)
	testutil.AssertEqual(t, directory.IsUninitialized(), true)
	testutil.Must(directory.acquireLock(t.Context(), nil)).Close()
	testutil.AssertEqual(t, directory.IsUninitialized(), false)
	testutil.AssertEqual(t, testutil.Must(os.Stat(string(directory))).Mode().Perm(), 0o700)
}

func TestAcquireLock_RejectsRegularFile(t *testing.T) {
	_, err := DataDirectory(testutil.WriteTempFile(t, "data", "")).acquireLock(t.Context(), nil)
	requireErrorType[*ConfigError](t, err)
}

func TestAcquireLock_TimesOutWhileHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		directory := newDataDirectory(t)
		defer testutil.Must(directory.acquireLock(t.Context(), nil)).Close()
		startTime := time.Now()
		_, err := directory.acquireLock(t.Context(), nil)
		requireErrorType[*DirectoryLockedError](t, err)
		testutil.AssertEqual(t, time.Since(startTime).Round(time.Second), lockTimeout)
	})
}

func TestAcquireLock_WaitsForRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		directory := newDataDirectory(t)
		time.AfterFunc(time.Second, testutil.Must(directory.acquireLock(t.Context(), nil)).Close)
		startTime := time.Now()
		lock, err := directory.acquireLock(t.Context(), nil)
		testutil.RequireNoError(t, err)
		lock.Close()
		testutil.AssertEqual(t, time.Since(startTime).Round(time.Second), time.Second)
	})
}

func TestAcquireLock_StopsWhenContextIsCanceled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		directory := newDataDirectory(t)
		defer testutil.Must(directory.acquireLock(t.Context(), nil)).Close()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := directory.acquireLock(ctx, nil)
		testutil.RequireErrorIs(t, err, context.Canceled)
	})
}

func TestStartSharedQueue_WritesContactFile(t *testing.T) {
	directory := newDataDirectory(t)
	const gatewayURL = "http://gateway.invalid"
	shared, err := directory.startSharedQueue(t.Context(), queue.Settings{Prefix: "team"}, gatewayURL, discardLogger)
	testutil.RequireNoError(t, err)
	defer shared.Close()

	contactPath := filepath.Join(string(directory), "contact.json")
	testutil.AssertEqual(t, testutil.Must(os.Stat(contactPath)).Mode().Perm(), 0o600)
	var fields map[string]string
	testutil.RequireNoError(t, json.Unmarshal(testutil.Must(os.ReadFile(contactPath)), &fields))
	password := testutil.Must(directory.ReadContact()).NATSPassword
	testutil.AssertEqual(t, fields, map[string]string{
		"nats": shared.natsServer.URL(), "password": password, "prefix": "team", "url": gatewayURL,
	})
	testutil.AssertContains(t, fields["nats"], "//127.0.0.1:")

	_, err = nats.Connect(fields["nats"])
	testutil.RequireErrorIs(t, err, nats.ErrAuthorization)
}

func TestStartSharedQueue_CloseReleasesDirectory(t *testing.T) {
	directory := newDataDirectory(t)
	testutil.Must(directory.startSharedQueue(t.Context(), queue.Settings{}, "", discardLogger)).Close()
	assertUnlocked(t, directory)
}

func TestStartSharedQueue_FailureReleasesDirectory(t *testing.T) {
	directory := newDataDirectory(t)
	_, err := directory.startSharedQueue(t.Context(), queue.Settings{Prefix: "invalid prefix"}, "", discardLogger)
	testutil.AssertErrorContains(t, err, "invalid prefix")
	assertUnlocked(t, directory)
}

func TestJoinServer_ConnectsToRunningServer(t *testing.T) {
	directory := newDataDirectory(t)
	shared := testutil.Must(directory.startSharedQueue(t.Context(), queue.Settings{Prefix: "team"}, "", discardLogger))
	defer shared.Close()

	// The second JoinServer also shows that closing a connection leaves the server running.
	for prefix, expectedPrefix := range map[string]string{"": "team", "other": "other"} {
		connection, err := directory.JoinServer(t.Context(), queue.Settings{Prefix: prefix}, discardLogger)
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, connection.Conn.ConnectedServerId(), shared.client.Conn().ConnectedServerId())
		testutil.AssertEqual(t, connection.Settings.Prefix, expectedPrefix)
		connection.Close()
	}
}

func TestJoinServer_WithoutServerPersistsState(t *testing.T) {
	directory := newDataDirectory(t)
	connection := testutil.Must(directory.JoinServer(t.Context(), queue.Settings{}, discardLogger))
	js := testutil.Must(jetstream.New(connection.Conn))
	testutil.Must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "PERSISTED"}))
	_, err := directory.ReadContact()
	testutil.RequireErrorIs(t, err, fs.ErrNotExist)
	connection.Close()
	assertUnlocked(t, directory)

	connection = testutil.Must(directory.JoinServer(t.Context(), queue.Settings{}, discardLogger))
	defer connection.Close()
	_, err = testutil.Must(jetstream.New(connection.Conn)).Stream(t.Context(), "PERSISTED")
	testutil.RequireNoError(t, err)
}

func TestJoinServer_RemovesStaleContactFile(t *testing.T) {
	directory := DataDirectory(t.TempDir())
	testutil.RequireNoError(t, directory.writeContact(Contact{NATSURL: "malformed://%", Prefix: "stale"}))
	connection, err := directory.JoinServer(t.Context(), queue.Settings{}, discardLogger)
	testutil.RequireNoError(t, err)
	defer connection.Close()
	testutil.AssertEqual(t, connection.Settings.Prefix, "")
	_, err = directory.ReadContact()
	testutil.RequireErrorIs(t, err, fs.ErrNotExist)
}
