package sandbox_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestJobCall_FilesAreStoredOnceAndReadInParts(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	files := job.Files{"large": generateRandomBytes(16 * job.MiB), "small": job.Bytes("content")}
	f.startResultWorker(job.Result{Status: job.OK, Stdout: job.Bytes("done"), Files: files})
	expected := f.startReplica().runCode("r1", job.OK)
	testutil.RequireEqual(t, bytes.Equal(expected.Files[0].Content, files["large"]), true)
	testutil.AssertEqual(t, f.countStreamBytes("OBJ_GLOVEBOX_GATEWAY_BLOBS"), 0)

	other := f.startReplica()
	response := other.PollLazy(t.Context(), other.key, "r1", 0, nil)
	response.Close()
	testutil.AssertEqual(t, response.Output, expected.Output)
	testutil.AssertEqual(t, response.Files, []gateway.File{{Name: "large", Size: 16 << 20}, {Name: "small", Size: 7}})
	reader := testutil.Must(other.OpenFile(t.Context(), other.key, "r1", "small"))
	defer reader.Close()
	testutil.AssertEqual(t, string(testutil.Must(io.ReadAll(reader))), "content")
	if receivedBytes := other.conn.Stats().InBytes; receivedBytes > 4<<20 {
		t.Errorf("expected a poll and a small download to receive at most 4 MiB, got %d bytes", receivedBytes)
	}
	_, err := other.OpenFile(t.Context(), other.key, "r1", "missing")
	testutil.AssertErrorContains(t, err, `no file named "missing"`)
	_, err = other.OpenFile(t.Context(), gatewaytest.CreateKey(t, other.Gateway, "acme", "bob", "user"), "r1", "small")
	testutil.AssertErrorContains(t, err, "no call with this request_id")
}

// Together the results exceed the 64 MiB that NATS buffers for one connection.
func TestJobCall_ConcurrentLargeOutcomesAreKept(t *testing.T) {
	const callCount = 4
	f := newQueueFixture(t, queue.Settings{})
	content := generateRandomBytes(17 * job.MiB)
	f.startResultWorker(job.Result{Status: job.OK, Files: job.Files{"a": content}})
	r := f.startReplica()
	for i := range callCount {
		r.startCode(fmt.Sprint(i))
	}
	responses := make(chan gateway.Response)
	for i := range callCount {
		go func() { responses <- r.Poll(t.Context(), r.key, fmt.Sprint(i), time.Minute, nil) }()
	}
	for range callCount {
		actual := r.requireStatus(testutil.Receive(t, responses), job.OK).Files[0].Content
		testutil.AssertEqual(t, bytes.Equal(actual, content), true)
	}
}

func TestJobCall_ConcurrentDuplicatesShareOneJob(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	runCount := workertest.StartEchoWorker(t, f.client)
	replicas := []replica{f.startReplica(), f.startReplica()}
	responses := make(chan gateway.Response)
	for i := range 8 {
		go func() { responses <- replicas[i%2].Call(t.Context(), replicas[0].key, newCodeRequest("r1", false)) }()
	}
	replayedCount := 0
	for range 8 {
		response := replicas[0].requireStatus(testutil.Receive(t, responses), job.OK)
		testutil.AssertEqual(t, decodeStdout(response), "r1")
		if response.Replayed {
			replayedCount++
		}
	}
	testutil.AssertEqual(t, replayedCount, 7)
	testutil.AssertEqual(t, runCount.Load(), 1)
}

func TestJobCall_RequestIDLeadsToJob(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	workertest.StartEchoWorker(t, f.client)
	r := f.startReplica()
	for i, requestID := range []string{"a b.c/*>", "x" + strings.Repeat("好", 42)} {
		r.runCode(requestID, job.OK)
		allowed := r.waitForRecords(gateway.EventAllowed, i+1)[i]
		outcome := r.waitForRecords(gateway.EventOutcome, i+1)[i]
		testutil.AssertEqual(t, outcome.Job, allowed.Job)
		testutil.AssertEqual(t, outcome.Execution, allowed.Execution)
		testutil.AssertContains(t, allowed.Job, requestID[:min(len(requestID), 100)])
		testutil.AssertEqual(t, string(workertest.WaitForResult(t, f.client, allowed.Job, job.OK).Stdout), requestID)
	}
}

func TestJobCall_OutcomeOutlivesShortResultTTL(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	f.startResultWorker(job.Result{Status: job.OK, Files: job.Files{"a": generateRandomBytes(job.MiB)}})
	r := f.startReplica()
	testutil.Must(queue.New(t.Context(), f.Connect(), queue.Settings{ResultTTL: time.Second}))
	var expected gateway.Response
	testutil.WaitUntil(t, "the replica copies an outcome", func() bool {
		expected = r.runCode("", job.OK)
		return f.countStreamBytes("OBJ_GLOVEBOX_GATEWAY_BLOBS") > 0
	})
	testutil.WaitUntil(t, "the result expires", func() bool { return f.countStreamBytes("OBJ_GLOVEBOX_OUTPUTS") == 0 })
	testutil.AssertEqual(t, r.waitForCall(expected.RequestID, job.OK), expected)
}

func TestJobCall_ResultExpiresWithCallRetention(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	f.startResultWorker(job.Result{Status: job.OK})
	f.Config.CallRetention = time.Hour
	f.startReplica().runCode("r1", job.OK)
	results := testutil.Must(workertest.NewJetStream(f.client).Stream(t.Context(), "GLOVEBOX_RESULTS"))
	result := testutil.Must(results.GetLastMsgForSubject(t.Context(), "glovebox.results.*"))
	testutil.AssertEqual(t, result.Header.Get("Nats-TTL"), "1h0m0s")
}

func TestJobCall_InternalErrorRunsAgain(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	var runCount atomic.Int64
	workertest.StartFuncWorker(t, f.client, func(context.Context, job.Job, job.OutputFunc) (job.Result, error) {
		if runCount.Add(1) == 1 {
			return job.Result{Status: job.InternalError, Message: "/srv/images is missing"}, nil
		}
		return job.Result{Status: job.OK}, nil
	})
	r := f.startReplica()
	responses := []gateway.Response{r.runCode("r1", job.InternalError), r.waitForCall("r1", job.InternalError)}
	for _, response := range responses {
		testutil.AssertEqual(t, strings.Contains(response.Message, "/srv"), false)
	}
	testutil.AssertEqual(t, r.runCode("r1", job.OK).Replayed, false)
	testutil.AssertEqual(t, r.runCode("r1", job.OK).Replayed, true)
}

func TestJobCall_StreamsAndCancelsAcrossReplicas(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	runner := workertest.StartBlockingWorker(t, f.client)
	f.startReplica().startCode("r1")
	testutil.Receive(t, runner.Started)
	other := f.startReplica()
	for range 2 { // The second poll reads the stored output.
		liveOutput := ""
		response := other.Poll(t.Context(), other.key, "r1", time.Minute, func(_ job.Stream, chunk []byte) {
			liveOutput += string(chunk)
			other.requireStatus(other.Cancel(t.Context(), other.key, "r1"), job.Canceled)
		})
		testutil.AssertEqual(t, decodeStdout(other.requireStatus(response, job.Canceled)), "r1")
		testutil.AssertEqual(t, liveOutput, "r1")
	}
}

func TestJobCall_TimeoutStopsJob(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	workertest.StartBlockingWorker(t, f.client)
	f.timeout = 500 * time.Millisecond
	r := f.startReplica()
	expected := r.runCode("r1", job.Timeout)
	workertest.WaitForEmptyQueue(t, f.client)
	testutil.AssertEqual(t, r.waitForCall("r1", job.Timeout), expected)
}

func TestJobCall_DisconnectCancelsAnonymousJob(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	runner := workertest.StartBlockingWorker(t, f.client)
	r := f.startReplica()
	ctx, disconnect := context.WithCancel(t.Context())
	go func() {
		<-runner.Started
		disconnect()
	}()
	r.requireStatus(r.Call(ctx, r.key, newCodeRequest("", false)), job.Canceled)
	testutil.AssertEqual(t, r.waitForRecords(gateway.EventOutcome, 1)[0].Status, job.Canceled)
	workertest.WaitForEmptyQueue(t, f.client)
}

func TestJobCall_BacklogIsQueuedAndYieldsToOtherTenant(t *testing.T) {
	const backlogSize = 700 // It exceeds the default rate of other tools.
	f := newQueueFixture(t, queue.Settings{})
	runner := workertest.StartBlockingWorker(t, f.client)
	r := f.startReplica()
	for i := range backlogSize {
		r.startCode(fmt.Sprint("backlog-", i))
	}
	testutil.Receive(t, runner.Started)
	testutil.Receive(t, runner.Started)
	profile := testutil.Must(f.client.Status(t.Context())).Profiles[0]
	testutil.AssertEqual(t, int(profile.Queued)+profile.Running, backlogSize)

	other := f.startReplica()
	other.key = gatewaytest.CreateKey(t, other.Gateway, "other", "bob", "user")
	other.startCode("urgent")
	testutil.Must(f.client.Status(t.Context())) // The worker has then received the tenant's offer.
	runner.Release <- struct{}{}
	testutil.AssertContains(t, testutil.Receive(t, runner.Started), "urgent")
	close(runner.Release)
	r.waitForRecords(gateway.EventOutcome, backlogSize+1)
}

func TestJobCall_ExceededQuotaStopsBacklog(t *testing.T) {
	const callCount = 20
	f := newQueueFixture(t, queue.Settings{})
	f.Config.TenantStorage = job.MiB
	release := make(chan struct{})
	workertest.StartFuncWorker(t, f.client, func(ctx context.Context, _ job.Job, _ job.OutputFunc) (job.Result, error) {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return job.Result{Status: job.OK, Files: job.Files{"a": make([]byte, 2<<20)}}, nil
	})
	r := f.startReplica()
	for i := range callCount {
		r.startCode(fmt.Sprint(i))
	}
	release <- struct{}{}
	statusCounts := map[job.Status]int{}
	for _, record := range r.waitForRecords(gateway.EventOutcome, callCount) {
		statusCounts[record.Status]++
	}
	testutil.AssertEqual(t, statusCounts, map[job.Status]int{job.OK: 1, gateway.RateLimited: callCount - 1})
	testutil.AssertContains(t, r.waitForCall("19", gateway.RateLimited).Message, "storage quota")
	testutil.AssertContains(t, r.runCode("new", gateway.RateLimited).Message, "storage quota of 1MiB")
}

func TestJobCall_ProfileWithNoWorkerFailsUnlessScaledToZero(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	r := f.startReplica()
	testutil.AssertContains(t, r.runCode("r1", job.InternalError).Message, "worker", "python")
	f.Config.ScaleToZero = true
	f.startReplica().startCode("r2")
	workertest.StartEchoWorker(t, f.client)
	r.waitForCall("r2", job.OK)
	testutil.WaitUntil(t, "the refused request id runs", func() bool {
		return r.Call(t.Context(), r.key, newCodeRequest("r1", false)).Status == job.OK
	})
}

func TestParseAttachment_RecordKeepsNameAndOffsetButNoSecret(t *testing.T) {
	f := newQueueFixture(t, queue.Settings{})
	parseText := func(context.Context, job.Job, job.OutputFunc) (job.Result, error) {
		const reply = `{"version":1,"status":"ok","type":"text/plain","text_bytes":6}` + "\nabcdef"
		return job.Result{Status: job.OK, Stdout: job.Bytes(reply), Files: job.Files{"scratch": nil}}, nil
	}
	workertest.StartWorker(t, worker.Config{
		Conn: f.client.Conn(), Runner: workertest.RunnerFunc(parseText), Profiles: []*profiles.Profile{{Name: "parse"}},
	})
	r := f.startReplica()
	arguments := []byte(`{"content": "secret text", "password": "secret word", "name": "a.txt", "offset": 4}`)
	request := gateway.Request{Tool: "parse_attachment", RequestID: "r1", Arguments: arguments}
	expected := r.requireStatus(r.Call(t.Context(), r.key, request), job.OK)
	testutil.AssertEqual(t, string(expected.Output), `{"file":"a.txt","text":"ef","type":"text/plain"}`)
	testutil.AssertEqual(t, len(expected.Files), 0)
	testutil.AssertEqual(t, f.startReplica().waitForCall("r1", job.OK), expected)

	calls := testutil.Must(workertest.NewJetStream(f.client).Stream(t.Context(), "GLOVEBOX_GATEWAY_CALLS"))
	record := string(testutil.Must(calls.GetLastMsgForSubject(t.Context(), "glovebox.gateway.calls.*")).Data)
	testutil.AssertContains(t, record, "a.txt")
	testutil.AssertEqual(t, strings.Contains(record, "secret"), false)
}
