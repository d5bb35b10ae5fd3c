package runner

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/cgroup"
	"github.com/glovebox/glovebox/runner/internal/runnertest"
	"github.com/glovebox/glovebox/runner/verify"
)

func assertPermanentError(t *testing.T, err error) {
	t.Helper()
	if _, isPermanent := errors.AsType[*SetupError](err); !isPermanent || errors.Is(err, ErrContainerLost) {
		t.Errorf("expected a *SetupError that is not ErrContainerLost, got %v", err)
	}
}

// assertNoJobDataSent checks that the engine created one container, which received no frame after Setup.
func assertNoJobDataSent(t *testing.T, engine *fakeEngine) {
	t.Helper()
	containers := engine.listContainers()
	testutil.RequireEqual(t, len(containers), 1)
	containers[0].Disconnect()
	containers[0].guestGoroutine.Wait()
	testutil.AssertEqual(t, containers[0].jobFrameCount.Load(), 0)
}

func TestRun_TransfersStreamsAndFiles(t *testing.T) {
	stdin := bytes.Repeat([]byte("x"), 2*frame.ChunkSize+1)
	outputFiles := job.Files{"out.txt": job.Bytes("content")}
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		testutil.AssertEqual(t, s.container.receivedFiles, map[string]int64{"main.sh": 6})
		testutil.AssertEqual(t, s.start.Argv, []string{"bash", "main.sh", "argument"})
		s.writeStdout(s.stdin)
		s.outputFiles = outputFiles
	}}
	validated := completeJob(job.Job{Args: []string{"argument"}, Stdin: stdin})
	var streamed []byte
	result, err := engine.newRunner(t, 0).Run(t.Context(), validated, func(_ job.Stream, chunk []byte) {
		streamed = append(streamed, chunk...)
	})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, result.ID, "job-1")
	testutil.AssertEqual(t, result.Status, job.OK)
	testutil.AssertEqual(t, string(result.Stdout), string(stdin))
	testutil.AssertEqual(t, string(streamed), string(stdin))
	testutil.AssertEqual(t, result.Files, outputFiles)
	testutil.AssertContains(t, result.Receipt.Policy, "sha256:")
	testutil.AssertEqual(t, result.Receipt, job.Receipt{
		Engine: "fake", Image: "sha256:image", Policy: result.Receipt.Policy, Input: validated.Digest(),
	})
}

func TestRun_InadmissibleJobCreatesNoContainer(t *testing.T) {
	engine := &fakeEngine{}
	result := engine.runJob(t, job.Job{Limits: job.Limits{Memory: 100 * job.GiB}})
	testutil.AssertEqual(t, result.Status, job.InvalidArgs)
	testutil.AssertEqual(t, len(engine.listContainers()), 0)
}

func TestRun_RetriesLostContainer(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		s.writeStdout([]byte("output"))
		if s.container.index < 2 {
			s.crashGuest()
		}
	}}
	result := engine.runJob(t, job.Job{})
	testutil.AssertEqual(t, result.Status, job.OK)
	testutil.AssertEqual(t, string(result.Stdout), "output")
	testutil.AssertEqual(t, len(engine.listContainers()), 3)
}

func TestRun_ReturnsErrorAfterThreeAttempts(t *testing.T) {
	engine := &fakeEngine{configureContainer: func(c *fakeContainer) { c.setupError = "mount failed" }}
	_, err := engine.newRunner(t, 0).Run(t.Context(), completeJob(job.Job{}), nil)
	testutil.RequireErrorIs(t, err, ErrContainerLost)
	testutil.AssertErrorContains(t, err, "mount failed")
	testutil.AssertEqual(t, len(engine.listContainers()), 3)
}

func TestRun_AttributesThirdLossToJobUnderGVisor(t *testing.T) {
	engine := &fakeEngine{runStep: (*fakeStep).crashGuest}
	result := engine.runJob(t, job.Job{})
	testutil.AssertEqual(t, result.Status, job.Failed)
	testutil.AssertContains(t, result.Message, "PID 1")
	testutil.AssertEqual(t, len(engine.listContainers()), 3)
}

func TestRun_DoesNotRetryAfterStreamingOutput(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		s.writeStdout([]byte("output"))
		s.crashGuest()
	}}
	_, err := engine.newRunner(t, 0).Run(t.Context(), completeJob(job.Job{}), func(job.Stream, []byte) {})
	testutil.RequireErrorIs(t, err, ErrContainerLost)
	testutil.AssertEqual(t, len(engine.listContainers()), 1)
}

func TestRun_OOMKilledGuestIsMemoryLimit(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		s.container.recordOOMKill(true)
		s.crashGuest()
	}}
	testutil.AssertEqual(t, engine.runJob(t, job.Job{}).Status, job.MemoryLimit)
	testutil.AssertEqual(t, len(engine.listContainers()), 1)
}

func TestRun_CancelStopsStep(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		cancel()
		s.waitForStop()
	}}
	result, err := engine.newRunner(t, 0).Run(ctx, completeJob(job.Job{}), nil)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, result.Status, job.Canceled)
	testutil.AssertEqual(t, result.Signal, "SIGKILL")
}

func TestRun_CancelDuringCreationIsResult(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	engine := &fakeEngine{configureContainer: func(c *fakeContainer) {
		c.setupError = "interrupted"
		cancel()
	}}
	result, err := engine.newRunner(t, 0).Run(ctx, completeJob(job.Job{}), nil)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, result.Status, job.Canceled)
}

func TestRun_ProtocolVersionMismatchIsPermanent(t *testing.T) {
	for name, configureContainer := range map[string]func(*fakeContainer){
		"newer guest": func(c *fakeContainer) { c.version = frame.Version + 1 },
		"unversioned guest": func(c *fakeContainer) {
			c.version = 0
			c.setupError = "malformed message"
		},
	} {
		t.Run(name, func(t *testing.T) {
			engine := &fakeEngine{configureContainer: configureContainer}
			_, err := engine.newRunner(t, 0).Run(t.Context(), completeJob(job.Job{}), nil)
			assertPermanentError(t, err)
			testutil.AssertErrorContains(t, err, "protocol version mismatch", "glovebox-guest from the same release")
			assertNoJobDataSent(t, engine)
		})
	}
}

func TestRun_UnconfinedContainerReceivesNoJobData(t *testing.T) {
	engine := &fakeEngine{configureContainer: func(c *fakeContainer) {
		c.status = strings.Replace(c.status, "Seccomp:\t2", "Seccomp:\t0", 1)
	}}
	_, err := engine.newRunner(t, 0).Run(t.Context(), completeJob(job.Job{}), nil)
	testutil.RequireErrorIs(t, err, verify.ErrNotConfined)
	assertNoJobDataSent(t, engine)
}

// The profile's runtime is named runsc, but the engine does not identify it as gVisor.
func TestRun_IgnoresGuestReportOnHostKernel(t *testing.T) {
	engine := &fakeEngine{usesHostKernel: true}
	_, err := engine.newRunner(t, 0).Run(t.Context(), completeJob(job.Job{}), nil)
	testutil.AssertErrorContains(t, err, "cgroup.procs")
	assertNoJobDataSent(t, engine)
}

func TestRun_UnenforcedLimitIsPermanent(t *testing.T) {
	for name, configureContainer := range map[string]func(*fakeContainer){
		"at creation": func(c *fakeContainer) {
			runnertest.WriteCgroupFiles(c.cgroupDir, buildResources(job.Limits{Memory: 100 * job.GiB}))
		},
		"at update": func(c *fakeContainer) { c.interceptLimits = func() error { return nil } },
	} {
		t.Run(name, func(t *testing.T) {
			engine := &fakeEngine{configureContainer: configureContainer}
			validated := completeJob(job.Job{Limits: job.Limits{Memory: 32 * job.MiB}})
			_, err := engine.newRunner(t, 0).Run(t.Context(), validated, nil)
			assertPermanentError(t, err)
			testutil.RequireErrorIs(t, err, verify.ErrLimitNotEnforced)
			assertNoJobDataSent(t, engine)
		})
	}
}

func TestRun_AppliesJobLimitsBeforeStart(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		testutil.AssertEqual(t, testutil.Must(s.container.group.ReadLimits()), cgroup.Limits{
			Memory: int64(32 * job.MiB), Pids: 10 + runnertest.GuestTaskCount, CPUQuota: 50_000, CPUPeriod: 100_000,
		})
	}}
	result := engine.runJob(t, job.Job{Limits: job.Limits{Memory: 32 * job.MiB, Pids: 10, CPUs: 0.5}})
	testutil.AssertEqual(t, result.Status, job.OK)
}

func TestRun_MemoryInUseIsMemoryLimit(t *testing.T) {
	engine := &fakeEngine{configureContainer: func(c *fakeContainer) {
		c.interceptLimits = func() error { return cgroup.ErrMemoryInUse }
	}}
	result := engine.runJob(t, job.Job{Limits: job.Limits{Memory: 32 * job.MiB}})
	testutil.AssertEqual(t, result.Status, job.MemoryLimit)
	assertNoJobDataSent(t, engine)
}

func TestRun_BuildPrecedesProgram(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		s.writeStdout([]byte(s.start.Argv[0]))
	}}
	result := engine.runJob(t, job.Job{Profile: "compiled"})
	testutil.AssertEqual(t, string(result.Stdout), "program")
	testutil.AssertEqual(t, string(result.BuildOutput), "compile")
	testutil.AssertEqual(t, len(engine.listContainers()), 1)
	if result.Build == nil {
		t.Error("expected the build's usage, got nil")
	}
}

func TestRun_FailedBuildSkipsProgram(t *testing.T) {
	engine := &fakeEngine{runStep: func(s *fakeStep) {
		testutil.AssertEqual(t, s.start.Argv, []string{"compile"})
		s.setExitCode(2)
	}}
	result := engine.runJob(t, job.Job{Profile: "compiled"})
	testutil.AssertEqual(t, result.Status, job.CompileError)
	testutil.AssertEqual(t, result.ExitCode, 2)
}

func TestNewMissingImageError_IsPermanentAndNamesFix(t *testing.T) {
	r := (&fakeEngine{}).newRunner(t, 0)
	err := NewMissingImageError(testutil.Must(r.config.Profiles.Get("bash")))
	testutil.RequireErrorIs(t, err, ErrMissingImage)
	assertPermanentError(t, err)
	testutil.AssertErrorContains(t, err, "glovebox/bash", "glovebox images build bash")
}
