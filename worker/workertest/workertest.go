// Package workertest runs real NATS servers and workers for tests, with a fake runner. It is for tests only,
// and trusts its caller.
package workertest

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
)

// Worker is a running worker.
type Worker struct {
	*worker.Worker
	// Stop drains the worker and returns the error of its Run.
	Stop func() error
}

// StartWorker runs a worker until the test ends. By default it has two slots and serves the python profile.
func StartWorker(t testing.TB, config worker.Config) Worker {
	t.Helper()
	if config.Profiles == nil {
		config.Profiles = []*profiles.Profile{{Name: "python"}}
	}
	if config.Slots == 0 {
		config.Slots = 2
	}
	w, err := worker.New(t.Context(), config)
	testutil.RequireNoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	runErr := make(chan error, 1)
	go func() { runErr <- w.Run(ctx) }()
	stopWorker := sync.OnceValue(func() error {
		cancel()
		return <-runErr
	})
	t.Cleanup(func() { _ = stopWorker() }) // Run fails in tests that close the worker's connection.
	return Worker{w, stopWorker}
}

// StartFuncWorker starts a worker that calls runJob, on client's connection.
func StartFuncWorker(t testing.TB, client *queue.Client, runJob RunnerFunc) Worker {
	t.Helper()
	return StartWorker(t, worker.Config{Conn: client.Conn(), Runner: runJob})
}

// StartEchoWorker starts a worker that calls EchoJob, and returns the counter of the jobs that it has run.
func StartEchoWorker(t testing.TB, client *queue.Client) *atomic.Int64 {
	t.Helper()
	var runCount atomic.Int64
	StartFuncWorker(t, client, func(ctx context.Context, j job.Job, _ job.OutputFunc) (job.Result, error) {
		runCount.Add(1)
		return EchoJob(ctx, j, nil)
	})
	return &runCount
}

// StartBlockingWorker starts a worker with a new BlockingRunner, and returns that runner.
func StartBlockingWorker(t testing.TB, client *queue.Client) BlockingRunner {
	t.Helper()
	runner := NewBlockingRunner()
	StartWorker(t, worker.Config{Conn: client.Conn(), Runner: runner})
	return runner
}
