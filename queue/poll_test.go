package queue_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

const backlogSize = 500

// dropNotifications makes the server store terminal records without republishing them.
func dropNotifications(t *testing.T, client *queue.Client) {
	config := workertest.GetStreamInfo(t, client, "GLOVEBOX_RESULTS").Config
	config.RePublish = nil
	testutil.Must(workertest.NewJetStream(client).UpdateStream(t.Context(), config))
}

// startUnnotifiedBacklog starts the jobs "0" and so on, for which the client polls only in runRound.
func startUnnotifiedBacklog(
	t *testing.T, client *queue.Client,
) (handles []*queue.Handle, runRound func(context.Context)) {
	dropNotifications(t, client)
	for index := range backlogSize {
		handles = append(handles, workertest.StartJob(t, client, workertest.NewJob(fmt.Sprint(index), "")))
		if index == 0 {
			runRound = client.StopPolling()
		}
	}
	return handles, runRound
}

func storeResult(t *testing.T, client *queue.Client, id any) {
	workertest.PublishRaw(t, client, fmt.Sprint("glovebox.results.", id), `{"status":"ok"}`, nil)
}

func countPollResults(handles []*queue.Handle) (resultCount int) {
	for _, h := range handles {
		if h.HasPollResult() {
			resultCount++
		}
	}
	return resultCount
}

func TestPoll_BoundsMissesAndStartsWithOldestJobsOfEachTenant(t *testing.T) {
	const endedCount = 100
	client := workertest.StartQueue(t)
	handles, runRound := startUnnotifiedBacklog(t, client)
	handles = append(handles, workertest.StartJob(t, client, workertest.NewJob("new", ""), queue.WithTenant("other")))
	storeResult(t, client, "new")
	for index := range endedCount {
		storeResult(t, client, index)
	}
	countLookups := workertest.CountMessages(t, client, "$JS.API.DIRECT.GET.GLOVEBOX_RESULTS.>")
	client.MakeAllJobsDue()
	runRound(t.Context())
	testutil.AssertEqual(t, countPollResults(handles), endedCount+1)
	testutil.AssertEqual(t, countLookups(), endedCount+1+queue.MaxMissesPerRound)
}

func TestPoll_OldJobsDoNotStarveNewOnes(t *testing.T) {
	client := workertest.StartQueue(t)
	handles, runRound := startUnnotifiedBacklog(t, client)
	storeResult(t, client, backlogSize-1)
	for range backlogSize / (queue.MaxMissesPerRound / 2) {
		client.MakeAllJobsDue()
		runRound(t.Context())
	}
	testutil.AssertEqual(t, handles[backlogSize-1].HasPollResult(), true)
}

func TestPoll_ReconnectPollsEveryJobInOneRound(t *testing.T) {
	const stride = 10
	client := workertest.DialClient(t, queue.Config{URL: workertest.StartConfiguredServer(t, "")})
	handles, runRound := startUnnotifiedBacklog(t, client)
	for index := stride - 1; index < backlogSize; index += stride {
		storeResult(t, client, index)
	}
	testutil.RequireNoError(t, client.Conn().ForceReconnect())
	testutil.WaitUntil(t, "the client has reconnected", func() bool { return client.Conn().Stats().Reconnects > 0 })
	runRound(t.Context())
	testutil.AssertEqual(t, countPollResults(handles), backlogSize/stride)
}

func TestPoll_ClosedConnectionFailsEveryHandle(t *testing.T) {
	client := workertest.StartQueue(t)
	handles, runRound := startUnnotifiedBacklog(t, client)
	client.Conn().Close()
	client.MakeAllJobsDue()
	runRound(t.Context())
	testutil.RequireEqual(t, countPollResults(handles), backlogSize)
	_, err := handles[backlogSize-1].Wait(t.Context())
	testutil.RequireErrorIs(t, err, nats.ErrConnectionClosed)
}

func TestRun_RecoversLostNotification(t *testing.T) {
	t.Parallel()
	client := workertest.StartQueue(t)
	dropNotifications(t, client)
	workertest.StartEchoWorker(t, client)
	workertest.RunJob(t, client, workertest.NewJob("", ""), job.OK)
}

func TestRun_ExpiredJobLeavesQueueBeforeReturn(t *testing.T) {
	t.Parallel()
	client := workertest.StartQueue(t)
	workertest.RunJob(t, client, workertest.NewLargeJob(""), job.Canceled, queue.WithQueueTimeout(time.Millisecond))
	testutil.AssertEqual(t, workertest.GetStreamInfo(t, client, "GLOVEBOX_JOBS").State.Msgs, 0)
	testutil.AssertEqual(t, workertest.CountChunks(t, client, "GLOVEBOX_INPUTS"), 0)
}
