// Package runner is the host side of a container: it runs a job and returns its
// result. It owns the spec, the pools of idle containers, the deadlines and the
// verdicts, and does not depend on NATS.
//
// A container's lifecycle is Runner.Acquire, Sandbox.Execute and Sandbox.Release.
// Runner.Run performs all three, and retries if the container is lost.
//
// The package trusts the profile and the kernel. It verifies each container that
// an engine creates before using it, and does not trust a guest that has a job.
package runner

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/glovebox/glovebox/internal/hostmemory"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

// maxAttempts is the maximum number of containers that Run uses for one job. When
// a template exits, the idle containers that were forked from it are lost too.
const maxAttempts = 3

// Config configures a Runner.
type Config struct {
	Profiles *profiles.Set
	// Warm is the maximum number of idle containers per profile, and per Python template.
	// With 0, containers are created on demand.
	Warm   int
	Logger *slog.Logger
}

// Runner runs jobs, each in a new container. It is safe for concurrent use.
type Runner struct {
	engine        Engine
	config        Config
	remover       *remover
	templateCache *templateCache
	// runtimes is indexed by profile name.
	runtimes map[string]*lazyProfileRuntime

	poolHits, poolMisses atomic.Uint64
}

// lazyProfileRuntime opens a profileRuntime on first use, and again if that failed.
type lazyProfileRuntime struct {
	mutex   sync.Mutex
	runtime *profileRuntime
}

// New returns a Runner that owns engine: Runner.Close closes it.
func New(engine Engine, config Config) *Runner {
	r := &Runner{
		engine:        engine,
		config:        config,
		remover:       newRemover(config.Logger),
		templateCache: newTemplateCache(job.Size(hostmemory.ReadLimit()), config.Logger),
		runtimes:      map[string]*lazyProfileRuntime{},
	}
	for _, profile := range config.Profiles.All() {
		r.runtimes[profile.Name] = &lazyProfileRuntime{}
	}
	return r
}

// Run executes a job in a new container. It returns a result for every outcome
// that a job can cause, and an error only if glovebox failed. If ctx is done, the
// job is stopped and its status is job.Canceled. onOutput may be nil.
func (r *Runner) Run(ctx context.Context, validated job.Validated, onOutput job.OutputFunc) (job.Result, error) {
	jobID := validated.Job().ID
	plan, err := r.config.Profiles.AdmitJob(validated)
	if err != nil {
		return job.NewNotRunResult(jobID, job.InvalidArgs, err.Error()), nil
	}
	attemptCount := 0
	runAttempt := func() (job.Result, error) {
		attemptCount++
		e := newExecution(validated, plan, onOutput)
		e.isLastAttempt = attemptCount == maxAttempts
		result, err := r.runInNewSandbox(ctx, e)
		if err != nil && (!errors.Is(err, ErrContainerLost) || e.hasStreamedOutput) {
			return result, backoff.Permanent(err)
		}
		return result, err
	}
	logRetry := func(err error, _ time.Duration) {
		r.config.Logger.Warn("container lost; retrying in a new container", "profile", plan.Profile.Name, "error", err)
	}
	result, err := backoff.Retry(ctx, runAttempt, backoff.WithBackOff(&backoff.ZeroBackOff{}),
		backoff.WithMaxTries(maxAttempts), backoff.WithMaxElapsedTime(0), backoff.WithNotify(logRetry))
	if err != nil && ctx.Err() != nil {
		return job.NewNotRunResult(jobID, job.Canceled, canceledMessage), nil
	}
	return result, backoff.LastError(err)
}

// runInNewSandbox is Acquire, Execute and Release for a job that is already admitted.
func (r *Runner) runInNewSandbox(ctx context.Context, e *execution) (job.Result, error) {
	limits := e.plan.Limits
	if e.plan.Build != nil {
		limits = e.plan.Profile.Limits
	}
	sandbox, err := r.acquireSandbox(ctx, e.plan.Profile, limits, e.requirements)
	if err != nil {
		return job.Result{}, err
	}
	defer sandbox.Release()
	return sandbox.runExecution(ctx, e)
}

func (r *Runner) getProfileRuntime(ctx context.Context, profile *profiles.Profile) (_ *profileRuntime, err error) {
	lazy := r.runtimes[profile.Name]
	lazy.mutex.Lock()
	defer lazy.mutex.Unlock()
	if lazy.runtime == nil {
		lazy.runtime, err = r.openProfileRuntime(ctx, profile)
	}
	return lazy.runtime, err
}

// PrepareProfile pins a profile's image, and creates and verifies one container, which
// stays in the pool for the first job.
func (r *Runner) PrepareProfile(ctx context.Context, profileName string) error {
	profile, err := r.config.Profiles.Get(profileName)
	if err != nil {
		return err
	}
	runtime, err := r.getProfileRuntime(ctx, profile)
	if err != nil {
		return err
	}
	return runtime.prewarmContainer(ctx)
}

// CheckHealth returns an error while the engine cannot create containers.
func (r *Runner) CheckHealth(ctx context.Context) error { return r.engine.CheckHealth(ctx) }

// Engine returns the engine's name.
func (r *Runner) Engine() string { return r.engine.Name() }

// PoolStats returns the number of acquisitions that did and did not find an idle container.
func (r *Runner) PoolStats() (hits, misses uint64) { return r.poolHits.Load(), r.poolMisses.Load() }

// TemplateStats returns the number of Python templates that are ready and that are starting, the memory
// of the ready ones with their idle containers, and the number of template failures.
func (r *Runner) TemplateStats() (readyCount, startingCount int, memory job.Size, failureCount uint64) {
	cache := r.templateCache
	cache.mutex.Lock()
	defer cache.mutex.Unlock()
	stats := cache.computeStatsLocked()
	return stats.readyCount, stats.startingCount, stats.memory, cache.failureCount.Load()
}

// Close removes every container and closes the engine. Every Sandbox must have
// been released, and no other method call may be in progress.
func (r *Runner) Close() error {
	var runtimes []*profileRuntime
	for _, lazy := range r.runtimes {
		if lazy.runtime != nil {
			runtimes = append(runtimes, lazy.runtime)
			lazy.runtime.baseSource.pool.close()
		}
	}
	r.templateCache.close()
	r.remover.waitForRemovals()
	var errs []error
	for _, runtime := range runtimes {
		errs = append(errs, runtime.factory.Close())
	}
	return errors.Join(append(errs, r.engine.Close())...)
}
