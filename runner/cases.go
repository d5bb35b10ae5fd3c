package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/internal/compare"
)

const (
	// maxCasesOutput bounds the stdout and stderr that a result keeps of all its cases.
	maxCasesOutput = 128 * job.MiB
	// reservedCaseOutput is the part of maxCasesOutput that is reserved for each case.
	reservedCaseOutput = 64 * job.KiB
	// casesTimeoutFactor, multiplied by the profile's timeout, bounds the total wall time of a job's cases.
	casesTimeoutFactor = 10
)

// caseRunner holds the budgets and the files that a job's cases share.
type caseRunner struct {
	*execution
	pipeline        *pipeline
	files           *fileMerger
	remainingOutput job.Size
	// wallMS is the total wall time of the cases and of the checker's runs.
	wallMS float64
}

func (e *execution) runCases(ctx context.Context) error {
	r := &caseRunner{
		execution:       e,
		files:           newFileMerger(min(e.plan.Limits.FileOutput, e.getRemainingResultSize()-maxCasesOutput)),
		remainingOutput: maxCasesOutput,
	}
	r.pipeline = startPipeline(ctx, e.program, r.buildRuns())
	defer r.pipeline.close()
	totalTimeout := casesTimeoutFactor * time.Duration(e.plan.Profile.Limits.Timeout)
	summary := &job.CaseSummary{Total: len(e.job.Cases)}
	for i, testCase := range e.job.Cases {
		var outcome job.Outcome
		switch {
		case e.job.StopOnFailure && summary.FirstFailure != nil:
			outcome = newNotRunOutcome(job.Skipped, fmt.Sprintf("cases[%d] did not pass", *summary.FirstFailure))
		case ctx.Err() != nil:
			outcome = newNotRunOutcome(job.Canceled, canceledMessage)
		case r.wallMS > convertToMilliseconds(totalTimeout):
			outcome = newNotRunOutcome(job.Canceled,
				fmt.Sprintf("earlier cases exceeded the total timeout of %v", totalTimeout))
		default:
			var err error
			if outcome, err = r.runCase(ctx, i); err != nil && ctx.Err() == nil {
				return err
			} else if err != nil {
				outcome = newNotRunOutcome(job.Canceled, canceledMessage)
			}
			r.truncateOutput(&outcome, i)
		}
		if outcome.Status == job.OK {
			summary.Passed++
		} else if summary.FirstFailure == nil {
			summary.FirstFailure = new(i)
			summary.FirstFailureName = testCase.Name
		}
		e.result.Cases = append(e.result.Cases, job.CaseResult{Name: testCase.Name, Outcome: outcome})
	}
	e.result.CaseSummary = summary
	e.result.Files = r.files.files
	e.result.Warnings = append(e.result.Warnings, r.files.warnings...)
	e.result.Outcome = r.summarizeCases(ctx.Err() != nil)
	return nil
}

// buildRuns returns one run for each case, with the job's values for the fields that the case omits.
func (r *caseRunner) buildRuns() (runs []*pipelinedRun) {
	for _, testCase := range r.job.Cases {
		if testCase.Args == nil {
			testCase.Args = r.job.Args
		}
		if testCase.Stdin == nil {
			testCase.Stdin = r.job.Stdin
		}
		limits := testCase.Limits.WithDefaults(r.plan.Limits)
		s := &step{stdin: testCase.Stdin, limits: limits, maxResultBytes: job.MaxResultBytes}
		runs = append(runs, &pipelinedRun{step: s, args: testCase.Args})
	}
	return runs
}

func (r *caseRunner) runCase(ctx context.Context, index int) (job.Outcome, error) {
	testCase := r.job.Cases[index]
	s, outcome, err := r.pipeline.finishNextRun(ctx)
	r.wallMS += outcome.Usage.WallMS
	r.files.mergeFiles(s.outputFiles)
	switch {
	case err != nil || outcome.Status != job.OK:
	case r.checker != nil:
		err = r.applyChecker(ctx, s.stdin, testCase.Expected, &outcome)
	case testCase.Expected != nil:
		if difference := compare.Output(outcome.Stdout, *testCase.Expected, r.job.Tolerance); difference != "" {
			outcome.Status = job.WrongAnswer
			outcome.Message = "stdout differs from the expected output " + difference
		}
	}
	return outcome, err
}

// truncateOutput keeps the streams of a judged case within maxCasesOutput, which therefore affects no verdict.
func (r *caseRunner) truncateOutput(outcome *job.Outcome, index int) {
	maxSize := r.remainingOutput - reservedCaseOutput*job.Size(len(r.job.Cases)-index-1)
	if outcome.Status == job.OutputLimit {
		outcome.Stdout = truncateBytes(outcome.Stdout, reservedCaseOutput)
		outcome.Stderr = truncateBytes(outcome.Stderr, reservedCaseOutput)
	}
	if job.Size(len(outcome.Stdout)+len(outcome.Stderr)) > maxSize {
		outcome.Stdout = truncateBytes(outcome.Stdout, reservedCaseOutput/2)
		outcome.Stderr = truncateBytes(outcome.Stderr, reservedCaseOutput/2)
		r.files.addWarning(fmt.Sprintf("the streams of some cases were truncated to %v each after they were judged: "+
			"a result holds %v for all cases", reservedCaseOutput/2, maxCasesOutput))
	}
	r.remainingOutput -= job.Size(len(outcome.Stdout) + len(outcome.Stderr))
}

// summarizeCases returns the job's outcome, whose status is job.OK only if every case's is.
func (r *caseRunner) summarizeCases(isCanceled bool) job.Outcome {
	outcome := job.Outcome{Status: job.OK}
	summary := r.result.CaseSummary
	checkerFailure := ""
	for i, caseResult := range r.result.Cases {
		outcome.Usage.WallMS += caseResult.Usage.WallMS
		outcome.Usage.CPUMS += caseResult.Usage.CPUMS
		outcome.Usage.MemoryBytes = max(outcome.Usage.MemoryBytes, caseResult.Usage.MemoryBytes)
		if caseResult.Status == job.CheckerError && checkerFailure == "" {
			checkerFailure = r.describeCase(i)
		}
	}
	switch {
	case summary.FirstFailure == nil && r.files.truncated:
		outcome.Status = job.OutputLimit
		outcome.Message = formatFileLimitMessage(r.files.maxTotalSize)
	case summary.FirstFailure == nil:
	case isCanceled:
		outcome.Status = job.Canceled
		outcome.ExitCode = job.NoExitCode
		outcome.Message = canceledMessage
	case checkerFailure != "":
		outcome.Status = job.CheckerError
		outcome.ExitCode = 1
		outcome.Message = "no verdict for " + checkerFailure
	default:
		outcome.Status = job.Failed
		outcome.ExitCode = 1
		outcome.Message = fmt.Sprintf("%d of %d cases passed; the first that did not is %s",
			summary.Passed, summary.Total, r.describeCase(*summary.FirstFailure))
	}
	return outcome
}

func (r *caseRunner) describeCase(index int) string {
	caseResult := r.result.Cases[index]
	if caseResult.Name == "" {
		return fmt.Sprintf("cases[%d]: %s", index, caseResult.Message)
	}
	return fmt.Sprintf("cases[%d] (%q): %s", index, caseResult.Name, caseResult.Message)
}
