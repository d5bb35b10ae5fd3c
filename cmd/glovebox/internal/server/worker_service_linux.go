//go:build cgo

package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/worker"
)

// MetricsDisabled is the MetricsAddress that disables the metrics listener.
const MetricsDisabled = "off"

// WorkerServiceConfig configures a WorkerService.
type WorkerServiceConfig struct {
	WorkerConfig
	Queue queue.Settings
	// SkipMissingImages omits a profile whose image is not built, instead of failing.
	SkipMissingImages bool
	// DrainTimeout is how long running jobs may continue after the context of Run is done.
	DrainTimeout time.Duration
	// MetricsAddress serves /metrics, /healthz and /readyz. Empty selects
	// worker.DefaultAddress, or a free loopback port if that is in use.
	MetricsAddress string
}

// WorkerService is a long-running worker with its runner and metrics listener.
type WorkerService struct {
	worker  *worker.Worker
	runner  *runner.Runner
	metrics *metricsServer // nil if disabled
	log     *slog.Logger
}

// OpenWorkerService verifies one container of each profile and starts the metrics
// listener. The caller must call Close, and must keep conn open until then.
func OpenWorkerService(ctx context.Context, conn *nats.Conn, config WorkerServiceConfig) (_ *WorkerService, err error) {
	config.MaxIdleContainers = cmp.Or(config.MaxIdleContainers, config.Slots, worker.DefaultSlots(config.Profiles))
	jobRunner, err := openRunner(ctx, config.WorkerConfig)
	if err != nil {
		return nil, err
	}
	service := &WorkerService{runner: jobRunner, log: config.Logger}
	defer func() {
		if err != nil {
			service.Close()
		}
	}()
	servedProfiles, err := prepareProfiles(ctx, jobRunner, config)
	if err != nil {
		return nil, err
	}
	service.worker, err = worker.New(ctx, worker.Config{
		Conn:     conn,
		Queue:    config.Queue,
		Runner:   jobRunner,
		Profiles: servedProfiles,
		Slots:    config.Slots,
		Drain:    config.DrainTimeout,
		Version:  config.Version,
		Logger:   config.Logger,
	})
	if err != nil {
		return nil, err
	}
	if config.MetricsAddress != MetricsDisabled {
		listener, err := listenForMetrics(config.MetricsAddress, worker.DefaultAddress, config.Logger)
		if err != nil {
			return nil, err
		}
		service.metrics = startMetricsServer(listener, service.worker.Handler(), config.Logger)
	}
	return service, nil
}

// Run executes jobs until ctx is done, and then drains. Call it once.
func (s *WorkerService) Run(ctx context.Context) error { return s.worker.Run(ctx) }

// Close stops the metrics listener and removes the containers.
func (s *WorkerService) Close() {
	if s.metrics != nil {
		s.metrics.Close()
	}
	closeRunner(s.runner, s.log)
}

// prepareProfiles verifies a container of each of config.Profiles, and returns the profiles to serve.
// Any failure is an error, except a missing image if config.SkipMissingImages is set.
func prepareProfiles(
	ctx context.Context, jobRunner *runner.Runner, config WorkerServiceConfig,
) ([]*profiles.Profile, error) {
	var servedProfiles []*profiles.Profile
	for _, profile := range config.Profiles {
		switch err := jobRunner.PrepareProfile(ctx, profile.Name); {
		case err == nil:
			servedProfiles = append(servedProfiles, profile)
		case config.SkipMissingImages && errors.Is(err, runner.ErrMissingImage):
			config.Logger.Warn("profile not served", "profile", profile.Name, "error", err)
		default:
			return nil, fmt.Errorf("prepare profile %s: %w", profile.Name, err)
		}
	}
	if len(servedProfiles) == 0 {
		return nil, ErrNoImages
	}
	return servedProfiles, nil
}
