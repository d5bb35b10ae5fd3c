package queue_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestStart_WaitForwardsLiveOutputAndCanBeRepeated(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := workertest.StartBlockingWorker(t, client)
	ctx, cancel := context.WithCancel(t.Context())
	recorder := outputRecorder{}
	h := workertest.StartJob(t, client, workertest.NewJob("id", "live"), queue.WithOutput(func(s job.Stream, b []byte) {
		recorder.recordChunk(s, b)
		cancel()
	}))
	_, err := h.Wait(ctx)
	testutil.RequireErrorIs(t, err, context.Canceled)
	close(runner.Release)
	for range 2 {
		workertest.WaitForHandle(t, h, job.OK)
	}
	testutil.AssertEqual(t, string(recorder[job.Stdout]), "live")
	h.Close()
	_, err = h.Wait(t.Context())
	testutil.AssertErrorContains(t, err, "closed")
}

func TestStart_FailsAsSubmitDoes(t *testing.T) {
	client := workertest.StartQueue(t)
	workertest.SubmitJob(t, client, workertest.NewJob("queued", "first"))
	workertest.SubmitJob(t, client, workertest.NewJob("ended", "first"))
	testutil.RequireNoError(t, client.Cancel(t.Context(), "ended"))
	expectedCount := client.Conn().NumSubscriptions()
	for _, id := range []string{"queued", "ended"} {
		_, err := client.Start(t.Context(), workertest.NewJob(id, "second"))
		testutil.RequireErrorIs(t, err, queue.ErrConflict)
	}
	for _, option := range []queue.Option{
		queue.WithTenant("a.b"), queue.WithTenant(strings.Repeat("a", 65)), queue.WithResultTTL(-time.Second),
	} {
		_, err := client.Start(t.Context(), workertest.NewJob("", ""), option)
		testutil.AssertErrorContains(t, err, "must")
	}
	_, err := client.Attach(t.Context(), "unknown")
	testutil.RequireErrorIs(t, err, queue.ErrNotFound)
	testutil.AssertEqual(t, client.Conn().NumSubscriptions(), expectedCount)
}

func TestStart_ReleasesInput(t *testing.T) {
	client := workertest.StartQueue(t)
	j := workertest.NewLargeJob("")
	input := weak.Make(&j.Stdin[0])
	workertest.StartJob(t, client, j)
	testutil.WaitUntilCollected(t, "the input", input)
}

func TestStart_HandleHoldsFewKiBAndNoGoroutine(t *testing.T) {
	const handleCount, maxHandleBytes = 1000, 6 << 10
	client := workertest.StartQueue(t)
	measureHeap := func() int64 {
		runtime.GC()
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for i := range handleCount {
		workertest.SubmitJob(t, client, workertest.NewJob(fmt.Sprint(i), ""), queue.WithUniqueID())
	}
	initialHeap, initialGoroutineCount := measureHeap(), runtime.NumGoroutine()
	for i := range handleCount {
		workertest.StartJob(t, client, workertest.NewJob(fmt.Sprint(i), ""), queue.WithOutput(func(job.Stream, []byte) {}))
	}
	// The heap includes the embedded server's side of each subscription.
	if actual := (measureHeap() - initialHeap) / handleCount; actual > maxHandleBytes {
		t.Errorf("expected at most %d bytes per handle, got %d", maxHandleBytes, actual)
	}
	if actual := runtime.NumGoroutine() - initialGoroutineCount; actual > handleCount/10 {
		t.Errorf("expected no goroutine per handle, got %d for %d handles", actual, handleCount)
	}
}

func TestAttach_FollowsQueuedAndEndedJob(t *testing.T) {
	client := workertest.StartQueue(t)
	workertest.SubmitJob(t, client, workertest.NewJob("id", ""))
	queuedHandle := workertest.AttachJob(t, client, "id")
	workertest.StartEchoWorker(t, client)
	workertest.WaitForHandle(t, queuedHandle, job.OK)
	workertest.WaitForHandle(t, workertest.AttachJob(t, client, "id"), job.OK)
}

func TestWithUniqueID_MakesNoLookup(t *testing.T) {
	client := workertest.StartQueue(t)
	countLookups := workertest.CountMessages(t, client, "$JS.API.DIRECT.GET.>")
	workertest.SubmitJob(t, client, workertest.NewJob("unique", ""), queue.WithUniqueID())
	testutil.AssertEqual(t, countLookups(), 0)
	workertest.SubmitJob(t, client, workertest.NewJob("other", ""))
	testutil.AssertEqual(t, countLookups(), 2)
}

func TestWithResultTTL_AppliesOnlyIfShorterAndAllowed(t *testing.T) {
	for name, test := range map[string]struct {
		allowMsgTTL bool
		ttl         time.Duration
		expected    string
	}{
		"shorter":     {true, time.Hour, "1h0m0s"},
		"fractional":  {true, time.Minute + time.Millisecond, "1m1s"},
		"not shorter": {true, queue.DefaultResultTTL, ""},
		"not allowed": {false, time.Hour, ""},
	} {
		t.Run(name, func(t *testing.T) {
			client := workertest.StartQueue(t)
			js := workertest.NewJetStream(client)
			config := workertest.GetStreamInfo(t, client, "GLOVEBOX_RESULTS").Config
			store := client.GetStore()
			config.AllowMsgTTL = test.allowMsgTTL
			testutil.RequireNoError(t, js.DeleteStream(t.Context(), config.Name))
			store.Results = testutil.Must(js.CreateStream(t.Context(), config))

			workertest.SubmitJob(t, client, workertest.NewJob("id", ""), queue.WithResultTTL(test.ttl))
			queued := testutil.Must(store.Jobs.GetMsg(t.Context(), 1))
			result := jobstore.NewMessage("glovebox.results.id", "")
			store.SetResultTTL(result, queued.Header)
			record := testutil.Must(store.PutTerminalRecord(t.Context(), "id", result))
			testutil.AssertEqual(t, record.Header.Get(jetstream.MsgTTLHeader), test.expected)
		})
	}
}

func TestWithResultTTL_ExpiresResultAndItsObject(t *testing.T) {
	t.Parallel()
	client := workertest.StartPersistentQueue(t, t.TempDir())
	workertest.StartEchoWorker(t, client)
	workertest.RunJob(t, client, workertest.NewJob("kept", ""), job.OK)
	workertest.SubmitJob(t, client, workertest.NewLargeJob("expiring"), queue.WithResultTTL(time.Second))
	testutil.WaitUntil(t, "the result and its object have expired", func() bool {
		_, err := client.OpenResult(t.Context(), "expiring")
		return errors.Is(err, queue.ErrNotFound) && workertest.CountChunks(t, client, "GLOVEBOX_OUTPUTS") == 0
	})
	workertest.WaitForResult(t, client, "kept", job.OK)
}

func TestAbort_EndsJobInAnyState(t *testing.T) {
	const status job.Status = "rate_limited"
	client := workertest.StartQueue(t)
	abortJob := func(id string) { testutil.RequireNoError(t, client.Abort(t.Context(), id, status, "too\r\nmany")) }
	queuedHandle := workertest.StartJob(t, client, workertest.NewLargeJob("queued"))
	abortJob("queued")
	workertest.WaitForHandle(t, queuedHandle, status)
	testutil.AssertEqual(t, workertest.CountChunks(t, client, "GLOVEBOX_INPUTS"), 0)

	abortJob("absent")
	result := workertest.RunJob(t, client, workertest.NewJob("absent", ""), status)
	testutil.AssertContains(t, result.Message, "too", "many")

	runner := workertest.StartBlockingWorker(t, client)
	workertest.SubmitJob(t, client, workertest.NewJob("running", ""))
	testutil.RequireEqual(t, testutil.Receive(t, runner.Started), "running")
	abortJob("running")
	workertest.WaitForResult(t, client, "running", status)
	workertest.WaitForEmptyQueue(t, client)

	close(runner.Release)
	workertest.RunJob(t, client, workertest.NewJob("ended", ""), job.OK)
	abortJob("ended")
	workertest.WaitForResult(t, client, "ended", job.OK)
}

func TestAbort_RejectsInvalidStatus(t *testing.T) {
	client := workertest.StartQueue(t)
	for i, status := range []job.Status{"", job.OK, "Denied", job.Status(strings.Repeat("a", 33))} {
		testutil.AssertErrorContains(t, client.Abort(t.Context(), "id", status, ""), "lower-case")
		id := fmt.Sprint("stored-", i)
		workertest.PublishRaw(t, client, "glovebox.cancel."+id, "", map[string][]string{"Glovebox-Status": {string(status)}})
		workertest.WaitForResult(t, client, id, job.Canceled)
	}
}
