package natsserver_test

import (
	"context"
	"errors"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

// diskEnv is a server on a small disk, with one stream and a client of it.
type diskEnv struct {
	disk, dataDirectory string
	server              *natsserver.Server
	client              *natsutil.Client
	stream              jetstream.Stream
}

func startOnSmallDisk(t *testing.T) *diskEnv {
	t.Helper()
	t.Parallel()
	disk := natstest.MountDisk(t, 24)
	env := &diskEnv{disk: disk, dataDirectory: filepath.Join(disk, "data")}
	env.server = testutil.Must(natsserver.Start(natsserver.Config{
		DataDirectory: env.dataDirectory, Listen: "127.0.0.1:0", User: "u", Password: "p",
	}))
	t.Cleanup(func() { testutil.RequireNoError(t, env.server.Close()) })
	env.client = connectClient(t, "", env.server.ClientOptions()...)
	env.stream = testutil.Must(env.client.EnsureStream(t.Context(), natsutil.StreamSpec{
		Config: jetstream.StreamConfig{Name: "TEST", Subjects: []string{"q.>"}},
	}))
	return env
}

func connectClient(t *testing.T, url string, options ...nats.Option) *natsutil.Client {
	t.Helper()
	options = append(options, nats.UserInfo("u", "p"), nats.ReconnectWait(10*time.Millisecond), nats.MaxReconnects(-1))
	conn := testutil.Must(nats.Connect(url, options...))
	t.Cleanup(conn.Close)
	return testutil.Must(natsutil.NewClient(conn))
}

// publishUntilRefused returns the number of messages that were stored.
func publishUntilRefused(t *testing.T, client *natsutil.Client, subject string) (storedCount uint64) {
	t.Helper()
	for msg := (&nats.Msg{Subject: subject, Data: make([]byte, 64<<10)}); ; storedCount++ {
		if _, err := client.PublishMessage(t.Context(), msg); err != nil {
			testutil.RequireErrorIs(t, err, natsutil.ErrDiskFull)
			return storedCount
		}
	}
}

func TestAdmitWrite_RefusesJobsThenResultsThenAuditRecords(t *testing.T) {
	env := startOnSmallDisk(t)
	for _, subject := range []string{"q.jobs.python.id", "q.results.id", "q.gateway.audit.tenant.user"} {
		if publishUntilRefused(t, env.client, subject) == 0 {
			t.Errorf("expected room for a message on %s, got none", subject)
		}
	}
	natstest.FillDisk(t, env.disk)
	operator := connectClient(t, env.server.URL(), natsserver.WithOperatorAccess(env.dataDirectory))
	for _, subject := range []string{"q.gateway.users.user", "q.gateway.audit.tenant.user"} {
		_, err := operator.PublishMessage(t.Context(), &nats.Msg{Subject: subject, Data: make([]byte, 8<<10)})
		testutil.RequireNoError(t, err)
	}
	testutil.AssertEqual(t, env.client.Conn().Stats().Reconnects, 0)
}

func TestServer_RecoversFromWriteError(t *testing.T) {
	env := startOnSmallDisk(t)
	subscription := testutil.Must(env.client.Conn().SubscribeSync("notifications"))
	storedCount := publishUntilRefused(t, env.client, "q.jobs.python.id")
	freeSpace := natstest.FillDisk(t, env.disk)
	// This client has no guard, so its message causes ENOSPC, after which the stream does not reply.
	unguardedConn := connectClient(t, env.server.URL()).Conn()
	testutil.RequireNoError(t, unguardedConn.Publish("q.results.id", make([]byte, 64<<10)))
	testutil.WaitUntil(t, "the server has restarted", func() bool { return env.client.Conn().Stats().Reconnects > 0 })
	freeSpace()

	ack, err := env.client.RetryRequest(t.Context(), func(ctx context.Context) (*jetstream.PubAck, error) {
		return env.client.PublishMessage(ctx, nats.NewMsg("q.results.id"))
	})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, ack.Sequence, storedCount+1)
	testutil.AssertEqual(t, testutil.Must(env.stream.Info(t.Context())).State.Msgs, storedCount+1)
	testutil.RequireNoError(t, connectClient(t, env.server.URL()).Conn().Publish("notifications", nil))
	_, err = subscription.NextMsg(testutil.DefaultTimeout)
	testutil.RequireNoError(t, err)
}

func TestAdmitWrite_CountsUploadsInFlight(t *testing.T) {
	env := startOnSmallDisk(t)
	bucket := env.client.NewBucket(natsutil.StreamSpec{Config: natsutil.NewBucketStreamConfig("Q_OUTPUTS", 0)}, 1<<30)
	content := make([]byte, 32<<20)
	var uploading sync.WaitGroup
	for i := range 40 {
		uploading.Go(func() {
			if _, err := bucket.Put(t.Context(), strconv.Itoa(i), content); !errors.Is(err, natsutil.ErrDiskFull) {
				t.Errorf("expected ErrDiskFull, got %v", err)
			}
		})
	}
	uploading.Wait()
	testutil.AssertEqual(t, env.client.Conn().Stats().Reconnects, 0)
	_, err := bucket.Put(t.Context(), "small", content[:4<<20])
	testutil.RequireNoError(t, err)
}
