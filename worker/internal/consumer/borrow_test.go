package consumer_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/internal/consumer"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestBorrowJob_EveryJobRunsOnce(t *testing.T) {
	const jobsPerTenant = 150
	tenants := []string{"a", "b", "c", ""}
	d, gate := startDeployment(t), make(chan struct{})
	var startedIDs sync.Map
	for range 3 {
		d.startWorker(2, workertest.RunnerFunc(func(_ context.Context, j job.Job, _ job.OutputFunc) (job.Result, error) {
			if _, hasStarted := startedIDs.LoadOrStore(j.ID, true); hasStarted {
				t.Errorf("expected one run of job %q, got a second", j.ID)
			}
			<-gate
			return job.Result{Status: job.OK}, nil
		}))
	}
	caller, otherCaller := d.connectCaller(), d.connectCaller()
	countLoans := workertest.CountMessages(t, caller, "glovebox.attempts.*.1")
	var handles []*queue.Handle
	for index := range jobsPerTenant {
		for _, tenant := range tenants {
			// Both callers lend each job, and the consumer delivers it at about the same time.
			handles = append(handles, d.startJob(caller, "python", tenant, index),
				workertest.AttachJob(t, otherCaller, fmt.Sprint(tenant, "-", index), queue.WithTenant(tenant)))
		}
	}
	close(gate)
	for _, h := range handles {
		workertest.WaitForHandle(t, h, job.OK)
	}
	workertest.WaitForEmptyQueue(t, caller)
	if countLoans() == 0 {
		t.Error("expected some borrowed jobs, got none")
	}
}

func TestBorrowJob_BorrowedJobIsCountedAndNotStartedAgain(t *testing.T) {
	d, runner := startDeployment(t), newGatedRunner()
	d.startWorker(1, runner)
	d.startBacklog(runner, "bulk", 2, 1)
	caller := d.connectCaller()
	d.startJob(caller, "python", "single", 0)
	d.startJob(caller, "python", "single", 1)
	d.flushOffers()
	testutil.RequireEqual(t, runner.releaseJob(t, "bulk-0"), "single-0")
	python := testutil.Must(caller.Status(t.Context())).Profiles[1]
	testutil.AssertEqual(t, int(python.Queued)+python.Running, 3)

	// With no lender, a new worker receives all three jobs from the consumer.
	testutil.RequireNoError(t, caller.Close())
	d.startWorker(1, runner)
	testutil.RequireEqual(t, testutil.Receive(t, runner.started), "bulk-1")
	testutil.RequireEqual(t, runner.releaseJob(t, "bulk-1"), "single-1")

	caller = d.connectCaller()
	for _, id := range []string{"single-0", "single-1"} {
		testutil.RequireNoError(t, caller.Cancel(t.Context(), id))
		workertest.WaitForResult(t, caller, id, job.Canceled)
	}
	workertest.WaitForEmptyQueue(t, caller)
	testutil.AssertEqual(t, len(runner.started), 0)
}

func TestBorrowJob_JobOfDeadBorrowerIsLentAgain(t *testing.T) {
	t.Parallel()
	d, runner := startDeployment(t), newGatedRunner()
	d.startWorker(1, runner)
	d.startBacklog(runner, "first", 1, 1)
	killedWorker := d.startWorker(1, runner)
	d.startBacklog(runner, "bulk", 50, 1)
	caller := d.connectCaller()
	h := d.startJob(caller, "python", "single", 0)
	d.flushOffers()
	testutil.RequireEqual(t, runner.releaseJob(t, "bulk-0"), "single-0")

	offers := testutil.Must(caller.Conn().SubscribeSync("glovebox.running.%offers"))
	killedWorker.Conn().Close()
	testutil.WaitUntil(t, "the job is offered again", func() bool {
		return strings.Contains(string(testutil.Must(offers.NextMsg(testutil.DefaultTimeout)).Data), "single")
	})
	d.flushOffers()
	id := runner.releaseJob(t, "first-0")
	if id != "single-0" { // Neither waiting tenant has used this worker.
		id = runner.releaseJob(t, id)
	}
	testutil.RequireEqual(t, id, "single-0")
	runner.releaseJob(t, id)
	workertest.WaitForHandle(t, h, job.OK)
}

func TestBorrowJob_LoansCountAsAttempts(t *testing.T) {
	d, runner := startDeployment(t), newGatedRunner()
	client := d.startWorker(1, runner)
	d.startBacklog(runner, "bulk", 2, 1)
	caller := d.connectCaller()
	exhaustedHandle := d.startJob(caller, "python", "single", 0)
	d.startJob(caller, "python", "single", 1)
	// The second record belongs to an earlier job with the same ID.
	for id, deliveryID := range map[string]string{"single-0": "3.loan5", "single-1": "1.loan5"} {
		subject := fmt.Sprint("glovebox.attempts.", id, ".", consumer.MaxAttempts)
		workertest.PublishRaw(t, client, subject, "", nats.Header{"Glovebox-Delivery": {deliveryID}})
	}
	d.flushOffers()
	id := runner.releaseJob(t, "bulk-0")
	workertest.WaitForHandle(t, exhaustedHandle, job.InternalError)
	if id == "bulk-1" {
		id = runner.releaseJob(t, id)
	}
	testutil.AssertEqual(t, id, "single-1")
}

func TestBorrowJob_WorksWithReleasedPermissions(t *testing.T) {
	configText := testutil.Must(os.ReadFile("testdata/released_permissions.conf"))
	address := workertest.StartConfiguredServer(t, string(configText))
	d := &deployment{t: t, connectRole: func(role string) *queue.Client {
		return workertest.DialClient(t, queue.Config{URL: role + ":secret@" + address})
	}}
	runner := newGatedRunner()
	d.startWorker(1, runner)
	d.startBacklog(runner, "bulk", 3, 1)
	caller := d.connectCaller()
	h := workertest.StartJob(t, caller, workertest.NewLargeJob("large"), queue.WithTenant("single"))
	d.flushOffers()
	testutil.RequireEqual(t, runner.releaseJob(t, "bulk-0"), "large")
	testutil.RequireEqual(t, runner.releaseJob(t, "large"), "bulk-1")
	workertest.WaitForHandle(t, h, job.OK)
	testutil.AssertEqual(t, workertest.GetStreamInfo(t, caller, "GLOVEBOX_JOBS").State.Msgs, 2)
	for _, client := range d.clients {
		testutil.RequireNoError(t, client.Conn().LastError())
	}
}
