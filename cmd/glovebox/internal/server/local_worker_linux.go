//go:build cgo

package server

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/engines"
	"github.com/glovebox/glovebox/worker"
)

// maxProfilesPerJob counts the profiles of a program and of its checker.
const maxProfilesPerJob = 2

// ComputeDefaultSlots returns how many concurrent jobs of servedProfiles fit this host's CPUs and memory.
func ComputeDefaultSlots(servedProfiles []*profiles.Profile) (int, error) {
	return worker.DefaultSlots(servedProfiles), nil
}

// StartLocalWorker starts a LocalWorker. The caller must call Close. The worker keeps
// running after ctx is done, so that it can cancel its jobs and store their results.
func StartLocalWorker(ctx context.Context, config WorkerConfig) (*LocalWorker, error) {
	// The queue and the runner are both slow to start and are independent, so they start concurrently.
	var embedded *embeddedQueue
	var queueErr error
	var startingQueue sync.WaitGroup
	startingQueue.Go(func() {
		embedded, queueErr = startEmbeddedQueue(ctx, natsserver.Config{Logger: config.Logger}, queue.Settings{})
	})
	jobRunner, runnerErr := openRunner(ctx, config)
	var preparingContainer sync.WaitGroup
	defer preparingContainer.Wait()
	if runnerErr == nil && len(config.Profiles) <= maxProfilesPerJob {
		// The first job uses these containers. If PrepareProfile fails, that job's result reports the cause.
		for _, profile := range config.Profiles {
			preparingContainer.Go(func() { _ = jobRunner.PrepareProfile(ctx, profile.Name) })
		}
	}
	startingQueue.Wait()
	closeDependencies := func() {
		preparingContainer.Wait()
		if queueErr == nil {
			embedded.Close()
		}
		if runnerErr == nil {
			closeRunner(jobRunner, config.Logger)
		}
	}
	if err := cmp.Or(runnerErr, queueErr); err != nil {
		closeDependencies()
		return nil, err
	}

	jobWorker, err := worker.New(ctx, worker.Config{
		Conn:     embedded.client.Conn(),
		Runner:   jobRunner,
		Profiles: config.Profiles,
		Slots:    config.Slots,
		Version:  config.Version,
		Logger:   config.Logger,
	})
	if err != nil {
		closeDependencies()
		return nil, err
	}
	workerCtx, stopWorker := context.WithCancel(context.WithoutCancel(ctx))
	var runningWorker sync.WaitGroup
	runningWorker.Go(func() {
		if err := jobWorker.Run(workerCtx); err != nil {
			config.Logger.Error("local worker failed", "error", err)
		}
	})
	release := func() {
		stopWorker()
		runningWorker.Wait()
		closeDependencies()
	}
	return &LocalWorker{Client: embedded.client, release: release}, nil
}

func openRunner(ctx context.Context, config WorkerConfig) (*runner.Runner, error) {
	return engines.Open(ctx, engines.Config{
		Engine:   config.Engine,
		Profiles: config.ProfileSet,
		Warm:     config.MaxIdleContainers,
		Logger:   config.Logger,
	})
}

func closeRunner(jobRunner *runner.Runner, log *slog.Logger) {
	if err := jobRunner.Close(); err != nil {
		log.Error("failed to remove containers", "error", err)
	}
}
