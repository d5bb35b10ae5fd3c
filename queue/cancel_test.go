package queue_test

import (
	"context"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestCancel_QueuedJobNeedsNoWorker(t *testing.T) {
	client := workertest.StartQueue(t)
	workertest.SubmitJob(t, client, workertest.NewLargeJob("queued"))
	testutil.RequireNoError(t, client.Cancel(t.Context(), "queued"))
	result := workertest.WaitForResult(t, client, "queued", job.Canceled)
	testutil.AssertContains(t, result.Message, "canceled by the caller")
	workertest.WaitForEmptyQueue(t, client)
	testutil.AssertEqual(t, workertest.CountChunks(t, client, "GLOVEBOX_INPUTS"), 0)
	workertest.RunJob(t, client, workertest.NewLargeJob("queued"), job.Canceled)
	workertest.RunJob(t, client, workertest.NewJob("queued", "other"), job.InvalidArgs)
	testutil.RequireErrorIs(t, client.Cancel(t.Context(), "unknown"), queue.ErrNotFound)
}

func TestCancel_RunningJobKeepsPartialOutput(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := workertest.StartBlockingWorker(t, client)
	workertest.SubmitJob(t, client, workertest.NewJob("running", "partial"), queue.WithLiveOutput())
	testutil.Receive(t, runner.Started)
	testutil.RequireNoError(t, client.Cancel(t.Context(), "running"))
	result, err := client.Result(t.Context(), "running")
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, result.Status, job.Canceled)
	testutil.AssertEqual(t, string(result.Stdout), "partial")
}

func TestCancel_ReleasesSlotRegardlessOfTiming(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := workertest.StartBlockingWorker(t, client)
	for range 20 {
		id := workertest.SubmitJob(t, client, workertest.NewJob("", ""))
		testutil.RequireNoError(t, client.Cancel(t.Context(), id))
		workertest.WaitForResult(t, client, id, job.Canceled)
	}
	workertest.SubmitJob(t, client, workertest.NewJob("last", ""))
	for testutil.Receive(t, runner.Started) != "last" {
		t.Log("a job started before it was canceled")
	}
}

func TestCancel_EndedJobKeepsResult(t *testing.T) {
	client := workertest.StartQueue(t)
	workertest.StartEchoWorker(t, client)
	workertest.RunJob(t, client, workertest.NewJob("ended", "original"), job.OK)
	testutil.RequireNoError(t, client.Cancel(t.Context(), "ended"))
	workertest.PublishRaw(t, client, "glovebox.cancel.ended", "", nil)
	testutil.AssertEqual(t, string(workertest.WaitForResult(t, client, "ended", job.OK).Stdout), "original")
}

func TestCancel_RecordWithoutRequestStopsRunningJob(t *testing.T) {
	t.Parallel()
	client := workertest.StartQueue(t)
	runner := workertest.StartBlockingWorker(t, client)
	workertest.SubmitJob(t, client, workertest.NewJob("running", ""))
	testutil.Receive(t, runner.Started)
	workertest.PublishRaw(t, client, "glovebox.cancel.running", "", nil)
	workertest.WaitForEmptyQueue(t, client)
	workertest.WaitForResult(t, client, "running", job.Canceled)
}

func TestRun_CanceledContextCancelsOnlyJobWithoutID(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := workertest.StartBlockingWorker(t, client)
	interruptRun := func(id string) (startedID string) {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := client.Run(ctx, workertest.NewJob(id, "x"), queue.WithOutput(func(job.Stream, []byte) { cancel() }))
		testutil.RequireErrorIs(t, err, context.Canceled)
		return testutil.Receive(t, runner.Started)
	}
	generatedID := interruptRun("")
	explicitID := interruptRun("explicit")
	close(runner.Release)
	workertest.WaitForResult(t, client, generatedID, job.Canceled)
	workertest.WaitForResult(t, client, explicitID, job.OK)
}
