package consumer_test

import (
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestQueueTimeout_ExpiresJobInCallerSweepAndWorker(t *testing.T) {
	t.Parallel()
	client := workertest.StartQueue(t)
	shortTimeout := queue.WithQueueTimeout(time.Millisecond)
	assertExpired := func(result job.Result) {
		t.Helper()
		testutil.AssertContains(t, result.Message, `no worker for profile "python" took it within 1ms`)
		workertest.WaitForEmptyQueue(t, client)
	}
	assertExpired(workertest.RunJob(t, client, workertest.NewLargeJob("by caller"), job.Canceled, shortTimeout))

	workertest.SubmitJob(t, client, workertest.NewLargeJob("by sweep"), shortTimeout)
	waitForSweep(t, openStore(t, client))
	assertExpired(workertest.WaitForResult(t, client, "by sweep", job.Canceled))

	workertest.SubmitJob(t, client, workertest.NewLargeJob("by worker"), queue.WithQueueTimeout(time.Nanosecond))
	runCount := workertest.StartEchoWorker(t, client)
	workertest.WaitForEmptyQueue(t, client)
	result := workertest.WaitForResult(t, client, "by worker", job.Canceled)
	testutil.AssertContains(t, result.Message, "expired in the queue")
	testutil.AssertEqual(t, runCount.Load(), 0)
	testutil.AssertEqual(t, workertest.CountChunks(t, client, "GLOVEBOX_INPUTS"), 0)
}
