package runner

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestRun_KillByHostOOMKillerIsRetried(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		if s.container.index == 0 {
			s.container.recordOOMKill(false)
			s.exit.Status = 9
		}
	}}
	testutil.AssertEqual(t, engine.runJob(t, job.Job{}).Status, job.OK)
	testutil.AssertEqual(t, len(engine.listContainers()), 2)
}

func TestRun_CPUTimeExcludesTransfers(t *testing.T) {
	engine := &fakeEngine{
		configureContainer: func(c *fakeContainer) { c.stagingCPU = time.Minute },
		runStep:            func(s *fakeStep) { s.container.addCPUTime(3 * time.Millisecond) },
	}
	result := engine.runJob(t, job.Job{Limits: job.Limits{CPUTime: job.Duration(time.Second)}})
	testutil.AssertEqual(t, result.Status, job.OK)
	testutil.AssertEqual(t, result.Usage.CPUMS, 3)
}

func TestComputeCPUTime_BoundsTimeOfGuest(t *testing.T) {
	s := &step{limits: smallLimits}
	for guestCPU, expected := range map[time.Duration]time.Duration{
		time.Second / 2: 9500 * time.Millisecond,
		9 * time.Second: 9 * time.Second,
	} {
		testutil.AssertEqual(t, s.computeCPUTime(counters{CPU: 10 * time.Second, guestCPU: guestCPU}), expected)
	}
}

func TestRun_StdinDoesNotCountAgainstMemory(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		testutil.AssertEqual(t, job.Size(testutil.Must(s.container.group.ReadLimits()).Memory), 35*job.MiB)
	}}
	result := engine.runJob(t, job.Job{Stdin: make([]byte, 3*job.MiB), Limits: job.Limits{Memory: 32 * job.MiB}})
	testutil.AssertEqual(t, result.Status, job.OK)
}

func TestRun_OutputAboveResultSizeIsOutputLimit(t *testing.T) {
	chunk := make([]byte, job.MiB)
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		for range job.MaxResultBytes/job.MiB + 1 {
			s.writeStdout(chunk)
		}
	}}
	result := engine.runJob(t, job.Job{Profile: "verbose"})
	testutil.AssertEqual(t, result.Status, job.OutputLimit)
	testutil.RequireNoError(t, result.Validate())
}

func TestRun_DiskLimitAppliesOnlyAfterBuild(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		tempOptions := s.container.spec.Mounts[4].Options
		if s.start.Argv[0] == "compile" {
			testutil.AssertEqual(t, slices.Contains(tempOptions, fmt.Sprintf("size=%d", 512*job.MiB)), true)
			s.outputFiles = job.Files{"/tmp/program": make([]byte, 2*job.MiB)}
			return
		}
		testutil.AssertEqual(t, slices.Contains(tempOptions, fmt.Sprintf("size=%d", 3*job.MiB)), true)
		testutil.AssertEqual(t, s.container.receivedFiles, map[string]int64{"main.sh": 6, "/tmp/program": 2 << 20})
	}}
	result := engine.runJob(t, job.Job{Profile: "compiled", Limits: job.Limits{Disk: job.MiB}})
	testutil.AssertEqual(t, result.Status, job.OK)
	testutil.AssertEqual(t, len(engine.listContainers()), 2)
}

func TestRun_TestJobNeedsExitCodeAndReport(t *testing.T) {
	const passingReport = `{"name":"a","status":"ok"}` + "\n" + `{"finished":true}`
	for name, test := range map[string]struct {
		report   string
		exitCode uint32
		expected job.Status
	}{
		"both":         {passingReport, 0, job.OK},
		"no report":    {"", 0, job.Failed},
		"nonzero exit": {passingReport, 1, job.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			engine := &fakeEngine{runStep: func(s *fakeStep) {
				s.testReport = test.report
				s.setExitCode(test.exitCode)
			}}
			testutil.AssertEqual(t, engine.runJob(t, job.Job{Profile: "tested", Test: true}).Status, test.expected)
		})
	}
}

func newCheckedJob(checkerProfile string, cases ...job.Case) job.Job {
	return job.Job{
		Cases:   cases,
		Checker: &job.Checker{Profile: checkerProfile, Files: job.Files{"check.sh": job.Bytes("check")}},
	}
}

// The length of each case's stdin is the checker's exit code.
func TestChecker_ExitCodeDecidesStatus(t *testing.T) {
	buildCount := 0
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		files := s.container.receivedFiles
		_, isChecker := files["check.sh"]
		_, hasProgram := files["main.sh"]
		_, hasExpected := files[checkerExpectedPath]
		switch {
		case isChecker == hasProgram || hasProgram && hasExpected:
			t.Errorf("expected the files of either the program or the checker, got %v", files)
		case s.start.Argv[0] == "compile":
			buildCount++
		case isChecker:
			s.writeStdout([]byte("code\x1b " + strconv.Itoa(int(files[checkerInputPath]))))
			s.setExitCode(uint32(files[checkerInputPath]))
		}
	}}
	j := newCheckedJob("compiled")
	for exitCode := range 4 {
		j.Cases = append(j.Cases, job.Case{Stdin: make([]byte, exitCode), Expected: new(job.Bytes("ignored"))})
	}
	result := engine.runJob(t, j)
	testutil.RequireEqual(t, listCaseStatuses(result),
		[]job.Status{job.OK, job.WrongAnswer, job.WrongAnswer, job.CheckerError})
	testutil.AssertEqual(t, result.Cases[1].Message, "the checker rejected the output: code 1")
	testutil.AssertEqual(t, result.Status, job.CheckerError)
	testutil.AssertEqual(t, buildCount, 1)
}

func TestChecker_FailedBuildIsCheckerError(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		testutil.AssertEqual(t, s.start.Argv, []string{"compile"})
		s.setExitCode(1)
	}}
	result := engine.runJob(t, newCheckedJob("compiled", job.Case{}))
	testutil.AssertEqual(t, result.Status, job.CheckerError)
	testutil.AssertContains(t, result.Message, "checker's build")
}
