package workertest

import (
	"context"

	"github.com/glovebox/glovebox/job"
)

// RunnerFunc adapts a function to worker.Runner. Its CheckHealth always succeeds.
type RunnerFunc func(ctx context.Context, j job.Job, onOutput job.OutputFunc) (job.Result, error)

// Run implements worker.Runner.
func (f RunnerFunc) Run(ctx context.Context, validated job.Validated, onOutput job.OutputFunc) (job.Result, error) {
	return f(ctx, validated.Job(), onOutput)
}

// CheckHealth implements worker.Runner.
func (RunnerFunc) CheckHealth(context.Context) error { return nil }

// EchoJob returns a result whose Stdout is j.Stdin and whose Files are j.Files.
func EchoJob(_ context.Context, j job.Job, _ job.OutputFunc) (job.Result, error) {
	return job.Result{Status: job.OK, Stdout: j.Stdin, Files: j.Files}, nil
}

// BlockingRunner writes each job's stdin as live output, blocks until the test releases the job, and calls EchoJob.
type BlockingRunner struct {
	// Started receives the ID of each job that starts.
	Started chan string
	// Release unblocks one job for each value sent, and all jobs once it is closed.
	Release chan struct{}
}

// NewBlockingRunner returns a runner that has released no job.
func NewBlockingRunner() BlockingRunner {
	return BlockingRunner{Started: make(chan string, 1024), Release: make(chan struct{})}
}

// Run implements worker.Runner.
func (r BlockingRunner) Run(ctx context.Context, validated job.Validated, onOutput job.OutputFunc) (job.Result, error) {
	j := validated.Job()
	if onOutput != nil {
		onOutput(job.Stdout, j.Stdin)
	}
	r.Started <- j.ID
	select {
	case <-r.Release:
		return EchoJob(ctx, j, nil)
	case <-ctx.Done():
		return job.Result{Status: job.Canceled, Stdout: j.Stdin}, nil
	}
}

// CheckHealth implements worker.Runner.
func (BlockingRunner) CheckHealth(context.Context) error { return nil }
