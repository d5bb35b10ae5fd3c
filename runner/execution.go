package runner

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/internal/python"
	"github.com/glovebox/glovebox/runner/internal/testreport"
)

const (
	maxBuildOutputSize = job.MiB
	maxTestReportSize  = 32 * job.MiB
)

// execution is one attempt at a job: an optional build step, then the program, its tests or its cases.
type execution struct {
	validated    job.Validated
	job          job.Job
	plan         profiles.Plan
	onOutput     job.OutputFunc
	requirements python.Requirements
	// hasGenericContainer is true if the first container was acquired before the job was known.
	hasGenericContainer bool
	// isLastAttempt is true if every earlier attempt lost its container and no retry follows.
	isLastAttempt bool

	program *program
	// checker is nil unless the job has one and its program has been built.
	checker *program
	result  job.Result
	// hasStreamedOutput is true once onOutput has been called. A retry would then repeat output.
	hasStreamedOutput bool
}

func newExecution(validated job.Validated, plan profiles.Plan, onOutput job.OutputFunc) *execution {
	e := &execution{validated: validated, job: validated.Job(), plan: plan, onOutput: onOutput}
	e.requirements = python.FindRequirements(plan, e.job.Test)
	return e
}

// runJob takes ownership of container, and removes every container that it uses.
func (e *execution) runJob(
	ctx context.Context, r *Runner, runtime *profileRuntime, container *verifiedContainer,
) (job.Result, error) {
	e.program = e.newProgram(runtime, e.plan, e.requirements)
	e.program.container = container
	e.program.isTest = e.job.Test
	defer e.program.discardContainer()
	defer e.program.recordDemand()()
	required := e.program.selectRequiredModules()
	if e.hasGenericContainer && len(required) > 0 && len(runtime.selectSource(ctx, required).modules) > 0 {
		e.program.discardContainer()
	}
	isBuilt, err := e.runBuild(ctx)
	if isBuilt && e.plan.Checker != nil {
		isBuilt, err = e.buildChecker(ctx, r)
		if e.checker != nil {
			defer e.checker.discardContainer()
			defer e.checker.recordDemand()()
		}
	}
	switch {
	case !isBuilt:
	case len(e.job.Cases) > 0:
		err = e.runCases(ctx)
	default:
		err = e.runOnce(ctx)
	}
	return e.result, err
}

// runBuild runs the build step, if there is one. If the build fails, it sets the job's outcome.
func (e *execution) runBuild(ctx context.Context) (succeeded bool, err error) {
	if e.plan.Build == nil {
		return true, nil
	}
	outcome, err := e.program.runBuild(ctx)
	e.result.Build = new(outcome.Usage)
	e.result.BuildOutput = slices.Concat(outcome.Stdout, outcome.Stderr)
	if job.Size(len(e.result.BuildOutput)) > maxBuildOutputSize {
		e.result.BuildOutput = truncateBytes(e.result.BuildOutput, maxBuildOutputSize)
		e.result.Warnings = []string{fmt.Sprintf("build_output was truncated to %v", maxBuildOutputSize)}
	}
	if err != nil || outcome.Status == job.OK {
		return err == nil, err
	}
	e.setBuildFailure(outcome, job.CompileError, "the build failed: ")
	return false, nil
}

func (e *execution) setBuildFailure(outcome job.Outcome, status job.Status, messagePrefix string) {
	e.result.Outcome = outcome
	e.result.Usage = job.Usage{}
	if outcome.Status != job.Canceled {
		e.result.Status = status
		e.result.Message = messagePrefix + outcome.Message
	}
}

// getRemainingResultSize returns the room for streams and files, whatever the profile's limits allow.
func (e *execution) getRemainingResultSize() job.Size {
	size := job.MaxResultBytes - job.Size(len(e.result.BuildOutput))
	if e.job.Test {
		size -= maxTestReportSize
	}
	return size
}

func (e *execution) runOnce(ctx context.Context) (err error) {
	s := &step{
		stdin: e.job.Stdin, stdinOpen: e.job.StdinOpen, limits: e.plan.Limits, onOutput: e.onOutput,
		maxResultBytes: e.getRemainingResultSize(), collectTestReport: e.job.Test,
	}
	e.result.Outcome, err = e.program.runStep(ctx, s, e.job.Args)
	e.hasStreamedOutput = e.onOutput != nil && s.outputBytes > 0
	e.result.Files = s.outputFiles.files
	e.result.Warnings = append(e.result.Warnings, s.outputFiles.warnings...)
	if s.exit != nil && s.exit.StdinAccessed {
		e.result.StdinRead = new(min(max(s.exit.StdinBytes, 0), int64(len(s.stdin))))
	} else if s.exit == nil && s.guestLost { // The guest could not report it.
		e.result.StdinRead = new(int64(len(s.stdin)))
	}
	if e.job.Test {
		e.applyTestReport(s.testReport)
	}
	return err
}

// applyTestReport sets the job's tests. The report can turn job.OK into job.Failed, and never the reverse.
func (e *execution) applyTestReport(received fileReceiver) {
	report := testreport.Parse(received.files[path.Base(protocol.TestReportPath)])
	e.result.Tests = report.Tests
	failure := sanitizeMessage(report.DescribeFailure())
	if received.truncated {
		failure = fmt.Sprintf("the test report exceeded the limit of %v", maxTestReportSize)
	}
	if failure != "" && (e.result.Status == job.OK || e.result.Status == job.Failed) {
		if e.result.Status == job.Failed && !report.IsFinished {
			failure += "; " + e.result.Message
		}
		e.result.Status = job.Failed
		e.result.Message = failure
	}
}

// truncateBytes copies the part that it keeps, so that the rest can be freed.
func truncateBytes(data []byte, maxSize job.Size) []byte {
	if job.Size(len(data)) <= maxSize {
		return data
	}
	return bytes.Clone(data[:maxSize])
}
