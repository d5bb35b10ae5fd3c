//go:build linux

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/queue"
)

var (
	faultJobCount   = flag.Int("fault-jobs", 300, "number of jobs that each fault test submits")
	faultRoundCount = flag.Int("fault-rounds", 1, "number of times that each fault test injects each kind of fault")
	faultSeed       = flag.Uint64("fault-seed", 1, "random seed for the order and the targets of the faults")
)

const (
	faultCallerCount = 24
	// largeJobInterval makes every 25th job large enough to need the object stores.
	largeJobInterval = 25
	// workerPauseDuration exceeds the time after which the queue redelivers the job of an unresponsive worker.
	workerPauseDuration = 7 * time.Second
)

// fault injects one failure, repairs it, and returns its description.
type fault func() string

// faultEnv is three NATS servers and three workers, each in its own process.
type faultEnv struct {
	t          *testing.T
	deployment *deployment
	cluster    *natstest.Cluster
	jetStream  jetstream.JetStream
	random     *rand.Rand
	workers    [3]*workerProcess
	// startedWorkers includes the workers that have exited.
	startedWorkers []*workerProcess
	initialMounts  []string
	// targetStreams are the streams whose leader killLeader can kill.
	targetStreams []string
}

func newFaultEnv(t *testing.T) *faultEnv {
	requireImages(t, "python")
	_, err := exec.LookPath("nats-server")
	testutil.RequirePrerequisite(t, "nats-server", err)
	getBinaryDirectory(t) // Build the programs before the servers start.
	cluster := testutil.Must(natstest.StartCluster(t.TempDir(), 3))
	t.Cleanup(cluster.KillAllServers)
	env := &faultEnv{t: t, cluster: cluster, random: rand.New(rand.NewPCG(*faultSeed, 0))}
	env.deployment = &deployment{engineName: getPrimaryEngineName(), natsURL: cluster.URL(), client: env.connectClient()}
	env.targetStreams = []string{"GLOVEBOX_JOBS", "GLOVEBOX_RESULTS"}
	env.jetStream = testutil.Must(jetstream.New(env.deployment.client.Conn()))
	for i := range env.workers {
		env.startWorker(i)
	}
	env.initialMounts = listGloveboxMounts()
	return env
}

func (e *faultEnv) connectClient() *queue.Client {
	client := testutil.Must(queue.Connect(e.t.Context(), queue.Config{URL: e.cluster.URL()}))
	e.t.Cleanup(func() { client.Close() })
	return client
}

func (e *faultEnv) startWorker(index int) {
	e.workers[index] = e.deployment.addWorker(e.t, "--profiles", "python", "--metrics", "off")
	e.startedWorkers = append(e.startedWorkers, e.workers[index])
}

// runWithFaults calls runJob for each index below -fault-jobs, while it injects each of faultKinds -fault-rounds times.
func (e *faultEnv) runWithFaults(runJob func(ctx context.Context, index int) error, faultKinds ...fault) {
	// Callers need a permit for each job. Permits are issued in one batch per fault, so each fault hits running jobs.
	permits := make(chan struct{}, *faultJobCount)
	var claimedCount, completedCount atomic.Int64
	ctx, cancel := context.WithCancel(e.t.Context())
	callers, ctx := errgroup.WithContext(ctx)
	defer func() {
		cancel()
		_ = callers.Wait() // On the success path, the error is checked below.
	}()
	runJobs := func() error {
		for {
			index := int(claimedCount.Add(1) - 1)
			if index >= *faultJobCount {
				return nil
			}
			select {
			case <-permits:
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := runJob(ctx, index); err != nil {
				return err
			}
			completedCount.Add(1)
		}
	}
	for range faultCallerCount {
		callers.Go(runJobs)
	}

	faults := e.scheduleFaults(faultKinds)
	permitCount := 0
	for i, injectFault := range faults {
		batchSize := *faultJobCount*(i+1)/len(faults) - permitCount
		for range batchSize {
			permits <- struct{}{}
		}
		e.waitForCompletions(ctx, &completedCount, permitCount+batchSize/4)
		if ctx.Err() != nil {
			break
		}
		permitCount += batchSize
		e.t.Logf("%s, after %d jobs: %s", time.Now().Format(time.TimeOnly), completedCount.Load(), injectFault())
	}
	e.waitForCompletions(ctx, &completedCount, *faultJobCount)
	testutil.RequireNoError(e.t, callers.Wait())
}

// waitForCompletions waits until completedCount reaches target. The timeout restarts whenever a job completes.
func (e *faultEnv) waitForCompletions(ctx context.Context, completedCount *atomic.Int64, target int) {
	for ctx.Err() == nil {
		lastCount := completedCount.Load()
		if lastCount >= int64(target) {
			return
		}
		hasProgressed := func() bool { return completedCount.Load() != lastCount || ctx.Err() != nil }
		if !testutil.Poll(getWaitTimeout(), time.Millisecond, hasProgressed) {
			status, err := e.deployment.client.Status(ctx)
			var goroutines strings.Builder
			testutil.MustSucceed(pprof.Lookup("goroutine").WriteTo(&goroutines, 1))
			e.t.Fatalf("expected %d completed jobs, got %d and no progress for %v; queue status %+v, error %v\n%s",
				target, lastCount, getWaitTimeout(), status, err, &goroutines)
		}
	}
}

// scheduleFaults returns the faults of all rounds in random order.
func (e *faultEnv) scheduleFaults(faultKinds []fault) []fault {
	faults := slices.Repeat(faultKinds, *faultRoundCount)
	e.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func (e *faultEnv) killWorker() string {
	index := e.random.IntN(len(e.workers))
	e.workers[index].killAndWait()
	e.startWorker(index)
	return fmt.Sprint("killed worker ", index)
}

func (e *faultEnv) pauseWorker() string {
	index := e.random.IntN(len(e.workers))
	testutil.MustSucceed(e.workers[index].Signal(syscall.SIGSTOP))
	time.Sleep(workerPauseDuration)
	testutil.MustSucceed(e.workers[index].Signal(syscall.SIGCONT))
	return fmt.Sprint("paused worker ", index)
}

func (e *faultEnv) killLeader() string {
	streamName := e.targetStreams[e.random.IntN(len(e.targetStreams))]
	leader := e.waitForStreamInfo(streamName).Cluster.Leader
	e.cluster.KillServer(testutil.Must(strconv.Atoi(leader)))
	e.waitForStreamInfo(streamName) // The two remaining servers elect a leader.
	testutil.MustSucceed(e.cluster.StartStoppedServers())
	return fmt.Sprintf("killed server %s, the leader of %s", leader, streamName)
}

func (e *faultEnv) restartCluster() string {
	e.cluster.KillAllServers()
	testutil.MustSucceed(e.cluster.StartStoppedServers())
	return "killed and restarted all servers"
}

// waitForStreamInfo returns a stream's info once the stream has a leader that responds.
func (e *faultEnv) waitForStreamInfo(name string, options ...jetstream.StreamInfoOpt) (info *jetstream.StreamInfo) {
	waitForSuccess(e.t, func() error {
		ctx, cancel := context.WithTimeout(e.t.Context(), scaleDuration(2*time.Second))
		defer cancel()
		stream, err := e.jetStream.Stream(ctx, name)
		if err == nil {
			info, err = stream.Info(ctx, options...)
		}
		if err != nil {
			return fmt.Errorf("get info of stream %s: %w", name, err)
		}
		if info.Cluster.Leader == "" {
			return fmt.Errorf("stream %s has no leader", name)
		}
		return nil
	})
	return info
}
