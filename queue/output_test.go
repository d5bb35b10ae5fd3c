package queue_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

// outputRecorder accumulates the chunks of each stream.
type outputRecorder map[job.Stream][]byte

func (r outputRecorder) recordChunk(stream job.Stream, chunk []byte) {
	r[stream] = append(r[stream], chunk...)
}

func TestWithOutput_DeliversWhileJobRuns(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := workertest.StartBlockingWorker(t, client)
	recorder := outputRecorder{}
	j := workertest.NewJob("", "live")
	workertest.RunJob(t, client, j, job.OK, queue.WithOutput(func(stream job.Stream, chunk []byte) {
		recorder.recordChunk(stream, chunk)
		close(runner.Release)
	}))
	testutil.AssertEqual(t, string(recorder[job.Stdout]), "live")
}

func TestWithOutput_JobWithoutLiveOutputUsesResult(t *testing.T) {
	client := workertest.StartQueue(t)
	runJob := func(ctx context.Context, j job.Job, onOutput job.OutputFunc) (job.Result, error) {
		if onOutput != nil {
			t.Error("expected a nil onOutput, got a function")
		}
		return workertest.EchoJob(ctx, j, nil)
	}
	workertest.StartFuncWorker(t, client, runJob)
	recorder := outputRecorder{}
	id := workertest.SubmitJob(t, client, workertest.NewJob("", "stored"))
	_, err := client.Wait(t.Context(), id, queue.WithOutput(recorder.recordChunk))
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, string(recorder[job.Stdout]), "stored")
}

func TestWithOutput_BlockedCallbackNeitherBlocksJobNorLosesOutput(t *testing.T) {
	client := workertest.StartQueue(t)
	expected := job.Result{Status: job.OK}
	writesDone := make(chan struct{})
	workertest.StartFuncWorker(t, client, func(_ context.Context, _ job.Job, onOutput job.OutputFunc) (job.Result, error) {
		defer close(writesDone)
		for i := range 20_000 {
			line := []byte{byte(i), byte(i >> 8), '\n'}
			expected.Stdout = append(expected.Stdout, line...)
			expected.Stderr = append(expected.Stderr, line[1:]...)
			onOutput(job.Stdout, line)
			onOutput(job.Stderr, line[1:])
		}
		return expected, nil
	})
	recorder := outputRecorder{}
	j := workertest.NewJob("", "")
	workertest.RunJob(t, client, j, job.OK, queue.WithOutput(func(stream job.Stream, chunk []byte) {
		<-writesDone
		recorder.recordChunk(stream, chunk)
	}))
	assertSameBytes(t, recorder[job.Stdout], expected.Stdout)
	assertSameBytes(t, recorder[job.Stderr], expected.Stderr)
}

func TestWithOutput_RecoversLostOrDuplicateChunksFromResult(t *testing.T) {
	type chunk struct{ deliveryID, offset, text string }
	for name, test := range map[string]struct {
		chunks   []chunk
		expected string
	}{
		"offset gap":          {[]chunk{{"1.1", "0", "ab"}, {"1.1", "4", "ef"}}, "abcdef"},
		"missing first chunk": {[]chunk{{"1.1", "2", "cd"}}, "abcdef"},
		"duplicate chunk":     {[]chunk{{"1.1", "0", "ab"}, {"1.1", "0", "ab"}, {"1.1", "2", "c"}}, "abcdef"},
		"second delivery":     {[]chunk{{"1.1", "0", "ab"}, {"1.2", "0", "ab"}, {"1.2", "2", "XX"}}, "abcdef"},
		"different result":    {[]chunk{{"1.1", "0", "XY"}}, "XYabcdef"},
	} {
		t.Run(name, func(t *testing.T) {
			client := workertest.StartQueue(t)
			workertest.StartFuncWorker(t, client, func(ctx context.Context, j job.Job, _ job.OutputFunc) (job.Result, error) {
				for _, chunk := range test.chunks {
					msg := &nats.Msg{Subject: "glovebox.output.id", Data: []byte(chunk.text), Header: nats.Header{
						"Glovebox-Stream":   {"stdout"},
						"Glovebox-Delivery": {chunk.deliveryID},
						"Glovebox-Offset":   {chunk.offset},
					}}
					if err := client.Conn().PublishMsg(msg); err != nil {
						return job.Result{}, err
					}
				}
				return workertest.EchoJob(ctx, j, nil)
			})
			recorder := outputRecorder{}
			workertest.RunJob(t, client, workertest.NewJob("id", "abcdef"), job.OK, queue.WithOutput(recorder.recordChunk))
			testutil.AssertEqual(t, string(recorder[job.Stdout]), test.expected)
		})
	}
}
