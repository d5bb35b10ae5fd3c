package availability

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// startMonitor returns a monitor whose clock moves only in advanceClock.
func startMonitor(t *testing.T, client *queue.Client) (m *Monitor, advanceClock func(time.Duration)) {
	var elapsed atomic.Int64
	startTime := time.Now()
	m = newMonitor(client, func() time.Time { return startTime.Add(time.Duration(elapsed.Load())) })
	t.Cleanup(m.Close)
	return m, func(duration time.Duration) { elapsed.Add(int64(duration)) }
}

func startWorker(t *testing.T, client *queue.Client, name string, aliases ...string) workertest.Worker {
	w := workertest.StartWorker(t, worker.Config{
		Conn: client.Conn(), Runner: workertest.RunnerFunc(workertest.EchoJob),
		Profiles: []*profiles.Profile{{Name: name, Aliases: aliases}},
	})
	testutil.WaitUntil(t, "the worker is ready", func() bool { return w.Ready() == nil })
	return w
}

func getRefreshCount(m *Monitor) uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.endedCount
}

func TestCheckProfile_RefusesUnregisteredProfileUntilItsWorkerStarts(t *testing.T) {
	t.Parallel()
	client := workertest.StartQueue(t)
	startWorker(t, client, "python")
	m, _ := startMonitor(t, client)
	testutil.RequireNoError(t, m.CheckProfile(t.Context(), "py"))
	testutil.AssertErrorContains(t, m.CheckProfile(t.Context(), "ruby"), `no worker serves profile "ruby"`)
	startWorker(t, client, "ruby", "rb")
	testutil.RequireNoError(t, m.CheckProfile(t.Context(), "RB"))
}

func TestCheckProfile_RefusesRegisteredProfileOnlyAfterAbsenceTimeout(t *testing.T) {
	t.Parallel()
	client := workertest.StartQueue(t)
	testutil.RequireNoError(t, startWorker(t, client, "python").Stop())
	m, advanceClock := startMonitor(t, client)
	testutil.RequireNoError(t, m.CheckProfile(t.Context(), "python"))
	advanceClock(absenceTimeout - time.Second)
	testutil.RequireNoError(t, m.CheckProfile(t.Context(), "python"))
	advanceClock(time.Second)
	testutil.AssertErrorContains(t, m.CheckProfile(t.Context(), "python"), `"python" has been ready in the last 15s`)
	startWorker(t, client, "python")
	testutil.RequireNoError(t, m.CheckProfile(t.Context(), "python"))
}

func TestCheckProfile_WaitsForFirstWorkerOnlyAtStartup(t *testing.T) {
	t.Parallel()
	client := workertest.StartQueue(t)
	m, advanceClock := startMonitor(t, client)
	checkErrors := make(chan error, 1)
	go func() { checkErrors <- m.CheckProfile(t.Context(), "python") }()
	testutil.WaitUntil(t, "the call has seen no worker twice", func() bool { return getRefreshCount(m) > 2 })
	testutil.RequireNoError(t, startWorker(t, client, "python").Stop())
	testutil.RequireNoError(t, testutil.Receive(t, checkErrors))
	advanceClock(startupTimeout)
	testutil.AssertErrorContains(t, m.CheckProfile(t.Context(), "bash"), "no worker serves")
}

func TestCheckProfile_CallsShareQueries(t *testing.T) {
	t.Parallel()
	const callCount, maxRefreshCount = 200, 10
	client := workertest.StartQueue(t)
	startWorker(t, client, "python")
	m, _ := startMonitor(t, client)
	var calls sync.WaitGroup
	for range callCount {
		calls.Go(func() { testutil.AssertErrorContains(t, m.CheckProfile(t.Context(), "bash"), "no worker serves") })
	}
	calls.Wait()
	for range callCount {
		testutil.RequireNoError(t, m.CheckProfile(t.Context(), "python"))
	}
	if actual := getRefreshCount(m); actual > maxRefreshCount {
		t.Errorf("expected at most %d queries for %d calls, got %d", maxRefreshCount, 2*callCount, actual)
	}
}

func TestCheckProfile_AllowsCallIfNATSCannotAnswer(t *testing.T) {
	t.Parallel()
	client := workertest.ConnectClient(t, workertest.StartServer(t, natsserver.Config{}), queue.Settings{})
	m, advanceClock := startMonitor(t, client)
	advanceClock(absenceTimeout)
	testutil.AssertErrorContains(t, m.CheckProfile(t.Context(), "python"), "no worker serves")
	testutil.RequireNoError(t, workertest.NewJetStream(client).DeleteStream(t.Context(), "GLOVEBOX_JOBS"))
	testutil.RequireNoError(t, m.CheckProfile(t.Context(), "python"))
	client.Conn().Close()
	testutil.RequireNoError(t, m.CheckProfile(t.Context(), "python"))
}
