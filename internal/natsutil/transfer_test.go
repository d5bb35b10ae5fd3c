package natsutil_test

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"weak"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

// faultyProvider opens in-process connections, and calls injectFault once, after triggerBytes
// have been transferred in total. If that returns true, the connection is closed.
type faultyProvider struct {
	server           *server.Server
	transferredBytes atomic.Int64
	triggerBytes     int64
	injectFault      func() (disconnect bool)
}

func (p *faultyProvider) InProcessConn() (net.Conn, error) {
	conn, err := p.server.InProcessConn()
	return faultyConn{conn, p}, err
}

type faultyConn struct {
	net.Conn
	provider *faultyProvider
}

func (c faultyConn) Read(buffer []byte) (int, error) { return c.countBytes(c.Conn.Read(buffer)) }

func (c faultyConn) Write(data []byte) (int, error) { return c.countBytes(c.Conn.Write(data)) }

func (c faultyConn) countBytes(size int, err error) (int, error) {
	p := c.provider
	total := p.transferredBytes.Add(int64(size))
	if total >= p.triggerBytes && total-int64(size) < p.triggerBytes && p.injectFault() {
		c.Close()
		return size, &net.OpError{Op: "transfer", Err: syscall.ECONNRESET}
	}
	return size, err
}

func newFaultyClient(t *testing.T, triggerBytes int, injectFault func() bool) *natsutil.Client {
	t.Helper()
	natsServer := natstest.StartServer(t, &server.Options{JetStream: true, DontListen: true, StoreDir: t.TempDir()})
	provider := &faultyProvider{server: natsServer, triggerBytes: int64(triggerBytes), injectFault: injectFault}
	return connectClient(t, nats.InProcessServer(provider),
		nats.ReconnectWait(time.Millisecond), nats.ReconnectJitter(0, 0))
}

func generateContent() []byte { return bytes.Repeat([]byte("0123456"), maxObjectBytes/7) }

func TestBucket_TransferSurvivesDisconnection(t *testing.T) {
	content := generateContent()
	for name, triggerBytes := range map[string]int{"upload": len(content) / 2, "download": len(content) * 3 / 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := newFaultyClient(t, triggerBytes, func() bool { return true })
			bucket := newBucket(client)
			testutil.Must(bucket.Put(t.Context(), "object", content))
			assertContent(t, testutil.Must(bucket.GetUnverified(t.Context(), "object")), content)
			testutil.AssertEqual(t, client.Conn().Stats().Reconnects, 1)
			testutil.AssertEqual(t, countChunkSubjects(t, client), 1)
		})
	}
}

func TestBucket_CanceledPutLeavesNoObject(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := newFaultyClient(t, 1<<20, func() bool {
		cancel()
		return false
	})
	bucket := newBucket(client)
	_, err := bucket.Put(ctx, "object", generateContent())
	testutil.RequireErrorIs(t, err, context.Canceled)
	_, err = bucket.Get(t.Context(), "object")
	testutil.RequireErrorIs(t, err, jetstream.ErrObjectNotFound)
}

func TestBucket_GetRejectsCorruptObject(t *testing.T) {
	client := newClient(t, &server.Options{}).WithRetryTimeout(0)
	bucket := newBucket(client)
	js := client.JetStream()
	for name, test := range map[string]struct {
		chunks        []string
		expectedError string
	}{
		"changed":   {[]string{"abc", "dex"}, "digests do not match"},
		"reordered": {[]string{"def", "abc"}, "digests do not match"},
		"truncated": {[]string{"abc"}, "size is 6 bytes, but got 3"},
		"repeated":  {[]string{"abc", "abc", "def"}, "size is 6 bytes, but got 6 bytes with 1 chunks pending"},
		"extended":  {[]string{"abc", "defg"}, "size is 6 bytes, but got 7"},
	} {
		testutil.Must(bucket.Put(t.Context(), name, []byte("abcdef")))
		stream := testutil.Must(js.Stream(t.Context(), "OBJ_"+bucketName))
		var info jetstream.ObjectInfo
		metadata := testutil.Must(stream.GetLastMsgForSubject(t.Context(), "$O."+bucketName+".M.>"))
		testutil.RequireNoError(t, json.Unmarshal(metadata.Data, &info))
		chunkSubject := "$O." + bucketName + ".C." + info.NUID
		testutil.RequireNoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(chunkSubject)))
		for _, chunk := range test.chunks {
			testutil.Must(js.Publish(t.Context(), chunkSubject, []byte(chunk)))
		}
		_, err := bucket.Get(t.Context(), name)
		testutil.AssertErrorContains(t, err, test.expectedError)
	}
}

func TestBucket_GetFromDeletedBucketIsNotFound(t *testing.T) {
	client := newClient(t, &server.Options{})
	bucket := newBucket(client)
	testutil.Must(bucket.Put(t.Context(), "object", []byte("content")))
	testutil.RequireNoError(t, client.JetStream().DeleteStream(t.Context(), "OBJ_"+bucketName))
	_, err := bucket.Get(t.Context(), "object")
	testutil.RequireErrorIs(t, err, jetstream.ErrObjectNotFound)
}

func TestBucket_PutDoesNotRetainContent(t *testing.T) {
	bucket := newBucket(newClient(t, &server.Options{}))
	content := generateContent()
	pointer := weak.Make(&content[0])
	testutil.Must(bucket.Put(t.Context(), "object", content))
	testutil.WaitUntilCollected(t, "the content", pointer)
	runtime.KeepAlive(bucket)
}
