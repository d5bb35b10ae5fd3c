package queue_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
	wt "github.com/glovebox/glovebox/worker/workertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serveEcho starts an echoing worker, and returns how many jobs it has run.
func serveEcho(t *testing.T, client *queue.Client) *atomic.Int64 {
	t.Helper()
	var runs atomic.Int64
	wt.Start(t, worker.Config{Conn: client.Conn(), Runner: wt.RunFunc(func(ctx context.Context, j job.Job, _ job.OutputFunc) (job.Result, error) {
		runs.Add(1)
		return wt.Echo(ctx, j, nil)
	})})
	return &runs
}

func serveGate(t *testing.T, client *queue.Client) wt.Gate {
	t.Helper()
	gate := wt.NewGate()
	wt.Start(t, worker.Config{Conn: client.Conn(), Runner: gate})
	return gate
}

func run(t *testing.T, client *queue.Client, j job.Job, want job.Status, options ...queue.Option) job.Result {
	t.Helper()
	result, err := client.Run(t.Context(), j, options...)
	if err != nil || result.Status != want {
		t.Fatalf("status %q (%s), error %v; want %s", result.Status, result.Message, err, want)
	}
	return result
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error %v, want %v", err, want)
	}
}

func wantText(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q does not contain %q", text, part)
	}
}

func jetStream(t *testing.T, client *queue.Client) jetstream.JetStream {
	t.Helper()
	js, err := jetstream.New(client.Conn())
	wt.Check(t, err)
	return js
}

func streamInfo(t *testing.T, client *queue.Client, name string) *jetstream.StreamInfo {
	t.Helper()
	stream, err := jetStream(t, client).Stream(t.Context(), name)
	wt.Check(t, err)
	return stream.CachedInfo()
}

// publishRaw writes to a stream as a client in another language would.
func publishRaw(t *testing.T, client *queue.Client, subject, body string, header nats.Header) {
	t.Helper()
	_, err := jetStream(t, client).PublishMsg(t.Context(), &nats.Msg{Subject: subject, Header: header, Data: []byte(body)})
	wt.Check(t, err)
}

func awaitEmptyQueue(t *testing.T, client *queue.Client) {
	t.Helper()
	wt.Eventually(t, "the queue is empty", func() bool { return streamInfo(t, client, "GLOVEBOX_JOBS").State.Msgs == 0 })
}

// chunksIn counts the pieces of objects in a bucket.
func chunksIn(t *testing.T, client *queue.Client, bucket string) int {
	t.Helper()
	stream, err := jetStream(t, client).Stream(t.Context(), "OBJ_"+bucket)
	wt.Check(t, err)
	info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter("$O."+bucket+".C.>"))
	wt.Check(t, err)
	var chunks uint64
	for _, count := range info.State.Subjects {
		chunks += count
	}
	return int(chunks)
}

// large is a job whose input and output both need an object.
func large(id string) job.Job { return wt.Job(id, strings.Repeat("0123456789", 200_000)) }
