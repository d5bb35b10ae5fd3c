package job

import (
	"fmt"
	"slices"
)

// Status is the terminal state of a job.
type Status string

// The statuses of a job. WrongAnswer occurs only in a CaseResult, and Skipped also in a TestResult.
const (
	OK            Status = "ok"
	Failed        Status = "failed"
	CompileError  Status = "compile_error"
	Timeout       Status = "timeout"
	MemoryLimit   Status = "memory_limit"
	OutputLimit   Status = "output_limit"
	InvalidArgs   Status = "invalid_args"
	Canceled      Status = "canceled"
	InternalError Status = "internal_error"
	WrongAnswer   Status = "wrong_answer"
	Skipped       Status = "skipped"
	CheckerError  Status = "checker_error"
)

var jobStatuses = []Status{
	OK, Failed, CompileError, Timeout, MemoryLimit, OutputLimit, InvalidArgs, Canceled, InternalError, CheckerError,
}

// NoExitCode is the exit code of a program that did not run, or whose exit was not observed.
const NoExitCode = -1

// Result is the outcome of a job. Its streams and files are untrusted data.
type Result struct {
	ID string `json:"id"`
	Outcome
	// Files contains the regular files that the job created or modified under /work.
	Files Files        `json:"files"`
	Cases []CaseResult `json:"cases,omitempty"`
	// CaseSummary is nil unless Cases has an element.
	CaseSummary *CaseSummary `json:"case_summary,omitzero"`
	// Tests has the outcome of each test of a job with Job.Test, in the order run.
	Tests []TestResult `json:"tests,omitempty"`
	// StdinRead is the number of bytes of Job.Stdin that the program consumed. It is nil
	// if the program made no attempt to read stdin, or if the job has cases.
	StdinRead *int64 `json:"stdin_read,omitzero"`
	// BuildOutput holds the compiler's diagnostics, even if the build succeeded.
	BuildOutput Bytes `json:"build_output,omitempty"`
	// Build is the resource usage of the build step. Usage excludes it.
	Build *Usage `json:"build,omitempty"`
	// Warnings lists the files and the output that the result omits, each with the reason.
	Warnings []string `json:"warnings,omitempty"`
	Receipt  Receipt  `json:"receipt,omitzero"`
}

// Outcome is the status, output and resource usage of one run of a program.
type Outcome struct {
	Status Status `json:"status"`
	// ExitCode is 128 plus the signal number if a signal terminated the program.
	ExitCode int    `json:"exit_code"`
	Signal   string `json:"signal,omitempty"`
	// Message gives the cause of any status other than OK.
	Message string `json:"message,omitempty"`
	Stdout  Bytes  `json:"stdout"`
	Stderr  Bytes  `json:"stderr"`
	// RefusedSyscalls lists the syscalls that the seccomp filter denied, if the program failed.
	RefusedSyscalls []string `json:"refused_syscalls,omitempty"`
	Usage           Usage    `json:"usage"`
}

// CaseResult is the outcome of one Case.
type CaseResult struct {
	Name string `json:"name,omitempty"`
	Outcome
}

// CaseSummary counts a job's cases.
type CaseSummary struct {
	Passed int `json:"passed"`
	Total  int `json:"total"`
	// FirstFailure is the index of the first case that is not OK. It is nil if every case is.
	FirstFailure *int `json:"first_failure,omitzero"`
	// FirstFailureName is the name of that case.
	FirstFailureName string `json:"first_failure_name,omitempty"`
}

// TestResult is the outcome of one test, as its runner reported it.
type TestResult struct {
	Name string `json:"name"`
	// Status is OK, Failed or Skipped.
	Status  Status `json:"status"`
	Message string `json:"message,omitempty"`
}

// Usage is the resource usage of a run.
type Usage struct {
	WallMS      float64 `json:"wall_ms"`
	CPUMS       float64 `json:"cpu_ms"`
	MemoryBytes int64   `json:"memory_bytes"`
}

// Receipt identifies the engine, the image, the policy digest and the input digest of a run.
type Receipt struct {
	Engine string `json:"engine"`
	Image  string `json:"image"`
	Policy string `json:"policy"`
	Input  string `json:"input"`
}

// NewNotRunResult returns the result of a job that reached status without running.
func NewNotRunResult(id string, status Status, message string) Result {
	return Result{ID: id, Status: status, ExitCode: NoExitCode, Message: message}
}

// Validate checks the invariants of every result: known statuses, safe file paths
// and bounded sizes. The error is an *InvalidError. Package untrusted adds
// caller-specific checks.
func (r Result) Validate() error {
	if err := ValidateID(r.ID); err != nil {
		return err
	}
	if !slices.Contains(jobStatuses, r.Status) {
		return Invalidf("status", "unknown status %s", quoteTruncated(string(r.Status)))
	}
	if err := validateCaseCount(len(r.Cases)); err != nil {
		return err
	}
	for i, c := range r.Cases {
		if c.Status != WrongAnswer && c.Status != Skipped && !slices.Contains(jobStatuses, c.Status) {
			return Invalidf(formatCasePrefix(i)+"status", "unknown status %s", quoteTruncated(string(c.Status)))
		}
	}
	for i, test := range r.Tests {
		if test.Status != OK && test.Status != Failed && test.Status != Skipped {
			return Invalidf(fmt.Sprintf("tests[%d].status", i), "unknown status %s", quoteTruncated(string(test.Status)))
		}
	}
	if r.StdinRead != nil && *r.StdinRead < 0 {
		return Invalidf("stdin_read", "must not be negative, got %d", *r.StdinRead)
	}
	if err := r.validateCaseSummary(); err != nil {
		return err
	}
	if size := Size(r.OutputBytes()); size > MaxResultBytes {
		return Invalidf("result", "output size %v is above the limit of %v", size, MaxResultBytes)
	}
	return r.Files.Validate()
}

// validateCaseSummary checks that a caller can use FirstFailure as an index of Cases.
func (r Result) validateCaseSummary() error {
	if r.CaseSummary == nil || r.CaseSummary.FirstFailure == nil {
		return nil
	}
	if index := *r.CaseSummary.FirstFailure; index < 0 || index >= len(r.Cases) {
		return Invalidf("case_summary.first_failure", "index %d is out of range for %d cases", index, len(r.Cases))
	}
	return nil
}

// OutputBytes returns the total size of the result's streams, files, and test names and messages.
func (r Result) OutputBytes() int64 {
	total := r.Files.Size() + int64(len(r.Stdout)+len(r.Stderr)+len(r.BuildOutput))
	for _, c := range r.Cases {
		total += int64(len(c.Stdout) + len(c.Stderr))
	}
	for _, test := range r.Tests {
		total += int64(len(test.Name) + len(test.Message))
	}
	return total
}
