package consumer_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/internal/consumer"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestAcquireLease_RedeliversOnlyJobOfDisconnectedWorker(t *testing.T) {
	t.Parallel()
	server := workertest.StartServer(t, natsserver.Config{})
	client := workertest.ConnectClient(t, server, queue.Settings{})
	healthyRunner := workertest.StartBlockingWorker(t, client)
	workertest.SubmitJob(t, client, workertest.NewJob("long", ""), queue.WithQueueTimeout(3*time.Second))
	workertest.SubmitJob(t, client, workertest.NewJob("second slot", ""))
	testutil.Receive(t, healthyRunner.Started)
	testutil.Receive(t, healthyRunner.Started)

	failingClient := workertest.ConnectClient(t, server, queue.Settings{})
	failingRunner := workertest.StartBlockingWorker(t, failingClient)
	workertest.SubmitJob(t, client, workertest.NewJob("orphaned", ""))
	testutil.Receive(t, failingRunner.Started)
	failingClient.Conn().Close()
	testutil.RequireNoError(t, client.Cancel(t.Context(), "second slot"))

	// "long" was delivered first, so without heartbeats it would be redelivered first.
	testutil.RequireEqual(t, testutil.Receive(t, healthyRunner.Started), "orphaned")
	_, err := client.Result(t.Context(), "long")
	testutil.RequireErrorIs(t, err, queue.ErrPending) // A running job does not expire at its queue deadline.
	close(healthyRunner.Release)
	workertest.WaitForResult(t, client, "orphaned", job.OK)
	workertest.WaitForResult(t, client, "long", job.OK)
}

func TestStoreResult_KeepsOnlyFirstResult(t *testing.T) {
	client := workertest.StartQueue(t)
	store := openStore(t, client)
	workertest.SubmitJob(t, client, workertest.NewJob("id", ""))
	var deliveries [3]*consumer.Delivery
	for i := range deliveries {
		deliveries[i] = startAttempt(t, store)
		testutil.RequireNoError(t, deliveries[i].RequeueJob())
	}
	storeResult := func(deliveryIndex int, fillCharacter string) {
		result := job.Result{Status: job.OK, Stdout: job.Bytes(strings.Repeat(fillCharacter, int(job.MiB)))}
		// RequeueJob has already replied to the message, so the job stays queued as if the acknowledgement were lost.
		testutil.RequireErrorIs(t, deliveries[deliveryIndex].StoreResult(t.Context(), result), nats.ErrMsgAlreadyAckd)
	}
	storeResult(1, "1")
	expectedChunkCount := workertest.CountChunks(t, client, "GLOVEBOX_OUTPUTS")
	storeResult(0, "0")
	storeResult(2, "2")
	storeResult(1, "3") // A recreated JetStream consumer counts from 1, so two deliveries can have the same number.
	testutil.AssertEqual(t, string(workertest.WaitForResult(t, client, "id", job.OK).Stdout[:1]), "1")
	testutil.AssertEqual(t, workertest.CountChunks(t, client, "GLOVEBOX_OUTPUTS"), expectedChunkCount)
	_, err := receiveDelivery(t, store).LoadJob(t.Context())
	testutil.RequireErrorIs(t, err, consumer.ErrAlreadyEnded)
	workertest.WaitForEmptyQueue(t, client)
}

func TestLoadJob_RejectsJobAfterMaxAttempts(t *testing.T) {
	client := workertest.StartQueue(t)
	store := openStore(t, client)
	workertest.SubmitJob(t, client, workertest.NewLargeJob("id"))
	for range consumer.MaxAttempts {
		requeueImmediately(t, startAttempt(t, store))
	}
	runCount := workertest.StartEchoWorker(t, client)
	testutil.AssertContains(t, workertest.WaitForResult(t, client, "id", job.InternalError).Message, "its worker crashed")
	workertest.WaitForEmptyQueue(t, client)
	testutil.AssertEqual(t, runCount.Load(), 0)
	testutil.AssertEqual(t, workertest.CountChunks(t, client, "GLOVEBOX_INPUTS"), 0)
}

func TestRequeueJob_BeforeLoadJobIsNotAnAttempt(t *testing.T) {
	client := workertest.StartQueue(t)
	store := openStore(t, client)
	workertest.SubmitJob(t, client, workertest.NewJob("id", ""))
	for range 4 * consumer.MaxAttempts {
		requeueImmediately(t, receiveDelivery(t, store))
	}
	workertest.StartEchoWorker(t, client)
	workertest.WaitForResult(t, client, "id", job.OK)
}

func TestLoadJob_MalformedMessageEndsAsInvalidArgs(t *testing.T) {
	client := workertest.StartQueue(t)
	runCount := workertest.StartEchoWorker(t, client)
	const validBody = `{"profile":"python","files":{"main.py":""}}`
	packedHeader := nats.Header{"Glovebox-Encoding": {"packed"}}
	for id, test := range map[string]struct {
		body, expected string
		header         nats.Header
	}{
		"empty-body":       {"", "not valid JSON", nil},
		"plain-text":       {"print(1)", "not valid JSON", nil},
		"unknown-field":    {`{"profile":"python","files":{"main.py":""},"image":"x"}`, "image", nil},
		"absolute-path":    {`{"profile":"python","files":{"/etc/x":""}}`, "absolute", nil},
		"id-mismatch":      {`{"id":"x","profile":"python","files":{"main.py":""}}`, "subject must end with", nil},
		"profile-mismatch": {`{"profile":"bash","files":{"main.sh":""}}`, "does not match the subject", nil},
		"unknown-version":  {validBody, "reads version 1", nats.Header{"Glovebox-Version": {"2"}}},
		"unknown-encoding": {validBody, "not json or packed", nats.Header{"Glovebox-Encoding": {"xml"}}},
		"missing-object":   {"", "no such object", nats.Header{"Glovebox-Object": {"missing"}}},
		"invalid-timeout":  {validBody, "Glovebox-Queue-Timeout", nats.Header{"Glovebox-Queue-Timeout": {"soon"}}},
		"truncated-bytes":  {"[5,0]\n" + validBody + "\nabc", "sizes", packedHeader},
		"trailing-bytes":   {"[1,0]\n" + validBody + "\nabc", "sizes", packedHeader},
		"negative-size":    {"[-1,4]\n" + validBody + "\nabc", "sizes", packedHeader},
		"missing-size":     {"[3]\n" + validBody + "\nabc", "sizes", packedHeader},
		"invalid-sizes":    {"x\n" + validBody + "\n", "sizes", packedHeader},
	} {
		workertest.PublishRaw(t, client, "glovebox.jobs.python."+id, test.body, test.header)
		testutil.AssertContains(t, workertest.WaitForResult(t, client, id, job.InvalidArgs).Message, test.expected)
	}
	workertest.PublishRaw(t, client, "glovebox.jobs.python.%zz", validBody, nil)
	workertest.WaitForEmptyQueue(t, client)
	testutil.AssertEqual(t, runCount.Load(), 0)
}
