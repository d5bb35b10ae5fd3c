package sandbox_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestRecovery_CallsOutliveTheirReplica(t *testing.T) {
	for name, stopReplica := range map[string]func(replica){
		"crash": func(r replica) { r.conn.Close() },
		"shutdown": func(r replica) {
			ctx, cancel := context.WithCancel(r.t.Context())
			cancel()
			testutil.RequireNoError(r.t, r.Close(ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newQueueFixture(t, queue.Settings{})
			runner := workertest.StartBlockingWorker(t, f.client)
			stopping := f.startReplica()
			stopping.startCode("running")
			anonymousResponse := make(chan gateway.Response, 1)
			go func() { anonymousResponse <- stopping.Call(t.Context(), stopping.key, newCodeRequest("", false)) }()
			testutil.Receive(t, runner.Started)
			testutil.Receive(t, runner.Started)
			stopping.startCode("queued")
			stopping.startCode("canceled")
			stopReplica(stopping)

			r := f.startReplica()
			f.startReplica()
			r.startCode("running")
			r.requireStatus(r.Cancel(t.Context(), r.key, "canceled"), job.Canceled)
			r.waitForRecords(gateway.EventOutcome, 3)
			close(runner.Release)
			for _, requestID := range []string{"running", "queued"} {
				testutil.AssertEqual(t, decodeStdout(r.waitForCall(requestID, job.OK)), requestID)
			}
			anonymousID := r.requireStatus(testutil.Receive(t, anonymousResponse), job.InternalError).RequestID
			actual := map[string][]job.Status{}
			for _, record := range r.waitForRecords(gateway.EventOutcome, 5) {
				if !record.Replayed {
					actual[record.RequestID] = append(actual[record.RequestID], record.Status)
				}
			}
			testutil.AssertEqual(t, actual, map[string][]job.Status{
				"running": {job.OK}, "queued": {job.OK}, "canceled": {job.Canceled}, anonymousID: {job.InternalError},
			})
			testutil.AssertEqual(t, len(runner.Started), 1) // Only the queued job has started since.
		})
	}
}

func TestRecovery_WritesOutcomeAfterAuditLogFailure(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	runner := workertest.StartBlockingWorker(t, f.client)
	r := f.startReplica()
	r.startCode("r1")
	js := workertest.NewJetStream(f.client)
	info := workertest.GetStreamInfo(t, f.client, "GLOVEBOX_GATEWAY_AUDIT")
	fullConfig := info.Config
	fullConfig.Discard = jetstream.DiscardNew
	fullConfig.MaxMsgs = int64(info.State.Msgs)
	testutil.Must(js.UpdateStream(t.Context(), fullConfig))
	close(runner.Release)
	r.waitForCall("r1", job.OK)
	r.runCode("refused", job.InternalError)

	testutil.Must(js.UpdateStream(t.Context(), info.Config))
	outcome := r.waitForRecords(gateway.EventOutcome, 1)[0]
	testutil.AssertEqual(t, outcome.RequestID, "r1")
	testutil.AssertEqual(t, outcome.Status, job.OK)
	testutil.AssertEqual(t, len(runner.Started), 1)
}

func TestJobCall_DuplicateIsAcceptedOnlyWithItsJob(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	workertest.StartEchoWorker(t, f.client)
	healthy := f.startReplica()
	buildStarted, crashed := make(chan struct{}), make(chan struct{})
	defer close(crashed)
	runCode := sandbox.RunCode(sandbox.Options{Runner: f.client})
	runCode.Job.Build = func(sandbox.RunCodeInput) (job.Job, error) {
		close(buildStarted)
		<-crashed
		return job.Job{}, context.Canceled
	}
	f.Config.Tools[0] = runCode
	crashingConn := f.Connect()
	crashing := f.StartReplicaOn(crashingConn)
	go crashing.Call(t.Context(), healthy.key, newCodeRequest("r1", true))
	testutil.Receive(t, buildStarted)

	pings := testutil.Must(f.Connect().SubscribeSync("glovebox.gateway.control.>"))
	responses := make(chan gateway.Response, 1)
	go func() { responses <- healthy.Call(t.Context(), healthy.key, newCodeRequest("r1", true)) }()
	for range 5 {
		testutil.Must(pings.NextMsg(testutil.DefaultTimeout))
	}
	testutil.RequireNoError(t, pings.Unsubscribe())
	crashingConn.Close()
	healthy.requireStatus(testutil.Receive(t, responses), gateway.Running)
	healthy.waitForCall("r1", job.OK)
}

func TestJobCall_LostJobRunsAgain(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	f.Config.ScaleToZero = true
	crashing := f.startReplica()
	crashing.startCode("r1")
	crashing.conn.Close()
	// The state is now that of a replica that crashed between its claim and its submit.
	jobs := testutil.Must(workertest.NewJetStream(f.client).Stream(t.Context(), "GLOVEBOX_JOBS"))
	testutil.RequireNoError(t, jobs.Purge(t.Context()))
	workertest.StartEchoWorker(t, f.client)
	r := f.startReplica()
	r.waitForCall("r1", job.InternalError)
	testutil.AssertEqual(t, r.runCode("r1", job.OK).Replayed, false)
	allowed := r.waitForRecords(gateway.EventAllowed, 2)
	testutil.AssertEqual(t, allowed[1].Job, allowed[0].Job)
}
