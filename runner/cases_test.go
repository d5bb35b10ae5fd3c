package runner

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/cgroup"
)

func listCaseStatuses(result job.Result) []job.Status {
	var statuses []job.Status
	for _, caseResult := range result.Cases {
		statuses = append(statuses, caseResult.Status)
	}
	return statuses
}

func TestRunCases_ReportsEachOutcome(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		stdin := s.stdin
		s.writeStdout(stdin)
		if string(stdin) == "fail" {
			s.setExitCode(3)
		}
	}}
	result := engine.runJob(t, job.Job{Cases: []job.Case{
		{Stdin: job.Bytes("1 \n"), Expected: new(job.Bytes("1"))},
		{Name: "second", Stdin: job.Bytes("1\n2"), Expected: new(job.Bytes("1\n3"))},
		{Stdin: job.Bytes("fail"), Expected: new(job.Bytes("other"))},
		{Stdin: job.Bytes("unchecked")},
	}})
	testutil.AssertEqual(t, listCaseStatuses(result), []job.Status{job.OK, job.WrongAnswer, job.Failed, job.OK})
	testutil.AssertEqual(t, result.Status, job.Failed)
	testutil.AssertContains(t, result.Message, "2 of 4 cases passed", `cases[1] ("second")`, "line 2")
	testutil.AssertEqual(t, result.CaseSummary,
		&job.CaseSummary{Passed: 2, Total: 4, FirstFailure: new(1), FirstFailureName: "second"})
}

func TestRunCases_InheritsOnlyAbsentArgsAndStdin(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		s.writeStdout([]byte(strings.Join(s.start.Argv[2:], " ") + " " + string(s.stdin)))
	}}
	result := engine.runJob(t, job.Job{Args: []string{"job-arg"}, Stdin: job.Bytes("job-stdin"), Cases: []job.Case{
		{Expected: new(job.Bytes("job-arg job-stdin"))},
		{Args: []string{"case-arg"}, Stdin: job.Bytes("case-stdin"), Expected: new(job.Bytes("case-arg case-stdin"))},
		{Args: []string{}, Stdin: job.Bytes{}, Expected: new(job.Bytes(""))},
	}})
	testutil.AssertEqual(t, listCaseStatuses(result), []job.Status{job.OK, job.OK, job.OK})
	testutil.AssertEqual(t, result.Status, job.OK)
}

func TestRunCases_StopOnFailureSkipsLaterCases(t *testing.T) {
	var runCount atomic.Int32
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		runCount.Add(1)
		s.setExitCode(uint32(len(s.stdin)))
	}}
	result := engine.runJob(t, job.Job{StopOnFailure: true, Cases: []job.Case{{}, {Stdin: job.Bytes("x")}, {}}})
	testutil.AssertEqual(t, listCaseStatuses(result), []job.Status{job.OK, job.Failed, job.Skipped})
	testutil.AssertEqual(t, runCount.Load(), 2)
	testutil.RequireNoError(t, result.Validate())
}

// runFileCases runs one case for each name, which writes its stdin to that file.
func runFileCases(t *testing.T, limits job.Limits, names ...string) job.Result {
	t.Helper()
	engine := &fakeEngine{runStep: func(s *fakeStep) { s.outputFiles = job.Files{s.start.Argv[2]: s.stdin} }}
	j := job.Job{Limits: limits}
	for i, name := range names {
		j.Cases = append(j.Cases, job.Case{Args: []string{name}, Stdin: job.Bytes(strconv.Itoa(i))})
	}
	result := engine.runJob(t, j)
	testutil.AssertEqual(t, result.CaseSummary.Passed, len(names))
	return result
}

func TestRunCases_MergesFilesOfAllCases(t *testing.T) {
	result := runFileCases(t, job.Limits{}, "a", "dir/b", "a", "a/c", "dir")
	testutil.AssertEqual(t, result.Files, job.Files{"a": job.Bytes("2"), "dir/b": job.Bytes("1")})
	testutil.AssertContains(t, strings.Join(result.Warnings, "\n"), `"a/c" was not returned`, `"dir" was not returned`)
	testutil.AssertEqual(t, result.Status, job.OK)
}

func TestRunCases_MergedFilesAboveLimitAreOutputLimit(t *testing.T) {
	result := runFileCases(t, job.Limits{FileOutput: 2}, "a", "b", "a", "c")
	testutil.AssertEqual(t, result.Files, job.Files{"a": job.Bytes("2"), "b": job.Bytes("1")})
	testutil.AssertEqual(t, result.Status, job.OutputLimit)
}

func TestRunCases_TotalOutputAffectsNoVerdict(t *testing.T) {
	output := job.Bytes(strings.Repeat("x", int(15*job.MiB)))
	engine := &fakeEngine{runStep: func(s *fakeStep) { s.writeStdout(output) }}
	result := engine.runJob(t, job.Job{Cases: slices.Repeat([]job.Case{{Expected: &output}}, 10)})
	testutil.AssertEqual(t, result.Status, job.OK)
	testutil.AssertEqual(t, job.Size(len(result.Cases[9].Stdout)), reservedCaseOutput/2)
	testutil.AssertContains(t, strings.Join(result.Warnings, "\n"), "truncated")
}

func TestRunCases_TruncatesOutputOfCaseAboveLimit(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) { s.writeStdout(make([]byte, 4*reservedCaseOutput)) }}
	result := engine.runJob(t, job.Job{Cases: []job.Case{{Limits: job.Limits{Output: 2 * reservedCaseOutput}}, {}}})
	testutil.RequireEqual(t, listCaseStatuses(result), []job.Status{job.OutputLimit, job.OK})
	testutil.AssertEqual(t, job.Size(len(result.Cases[0].Stdout)), reservedCaseOutput)
	testutil.AssertEqual(t, job.Size(len(result.Cases[1].Stdout)), 4*reservedCaseOutput)
}

func TestRunCases_ContinuesAfterGuestIsOOMKilled(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		if s.container.index == 0 {
			s.container.recordOOMKill(true)
			s.crashGuest()
		}
	}}
	result := engine.runJob(t, job.Job{Cases: make([]job.Case, 2)})
	testutil.AssertEqual(t, listCaseStatuses(result), []job.Status{job.MemoryLimit, job.OK})
}

func TestRunCases_CaseThatCannotStartAffectsNoOther(t *testing.T) {
	engine := &fakeEngine{
		configureContainer: func(c *fakeContainer) { c.interceptLimits = func() error { return cgroup.ErrMemoryInUse } },
		runStep: func(s *fakeStep) {
			testutil.AssertEqual(t, s.container.receivedFiles, map[string]int64{"main.sh": 6})
			s.outputFiles = job.Files{"out": job.Bytes("content")}
		},
	}
	tooSmall := job.Case{Limits: job.Limits{Memory: 16 * job.MiB}}
	result := engine.runJob(t, job.Job{Cases: []job.Case{tooSmall, {}, tooSmall}})
	testutil.AssertEqual(t, listCaseStatuses(result), []job.Status{job.MemoryLimit, job.OK, job.MemoryLimit})
	testutil.AssertEqual(t, result.Files, job.Files{"out": job.Bytes("content")})
}

func TestRunCases_CancelSkipsRemainingCases(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		if s.container.index == 1 {
			cancel()
			s.waitForStop()
		}
	}}
	result, err := engine.newRunner(t, 0).Run(ctx, completeJob(job.Job{Cases: make([]job.Case, 3)}), nil)
	testutil.RequireNoError(t, err)
	testutil.RequireEqual(t, listCaseStatuses(result), []job.Status{job.OK, job.Canceled, job.Canceled})
	testutil.AssertEqual(t, result.Cases[2].ExitCode, job.NoExitCode)
	testutil.AssertEqual(t, result.Status, job.Canceled)
}
