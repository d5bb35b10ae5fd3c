package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/internal/python"
)

// readyTimeout bounds a container's creation. It allows a slow host to import large libraries with a cold page cache.
const readyTimeout = 5 * time.Minute

// containerSource creates, verifies and pools the containers of one profile that have the same waiting process.
type containerSource struct {
	runtime *profileRuntime
	factory Factory
	setup   frame.Setup
	// modules are those that the waiting process has imported in addition to the profile's preload.
	modules python.Modules
	pool    *pool
	// watchdog is nil unless factory is a TemplateFactory.
	watchdog *templateWatchdog

	// ctx is done once the source provides no more containers. Those in use are not affected.
	ctx    context.Context
	retire context.CancelCauseFunc
}

// newSource returns a source that is retired when ctx is done. The caller must close its pool.
func (r *profileRuntime) newSource(ctx context.Context, factory Factory, waitingCommand []string) *containerSource {
	s := &containerSource{runtime: r, factory: factory, setup: r.setup}
	s.setup.Process.WaitingCommand = waitingCommand
	s.ctx, s.retire = context.WithCancelCause(ctx)
	s.pool = newPool(s.ctx, r.maxIdle,
		func(ctx context.Context) (*verifiedContainer, error) {
			return s.createContainer(ctx, r.spec, r.profile.Limits)
		},
		func(container *verifiedContainer) { r.remover.removeContainer(container) },
	)
	return s
}

// acquireContainer uses the pool if creationLimits are the profile's. Otherwise it creates
// a container, whose mounts have room for buildFiles in addition to those limits.
func (s *containerSource) acquireContainer(
	ctx context.Context, creationLimits job.Limits, buildFiles snapshot,
) (container *verifiedContainer, isPoolHit bool, err error) {
	profile := s.runtime.profile
	if creationLimits == profile.Limits {
		return s.pool.acquireContainer(ctx)
	}
	spec, err := Spec(profile, creationLimits)
	if err != nil {
		return nil, false, err
	}
	for i, mount := range spec.Mounts {
		if _, isWritable := tmpfsModes[mount.Destination]; isWritable {
			spec.Mounts[i] = buildTmpfsMount(mount.Destination, buildFiles.addUsage(mount.Destination, creationLimits))
		}
	}
	container, err = s.createContainer(ctx, spec, creationLimits)
	return container, false, err
}

func (s *containerSource) createContainer(
	ctx context.Context, spec *specs.Spec, limits job.Limits,
) (_ *verifiedContainer, err error) {
	if s.watchdog != nil {
		s.watchdog.startRequest()
		defer func() { s.watchdog.finishRequest(err) }()
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	profileName := s.runtime.profile.Name
	unverified, err := s.factory.CreateContainer(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("create container for profile %s: %w", profileName, err)
	}
	container := &verifiedContainer{
		Container: unverified, conn: frame.NewConn(unverified), creationLimits: limits, limits: limits, source: s,
	}
	if err := container.initializeAndVerify(ctx, spec, s.setup); err != nil {
		s.runtime.remover.removeContainer(container)
		return nil, fmt.Errorf("initialize container for profile %s: %w", profileName, err)
	}
	return container, nil
}

// probeTemplate has the template fork into one more container. If it is stopped or
// hung, the call blocks until the watchdog has killed it, and returns an error.
func (s *containerSource) probeTemplate(ctx context.Context) error {
	container, err := s.createContainer(ctx, s.runtime.spec, s.runtime.profile.Limits)
	if err == nil {
		s.runtime.remover.removeContainer(container)
	}
	return err
}

// isRetired is true if the source provides no more containers.
func (s *containerSource) isRetired() bool {
	return s.ctx.Err() != nil || s.watchdog != nil && s.watchdog.hasExited()
}
