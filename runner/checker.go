package runner

import (
	"bytes"
	"cmp"
	"context"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/internal/python"
)

// The files that a checker gets for each case, in the order of its arguments.
const (
	checkerInputPath    = protocol.TempDir + "/case/input"
	checkerActualPath   = protocol.TempDir + "/case/actual"
	checkerExpectedPath = protocol.TempDir + "/case/expected"
)

// The exit codes with which a checker rejects an answer.
const (
	exitWrongAnswer       = 1
	exitPresentationError = 2
)

// buildChecker sets e.checker and builds it in a container of its own. If that fails, it sets the job's outcome.
func (e *execution) buildChecker(ctx context.Context, r *Runner) (succeeded bool, err error) {
	plan := *e.plan.Checker
	runtime, err := r.getProfileRuntime(ctx, plan.Profile)
	if err != nil {
		return false, err
	}
	e.checker = e.newProgram(runtime, plan, python.FindRequirements(plan, false))
	if plan.Build == nil {
		return true, nil
	}
	outcome, err := e.checker.runBuild(ctx)
	if err != nil || outcome.Status == job.OK {
		return err == nil, err
	}
	e.setBuildFailure(outcome, job.CheckerError, "the checker's build failed: ")
	return false, nil
}

// applyChecker runs the checker on a case whose program exited with code 0, and updates its outcome.
func (r *caseRunner) applyChecker(
	ctx context.Context, stdin job.Bytes, expected *job.Bytes, outcome *job.Outcome,
) error {
	s := &step{limits: r.checker.plan.Limits, tempFiles: job.Files{
		checkerInputPath:    stdin,
		checkerActualPath:   outcome.Stdout,
		checkerExpectedPath: *cmp.Or(expected, new(job.Bytes)),
	}}
	verdict, err := r.checker.runStep(ctx, s, []string{checkerInputPath, checkerActualPath, checkerExpectedPath})
	r.wallMS += verdict.Usage.WallMS
	isRejection := verdict.ExitCode == exitWrongAnswer || verdict.ExitCode == exitPresentationError
	switch {
	case err != nil || verdict.Status == job.OK:
		return err
	case verdict.Status == job.Canceled:
		outcome.Status = job.Canceled
		outcome.Message = canceledMessage
		return nil
	case verdict.Status == job.Failed && isRejection:
		outcome.Status = job.WrongAnswer
		outcome.Message = "the checker rejected the output"
	default:
		outcome.Status = job.CheckerError
		outcome.Message = "the checker failed: " + verdict.Message
	}
	if comment := extractComment(verdict); comment != "" {
		outcome.Message += ": " + comment
	}
	return nil
}

// extractComment returns the end of a checker's output, where a verdict or an exception is.
func extractComment(verdict job.Outcome) string {
	output := bytes.TrimSpace(bytes.Join([][]byte{verdict.Stdout, verdict.Stderr}, []byte("\n")))
	return sanitizeMessage(string(output[max(len(output)-maxMessageRunes, 0):]))
}
