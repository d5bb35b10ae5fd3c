package runner

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/cgroup"
	"github.com/glovebox/glovebox/runner/internal/python"
)

// program is a job's program or its checker: one build, then any number of runs that each start from
// the state after it. A run reuses the container of the previous one only if the guest has undone all
// that one's effects. Otherwise it gets a new container, with the inputs and the build's snapshot.
type program struct {
	runtime *profileRuntime
	plan    profiles.Plan
	isTest  bool
	// caseCount is 0 for a job without cases.
	caseCount int
	// isLastAttempt is true if every earlier attempt lost its container and no retry follows.
	isLastAttempt bool
	requirements  python.Requirements

	snapshot snapshot
	// container is nil until a step needs one, and state describes it.
	container *verifiedContainer
	state     containerState
}

// containerState is what a program has done in its current container.
type containerState struct {
	hasFiles, hasCheckpoint, hasBuilt bool
	// lastRun prepared the latest run. It is nil before the first.
	lastRun *frame.Prepare
}

func (e *execution) newProgram(runtime *profileRuntime, plan profiles.Plan, requirements python.Requirements) *program {
	return &program{
		runtime: runtime, plan: plan, caseCount: len(e.job.Cases), isLastAttempt: e.isLastAttempt,
		requirements: requirements,
	}
}

func (p *program) discardContainer() {
	if p.container != nil {
		p.runtime.remover.removeContainer(p.container)
	}
	p.container = nil
	p.state = containerState{}
}

// runBuild runs the build step under the profile's disk and inodes limits, whatever the job's are.
func (p *program) runBuild(ctx context.Context) (job.Outcome, error) {
	profile := p.plan.Profile
	s := &step{argv: p.plan.Build, limits: p.plan.BuildLimits}
	s.limits.Output = min(s.limits.Output, maxCasesOutput)
	if p.container != nil && p.container.creationLimits != profile.Limits {
		p.discardContainer()
	}
	if _, err := p.prepareStep(ctx, s, p.buildBuildRequest, profile.Limits); err != nil {
		return p.explainPreparationError(s, err)
	}
	outcome, err := p.runPreparedStep(ctx, s)
	p.state.hasBuilt = true
	needsOtherMounts := p.getCreationLimits() != profile.Limits
	if err != nil || outcome.Status != job.OK || p.caseCount <= 1 && !needsOtherMounts {
		return outcome, err
	}
	var isComplete bool
	err = p.container.runTransfer(ctx, func() (err error) {
		p.snapshot, isComplete, err = requestSnapshot(p.container.conn)
		return err
	})
	if err != nil {
		return p.explainPreparationError(s, err)
	}
	p.state.hasCheckpoint = p.reusesContainers()
	if !isComplete {
		outcome.Status = job.OutputLimit
		outcome.Message = fmt.Sprintf("its files exceeded the limit of %v", maxSnapshotSize)
	}
	if needsOtherMounts {
		p.discardContainer()
	}
	return outcome, nil
}

// reusesContainers is false under gVisor, which lacks the /proc files in which the guest looks for a run's effects.
func (p *program) reusesContainers() bool { return p.caseCount > 1 && !p.runtime.isGVisor }

func (p *program) getCreationLimits() job.Limits {
	return computeCreationLimits(p.plan.Profile, p.plan.Limits)
}

// runStep runs the program once, with args.
func (p *program) runStep(ctx context.Context, s *step, args []string) (job.Outcome, error) {
	return p.finishRun(ctx, s, p.prepareRun(ctx, s, args))
}

// prepareRun is the part of runStep that precedes the program's start.
func (p *program) prepareRun(ctx context.Context, s *step, args []string) error {
	s.argv = append(p.plan.ExpandRunCommand(s.limits), args...)
	if p.plan.InputSize > s.limits.Memory { // Writing the inputs would kill the guest.
		return cgroup.ErrMemoryInUse
	}
	if p.state.lastRun != nil && !p.resetContainer(ctx, p.buildRunRequest(s)) {
		p.discardContainer()
	}
	isReused := p.caseCount > 1 && p.state.hasFiles
	isComplete, err := p.prepareRunStep(ctx, s)
	if isReused && !isComplete && ctx.Err() == nil { // An earlier step may be the cause.
		p.discardContainer()
		isComplete, err = p.prepareRunStep(ctx, s)
	}
	// A preloaded module may be missing or too large, and the program may not need it.
	if !isComplete && len(p.requirements.Likely) > 0 && ctx.Err() == nil {
		p.requirements.Likely = nil
		p.requirements.Certain = nil
		p.discardContainer()
		_, err = p.prepareRunStep(ctx, s)
	}
	return err
}

// prepareRunStep is prepareStep for a run. It sets p.state.lastRun.
func (p *program) prepareRunStep(ctx context.Context, s *step) (isComplete bool, err error) {
	return p.prepareStep(ctx, s, func(s *step) frame.Prepare {
		p.state.lastRun = new(p.buildRunRequest(s))
		return *p.state.lastRun
	}, p.getCreationLimits())
}

// finishRun is the rest of runStep. preparationErr is the result of prepareRun.
func (p *program) finishRun(ctx context.Context, s *step, preparationErr error) (job.Outcome, error) {
	if preparationErr != nil {
		return p.explainPreparationError(s, preparationErr)
	}
	outcome, err := p.runPreparedStep(ctx, s)
	if outcome.Status == job.Failed && p.plan.Profile.ReportsOutOfMemory(outcome.Stderr) {
		outcome.Status = job.MemoryLimit
		outcome.Message = fmt.Sprintf("the program's runtime refused an allocation under its memory limit of %v",
			s.limits.Memory)
	}
	return outcome, err
}

// resetContainer undoes the previous run, and reports whether the container can serve request.
func (p *program) resetContainer(ctx context.Context, request frame.Prepare) (isReusable bool) {
	// A fork server that the guest started would not be the equal of the template's child in a new container.
	needsOtherServer := request.Fork && !request.Process.Equal(p.state.lastRun.Process)
	if !p.state.hasCheckpoint || needsOtherServer {
		return false
	}
	err := p.container.runTransfer(ctx, func() (err error) {
		p.container.conn.Write(frame.KindReset, nil)
		isReusable, err = receiveReply(p.container.conn, replyHandler{})
		return err
	})
	return isReusable && err == nil
}

// prepareStep acquires a container if there is none, and does all of a step's work but its command.
// isComplete is false on error, and if the step must run without the waiting process that its request names.
func (p *program) prepareStep(
	ctx context.Context, s *step, buildRequest func(*step) frame.Prepare, creationLimits job.Limits,
) (isComplete bool, err error) {
	if p.container == nil {
		p.container, _, err = p.runtime.acquireContainer(ctx, p.selectRequiredModules(), creationLimits, p.snapshot)
		if err != nil {
			return false, err
		}
	}
	request := buildRequest(s)
	limits := s.limits
	limits.Memory += s.computeStdinAllowance()
	if request.Fork {
		limits.Pids++
	}
	if err := p.container.applyLimits(ctx, limits, p.plan.Profile.Limits.Pids); err != nil {
		return false, err
	}
	err = p.container.runTransfer(ctx, func() (err error) {
		conn := p.container.conn
		if err := p.restoreFiles(conn); err != nil {
			return err
		}
		writeFiles(conn, s.tempFiles)
		conn.WriteMessage(frame.KindPrepare, &request)
		writeData(conn, s.stdin)
		isComplete, err = receiveReply(conn, replyHandler{})
		return err
	})
	if err == nil {
		s.initial, err = p.container.readCounters()
	}
	if err == nil && s.initial.OOMKills > 0 {
		err = errHostOOMKill // explainPreparationError checks the container's own limit first.
	}
	return isComplete && err == nil, err
}

// restoreFiles gives a new container the program's files, and records a checkpoint if it may be reset to them.
func (p *program) restoreFiles(conn *frame.Conn) (err error) {
	if p.state.hasFiles {
		return nil
	}
	p.state.hasFiles = true
	p.snapshot.writeWithInputs(conn, p.plan.Files)
	if p.reusesContainers() {
		conn.WriteMessage(frame.KindCheckpoint, &frame.Checkpoint{})
		p.state.hasCheckpoint, err = receiveReply(conn, replyHandler{})
	}
	return err
}

// explainPreparationError returns the outcome job.MemoryLimit if that limit caused err, and else an error.
func (p *program) explainPreparationError(s *step, err error) (job.Outcome, error) {
	defer p.discardContainer()
	var usage cgroup.Usage
	if p.container != nil {
		usage, _ = p.container.ReadUsage()
	}
	if usage.ExceededMemoryLimit || errors.Is(err, cgroup.ErrMemoryInUse) {
		return newNotRunOutcome(job.MemoryLimit, formatMemoryLimitMessage(s.limits)), nil
	}
	if _, isPermanent := errors.AsType[*SetupError](err); isPermanent || p.container == nil {
		return job.Outcome{}, err
	}
	return job.Outcome{}, fmt.Errorf("%w: %w", ErrContainerLost, err)
}

func (p *program) runPreparedStep(ctx context.Context, s *step) (job.Outcome, error) {
	profile := p.plan.Profile
	s.container = p.container
	// The cgroup's peak covers its whole life, so only a container's first step can use it, and no case does.
	s.useCgroupPeakMemory = !p.state.hasBuilt && (p.caseCount == 0 || p.state.lastRun == nil)
	// Unlike Linux, gVisor does not protect PID 1 from the job.
	s.attributeLossToJob = p.isLastAttempt && p.runtime.isGVisor
	switch {
	case profile.Python != nil:
		s.flushSignal = python.FlushSignal
	case profile.Flush && p.state.lastRun != nil:
		s.flushSignal = syscall.SIGXCPU
	}
	source := p.container.source
	if source.watchdog != nil {
		source.watchdog.runningStepCount.Add(1)
		defer source.watchdog.runningStepCount.Add(-1)
	}
	outcome, err := s.runCommand(ctx)
	// The exit status of a template's child does not arrive while the template is stopped or hung.
	if source.watchdog != nil && s.exit == nil && outcome.Status == job.Timeout {
		if probeErr := source.probeTemplate(ctx); probeErr != nil && source.watchdog.hasExited() {
			outcome = job.Outcome{}
			err = fmt.Errorf("%w: %w", ErrContainerLost, probeErr)
		}
	}
	if s.guestLost || s.final.OOMKills > 0 {
		p.discardContainer()
	}
	return outcome, err
}

func newNotRunOutcome(status job.Status, message string) job.Outcome {
	return job.NewNotRunResult("", status, message).Outcome
}
