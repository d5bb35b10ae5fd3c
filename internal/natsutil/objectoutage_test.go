package natsutil_test

import (
	"io"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

func startProcesses(t testing.TB, serverCount int) (*natstest.Cluster, *natsutil.Client) {
	t.Helper()
	cluster, err := natstest.StartCluster(t.TempDir(), serverCount)
	testutil.RequirePrerequisite(t, "nats-server", err)
	t.Cleanup(cluster.KillAllServers)
	conn := testutil.Must(nats.Connect(cluster.URL(), nats.ReconnectWait(10*time.Millisecond), nats.MaxReconnects(-1)))
	t.Cleanup(conn.Close)
	client := testutil.Must(natsutil.NewClient(conn))
	t.Cleanup(client.Close)
	return cluster, client
}

func TestObject_ReadSurvivesDisconnection(t *testing.T) {
	t.Parallel()
	content := generateContent()
	client := newFaultyClient(t, len(content)*3/2, func() bool { return true })
	bucket := newBucket(client)
	testutil.Must(bucket.Put(t.Context(), "object", content))
	object := testutil.Must(newBucket(client.WithRequestTimeout(500*time.Millisecond)).Open(t.Context(), "object"))
	assertContent(t, testutil.Must(readRange(t, object, 0, len(content))), content)
	testutil.AssertEqual(t, client.Conn().Stats().Reconnects, 1)
}

func TestObject_ReadSurvivesLossOfLeader(t *testing.T) {
	t.Parallel()
	cluster, client := startProcesses(t, 3)
	content := generateContent()
	bucket := newBucket(client)
	testutil.Must(bucket.Put(t.Context(), "object", content))
	object := testutil.Must(newBucket(client.WithRequestTimeout(time.Second/2)).Open(t.Context(), "object"))
	reader := object.NewReader(t.Context(), 0, object.Size())
	prefix := testutil.Must(io.ReadAll(io.LimitReader(reader, 2<<20)))

	info := testutil.Must(client.JetStream().Stream(t.Context(), "OBJ_"+bucketName)).CachedInfo()
	testutil.RequireEqual(t, info.Config.Replicas, 3)
	// Without this request, the election would start only after several seconds.
	testutil.Must(client.Conn().RequestWithContext(t.Context(), "$JS.API.STREAM.LEADER.STEPDOWN.OBJ_"+bucketName, nil))
	cluster.KillServer(testutil.Must(strconv.Atoi(info.Cluster.Leader)))
	assertContent(t, append(prefix, testutil.Must(io.ReadAll(reader))...), content)
}

func TestObject_ConcurrentReadersStayBelowMaxPending(t *testing.T) {
	client := newClient(t, &server.Options{MaxPayload: smallPayloadBytes, MaxPending: 32 * smallPayloadBytes})
	bucket := newBucket(client)
	content := generateRandomContent(10 * smallChunkBytes)
	testutil.Must(bucket.Put(t.Context(), "object", content))
	object := testutil.Must(bucket.Open(t.Context(), "object"))
	var readers sync.WaitGroup
	for range 200 {
		readers.Go(func() { assertContent(t, testutil.Must(readRange(t, object, 0, len(content))), content) })
	}
	readers.Wait()
	testutil.AssertEqual(t, client.Conn().Stats().Reconnects, 0)
}

// BenchmarkDownload compares Get, which uses a consumer, with a reader of the whole object.
func BenchmarkDownload(b *testing.B) {
	const size = 64 << 20
	for _, serverCount := range []int{1, 3} {
		b.Run("servers="+strconv.Itoa(serverCount), func(b *testing.B) {
			_, client := startProcesses(b, serverCount)
			bucket := client.NewBucket(natsutil.StreamSpec{Config: natsutil.NewBucketStreamConfig(bucketName, 0)}, size)
			testutil.Must(bucket.Put(b.Context(), "object", generateRandomContent(size)))
			b.Run("Get", func(b *testing.B) {
				b.SetBytes(size)
				for b.Loop() {
					testutil.Must(bucket.Get(b.Context(), "object"))
				}
			})
			b.Run("NewReader", func(b *testing.B) {
				b.SetBytes(size)
				for b.Loop() {
					object := testutil.Must(bucket.Open(b.Context(), "object"))
					testutil.Must(io.Copy(io.Discard, object.NewReader(b.Context(), 0, size)))
				}
			})
		})
	}
}
