// Package worker connects a queue to a runner: it pulls a job, runs it, stores the result and acknowledges the job.
//
// It trusts the runner and the NATS account, and does not trust jobs. Its logs and metrics contain no code, input
// or output.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/internal/consumer"
)

// DefaultDrain is shorter than the 30-second termination grace period of Kubernetes.
const DefaultDrain = 25 * time.Second

// Runner runs jobs. An error means that glovebox failed, not the job. The worker retries the job, unless the error
// has a method Permanent that returns true.
//
// The worker reports Engine() string and PoolStats() (hits, misses uint64), if the runner has those methods.
type Runner interface {
	// Run runs j. It passes the output to onOutput as it is written, unless onOutput is nil.
	Run(ctx context.Context, j job.Validated, onOutput job.OutputFunc) (job.Result, error)
	// CheckHealth returns an error while the runner cannot run any job.
	CheckHealth(ctx context.Context) error
}

// Config configures a worker.
type Config struct {
	// Conn is owned by the caller, and must stay open until Run returns.
	Conn *nats.Conn
	// Queue selects the queue. An existing queue needs only Prefix.
	Queue    queue.Settings
	Runner   Runner
	Profiles []*profiles.Profile
	// Slots is the maximum number of concurrent jobs. Zero means DefaultSlots.
	Slots int
	// Drain is how long running jobs may continue after Run's context ends.
	// After that they are stopped and requeued for other workers.
	Drain time.Duration
	// Version is reported in queue.WorkerStatus.
	Version string
	// Logger may be nil.
	Logger *slog.Logger
}

// Worker serves one queue.
type Worker struct {
	config   Config
	store    *jobstore.Store
	consumer *consumer.Consumer
	log      *slog.Logger
	// baseStatus holds the fields of the worker's status that never change.
	baseStatus queue.WorkerStatus
	metrics    atomic.Pointer[metrics]
	// engineFailed wakes monitorEngine, and engineCheckMu serializes calls of Runner.CheckHealth.
	engineFailed  chan struct{}
	engineCheckMu sync.Mutex

	runningCount atomic.Int64
	serving      atomic.Bool
	engineErr    atomic.Pointer[error]
}

// New opens the queue and registers config.Profiles, so that callers can submit jobs for them.
func New(ctx context.Context, config Config) (*Worker, error) {
	hostname, _ := os.Hostname() // The hostname is informational, so it may be empty.
	w := &Worker{
		config:       config,
		engineFailed: make(chan struct{}, 1),
		baseStatus: queue.WorkerStatus{
			ID: uuid.New().String(), Host: hostname, Version: config.Version,
			Slots: config.Slots, Started: time.Now().UTC(),
		},
	}
	w.log = cmp.Or(config.Logger, slog.New(slog.DiscardHandler)).With("worker", w.baseStatus.ID)
	if config.Slots == 0 {
		w.baseStatus.Slots = DefaultSlots(config.Profiles)
	}
	if runner, ok := config.Runner.(interface{ Engine() string }); ok {
		w.baseStatus.Engine = runner.Engine()
	}
	for _, profile := range config.Profiles {
		w.baseStatus.Profiles = append(w.baseStatus.Profiles, profile.Name)
	}
	var err error
	if w.store, err = consumer.OpenStore(ctx, config.Conn, config.Queue); err != nil {
		return nil, err
	}
	if w.consumer, err = consumer.New(ctx, w.store, config.Profiles, w.Slots()); err != nil {
		return nil, err
	}
	return w, nil
}

// Slots returns the maximum number of concurrent jobs.
func (w *Worker) Slots() int { return w.baseStatus.Slots }

// ProfileNames returns the names of the profiles that the worker serves. The caller must not modify the slice.
func (w *Worker) ProfileNames() []string { return w.baseStatus.Profiles }

// Run serves jobs until ctx ends, and then drains. Call it once.
func (w *Worker) Run(ctx context.Context) error {
	discovery, err := w.subscribeToDiscovery()
	if err != nil {
		return err
	}
	defer func() { _ = discovery.Unsubscribe() }()

	var background sync.WaitGroup
	defer background.Wait()
	jobsCtx, cancelJobs := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelJobs()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	w.serving.Store(true)
	background.Go(func() { w.monitorEngine(ctx) })
	background.Go(func() { w.maintainQueue(ctx) })
	background.Go(func() {
		<-ctx.Done()
		w.serving.Store(false)
		w.log.Info("draining", "running", w.runningCount.Load())
		select {
		case <-time.After(w.config.Drain):
			cancelJobs()
		case <-jobsCtx.Done():
		}
	})
	w.log.Info("serving", "profiles", w.baseStatus.Profiles, "slots", w.Slots(), "engine", w.baseStatus.Engine)
	return w.consumer.Run(ctx, func(delivery *consumer.Delivery) { w.handleDelivery(jobsCtx, delivery) })
}

// Ready returns nil if the worker is accepting jobs, and otherwise the reason.
func (w *Worker) Ready() error {
	if !w.serving.Load() {
		return errors.New("the worker is starting or draining")
	}
	if err := w.engineErr.Load(); err != nil {
		return *err
	}
	if !w.config.Conn.IsConnected() {
		return errors.New("NATS is not connected")
	}
	return nil
}
