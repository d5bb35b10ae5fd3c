package queue_test

import (
	"strings"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestConnect_ReportsDisabledJetStream(t *testing.T) {
	for _, url := range []string{
		workertest.StartConfiguredServer(t, "jetstream: disabled"),
		"u:p@" + workertest.StartConfiguredServer(t, "accounts { A: { users: [{user: u, password: p}] } }"),
	} {
		_, err := queue.Connect(t.Context(), queue.Config{URL: url})
		testutil.AssertErrorContains(t, err, "start nats-server with -js")
	}
}

func TestRun_SmallMaxPayloadPreservesOutput(t *testing.T) {
	client := workertest.DialClient(t, queue.Config{URL: workertest.StartConfiguredServer(t, "max_payload: 16KB")})
	close(workertest.StartBlockingWorker(t, client).Release)
	recorder := outputRecorder{}
	j := workertest.NewJob("", strings.Repeat("x", 100_000))
	workertest.RunJob(t, client, j, job.OK, queue.WithOutput(recorder.recordChunk))
	assertSameBytes(t, recorder[job.Stdout], j.Stdin)
}

func TestConnect_PrefixesAreSeparateQueues(t *testing.T) {
	server := workertest.StartServer(t, natsserver.Config{})
	for _, prefix := range []string{"", "team-b"} {
		settings := queue.Settings{Prefix: prefix}
		client := workertest.ConnectClient(t, server, settings)
		workertest.StartWorker(t, worker.Config{
			Conn: client.Conn(), Queue: settings, Runner: workertest.RunnerFunc(workertest.EchoJob),
		})
		workertest.RunJob(t, client, workertest.NewJob("same id", prefix), job.OK)
	}
	_, err := queue.Connect(t.Context(), queue.Config{Prefix: "a.>"}, server.ClientOptions()...)
	testutil.AssertErrorContains(t, err, "lower-case letters")
}

func TestConnect_OnlyExplicitSettingsUpdateQueue(t *testing.T) {
	server := workertest.StartServer(t, natsserver.Config{DataDirectory: t.TempDir()})
	workertest.ConnectClient(t, server, queue.Settings{})
	workertest.ConnectClient(t, server, queue.Settings{ResultTTL: 72 * time.Hour, MaxQueued: 5})
	client := workertest.ConnectClient(t, server, queue.Settings{})
	testutil.AssertEqual(t, workertest.GetStreamInfo(t, client, "GLOVEBOX_JOBS").Config.MaxMsgs, 5)
	resultTTL := workertest.GetStreamInfo(t, client, "GLOVEBOX_RESULTS").Config.MaxAge
	testutil.AssertEqual(t, resultTTL, 72*time.Hour)
	if objectTTL := workertest.GetStreamInfo(t, client, "OBJ_GLOVEBOX_OUTPUTS").Config.MaxAge; objectTTL <= resultTTL {
		t.Errorf("expected an object TTL above %v, got %v", resultTTL, objectTTL)
	}
}

func TestRun_SucceedsAfterAllowDirectIsDisabled(t *testing.T) {
	client := workertest.StartPersistentQueue(t, t.TempDir())
	workertest.StartEchoWorker(t, client)
	for _, name := range []string{"GLOVEBOX_JOBS", "GLOVEBOX_RESULTS", "OBJ_GLOVEBOX_INPUTS", "OBJ_GLOVEBOX_OUTPUTS"} {
		config := workertest.GetStreamInfo(t, client, name).Config
		config.AllowDirect = false // Adding replicas has the same effect.
		testutil.Must(workertest.NewJetStream(client).UpdateStream(t.Context(), config))
	}
	workertest.RunJob(t, client, workertest.NewLargeJob("id"), job.OK)
}
