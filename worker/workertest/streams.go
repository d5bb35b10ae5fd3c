package workertest

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/queue"
)

// NewJetStream returns a JetStream context on client's connection.
func NewJetStream(client *queue.Client) jetstream.JetStream {
	return testutil.Must(jetstream.New(client.Conn()))
}

// GetStreamInfo returns the current configuration and state of the named stream.
func GetStreamInfo(t testing.TB, client *queue.Client, streamName string) *jetstream.StreamInfo {
	t.Helper()
	stream, err := NewJetStream(client).Stream(t.Context(), streamName)
	testutil.RequireNoError(t, err)
	return stream.CachedInfo()
}

// PublishRaw stores a message without the Go client's encoding, as a client in another language would.
func PublishRaw(t testing.TB, client *queue.Client, subject, body string, header nats.Header) {
	t.Helper()
	_, err := NewJetStream(client).PublishMsg(t.Context(), &nats.Msg{Subject: subject, Header: header, Data: []byte(body)})
	testutil.RequireNoError(t, err)
}

// CountMessages returns a function that counts the messages published on subject since this call.
func CountMessages(t testing.TB, client *queue.Client, subject string) func() int {
	t.Helper()
	subscription := testutil.Must(client.Conn().SubscribeSync(subject))
	testutil.RequireNoError(t, client.Conn().Flush())
	return func() int {
		testutil.RequireNoError(t, client.Conn().Flush())
		messageCount, _, err := subscription.Pending()
		testutil.RequireNoError(t, err)
		return messageCount
	}
}

// WaitForEmptyQueue blocks until the jobs stream of the default prefix has no messages.
func WaitForEmptyQueue(t testing.TB, client *queue.Client) {
	t.Helper()
	testutil.WaitUntil(t, "the queue is empty", func() bool {
		return GetStreamInfo(t, client, "GLOVEBOX_JOBS").State.Msgs == 0
	})
}

// CountChunks returns the number of object chunks in the named bucket.
func CountChunks(t testing.TB, client *queue.Client, bucketName string) int {
	t.Helper()
	stream, err := NewJetStream(client).Stream(t.Context(), "OBJ_"+bucketName)
	testutil.RequireNoError(t, err)
	info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter("$O."+bucketName+".C.>"))
	testutil.RequireNoError(t, err)
	var chunkCount uint64
	for _, messageCount := range info.State.Subjects {
		chunkCount += messageCount
	}
	return int(chunkCount)
}
