package runner

import (
	"context"
	"fmt"
	"sync"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/internal/python"
)

// Sandbox is a verified container that belongs to one caller from Acquire until
// Release. It executes at most one job, and is never returned to the pool. It is
// safe for concurrent use.
type Sandbox struct {
	runner  *Runner
	runtime *profileRuntime
	// container is nil once a job has taken it.
	container *verifiedContainer
	// creationLimits are the limits with which container was created.
	creationLimits job.Limits

	// mutex is held for the duration of a job.
	mutex    sync.Mutex
	released bool
}

// Acquire returns a verified container of a profile, for a job with the given
// limits. A zero field of limits takes the profile's value. The error is a
// *job.InvalidError if the profile is unknown or does not allow limits. The
// caller must call Release.
func (r *Runner) Acquire(ctx context.Context, profileName string, limits job.Limits) (*Sandbox, error) {
	profile, err := r.config.Profiles.Get(profileName)
	if err != nil {
		return nil, err
	}
	if err := limits.Validate("limits"); err != nil {
		return nil, err
	}
	if err := limits.CheckMaximums("limits", profile.Limits); err != nil {
		return nil, err
	}
	return r.acquireSandbox(ctx, profile, limits.WithDefaults(profile.Limits), python.Requirements{})
}

func (r *Runner) acquireSandbox(
	ctx context.Context, profile *profiles.Profile, limits job.Limits, requirements python.Requirements,
) (*Sandbox, error) {
	runtime, err := r.getProfileRuntime(ctx, profile)
	if err != nil {
		return nil, err
	}
	creationLimits := computeCreationLimits(profile, limits)
	required := runtime.selectRequiredModules(requirements, limits)
	container, isPoolHit, err := runtime.acquireContainer(ctx, required, creationLimits, nil)
	if err != nil {
		return nil, err
	}
	if isPoolHit {
		r.poolHits.Add(1)
	} else {
		r.poolMisses.Add(1)
	}
	return &Sandbox{runner: r, runtime: runtime, container: container, creationLimits: creationLimits}, nil
}

// Execute runs a job in the sandbox. Its results and errors are those of
// Runner.Run, but it does not retry after ErrContainerLost.
//
// The job must have the profile, and the disk and inodes limits,
// that were passed to Acquire. Otherwise its status is job.InvalidArgs and the
// sandbox remains unused. After one job has been sent to the container, Execute
// returns ErrSandboxUsed; after Release, it returns ErrSandboxReleased.
//
// If a template has modules that a Python job imports, the job gets a container of that template instead.
func (s *Sandbox) Execute(ctx context.Context, validated job.Validated, onOutput job.OutputFunc) (job.Result, error) {
	jobID := validated.Job().ID
	plan, err := s.runner.config.Profiles.AdmitJob(validated)
	if err == nil {
		err = s.checkPlan(plan)
	}
	if err != nil {
		return job.NewNotRunResult(jobID, job.InvalidArgs, err.Error()), nil
	}
	e := newExecution(validated, plan, onOutput)
	e.hasGenericContainer = true
	return s.runExecution(ctx, e)
}

// checkPlan returns an error if plan needs a container with other immutable settings.
func (s *Sandbox) checkPlan(plan profiles.Plan) error {
	profile := s.runtime.profile
	if plan.Profile.Name != profile.Name {
		return fmt.Errorf("profile is %s, but the sandbox was acquired for %s", plan.Profile.Name, profile.Name)
	}
	if computeCreationLimits(profile, plan.Limits) != s.creationLimits {
		return fmt.Errorf("limits are disk=%v inodes=%d, but the sandbox has disk=%v inodes=%d",
			plan.Limits.Disk, plan.Limits.Inodes, s.creationLimits.Disk, s.creationLimits.Inodes)
	}
	return nil
}

func (s *Sandbox) runExecution(ctx context.Context, e *execution) (job.Result, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.released {
		return job.Result{}, ErrSandboxReleased
	}
	if s.container == nil {
		return job.Result{}, ErrSandboxUsed
	}
	container := s.container
	s.container = nil
	result, err := e.runJob(ctx, s.runner, s.runtime, container)
	if err != nil {
		if !container.source.isRetired() {
			container.source.pool.discardIdleContainers() // The same failure may have terminated them.
		}
		if ctx.Err() != nil {
			return job.NewNotRunResult(e.job.ID, job.Canceled, canceledMessage), nil
		}
		return job.Result{}, err
	}
	result.ID = e.job.ID
	result.Receipt = job.Receipt{
		Engine: s.runner.engine.Name(),
		Image:  s.runtime.factory.ImageID(),
		Policy: s.runtime.policyDigest,
		Input:  e.validated.Digest(),
	}
	return result, nil
}

// Release waits for a running Execute to return, which removes the containers that it
// used. It removes an unused container in the background. Later calls do nothing.
func (s *Sandbox) Release() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.released = true
	if s.container != nil {
		s.runner.remover.removeContainer(s.container)
		s.container = nil
	}
}
