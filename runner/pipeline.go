package runner

import (
	"context"
	"sync"

	"github.com/glovebox/glovebox/job"
)

// A second container pays for itself only with this many runs, and must not double a large input.
const (
	minOverlappedRunCount  = 8
	maxOverlappedInputSize = 32 * job.MiB
)

// pipeline runs a program many times, one run at a time. If each run needs a waiting process,
// the runs alternate between two containers, so that one starts that process while the other
// runs the program. In the same container, the running program could reach it and would be charged for it.
type pipeline struct {
	// programs has one copy of the program for each container.
	programs []*program
	// runs are those that have not finished. The first len(programs) are being prepared.
	runs []*pipelinedRun

	preparationCtx    context.Context
	cancelPreparation context.CancelFunc
	goroutines        sync.WaitGroup
}

type pipelinedRun struct {
	step           *step
	args           []string
	program        *program
	preparationErr chan error
}

// startPipeline starts to prepare the first runs of a built program. The caller must call close.
func startPipeline(ctx context.Context, first *program, runs []*pipelinedRun) *pipeline {
	p := &pipeline{programs: []*program{first}, runs: runs}
	p.preparationCtx, p.cancelPreparation = context.WithCancel(ctx)
	plan := first.plan
	usesWaitingProcess := plan.Build == nil && (plan.Profile.Waiting != nil || plan.Profile.Python != nil)
	if usesWaitingProcess && len(runs) >= minOverlappedRunCount && plan.InputSize <= maxOverlappedInputSize {
		second := *first
		second.container = nil
		p.programs = append(p.programs, &second)
	}
	for i, program := range p.programs {
		p.startPreparation(runs[i], program)
	}
	return p
}

func (p *pipeline) startPreparation(run *pipelinedRun, program *program) {
	run.program = program
	run.preparationErr = make(chan error, 1)
	p.goroutines.Go(func() { run.preparationErr <- program.prepareRun(p.preparationCtx, run.step, run.args) })
}

// finishNextRun runs the program, and then starts to prepare its container for a later run.
func (p *pipeline) finishNextRun(ctx context.Context) (*step, job.Outcome, error) {
	run := p.runs[0]
	p.runs[0] = nil // Its output and files must not outlive the caller's use.
	p.runs = p.runs[1:]
	outcome, err := run.program.finishRun(ctx, run.step, <-run.preparationErr)
	if nextIndex := len(p.programs) - 1; err == nil && nextIndex < len(p.runs) {
		p.startPreparation(p.runs[nextIndex], run.program)
	}
	return run.step, outcome, err
}

func (p *pipeline) close() {
	p.cancelPreparation()
	p.goroutines.Wait()
	for _, program := range p.programs {
		program.discardContainer()
	}
}
