package runner

import (
	"errors"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/internal/runnertest"
)

func acquireScriptSandbox(t *testing.T, r *Runner, limits job.Limits) *Sandbox {
	t.Helper()
	sandbox, err := r.Acquire(t.Context(), "script", limits)
	testutil.RequireNoError(t, err)
	t.Cleanup(sandbox.Release)
	return sandbox
}

func TestSandbox_RejectsSecondExecute(t *testing.T) {
	engine := &fakeEngine{}
	sandbox := acquireScriptSandbox(t, engine.newRunner(t, 0), job.Limits{})
	result, err := sandbox.Execute(t.Context(), completeJob(job.Job{}), nil)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, result.Status, job.OK)
	testutil.AssertEqual(t, result.Receipt.Engine, "fake")

	container := engine.listContainers()[0]
	expectedFrameCount := container.jobFrameCount.Load()
	_, err = sandbox.Execute(t.Context(), completeJob(job.Job{}), nil)
	testutil.RequireErrorIs(t, err, ErrSandboxUsed)
	testutil.AssertEqual(t, container.jobFrameCount.Load(), expectedFrameCount)
}

func TestSandbox_RejectsExecuteAfterRelease(t *testing.T) {
	engine := &fakeEngine{}
	sandbox := acquireScriptSandbox(t, engine.newRunner(t, 0), job.Limits{})
	sandbox.Release()
	_, err := sandbox.Execute(t.Context(), completeJob(job.Job{}), nil)
	testutil.RequireErrorIs(t, err, ErrSandboxReleased)
	assertNoJobDataSent(t, engine)
}

func TestSandbox_DoesNotRetryLostContainer(t *testing.T) {
	engine := &fakeEngine{runStep: (*fakeStep).crashGuest}
	sandbox := acquireScriptSandbox(t, engine.newRunner(t, 0), job.Limits{})
	_, err := sandbox.Execute(t.Context(), completeJob(job.Job{}), nil)
	testutil.RequireErrorIs(t, err, ErrContainerLost)
	_, err = sandbox.Execute(t.Context(), completeJob(job.Job{}), nil)
	testutil.RequireErrorIs(t, err, ErrSandboxUsed)
	testutil.AssertEqual(t, len(engine.listContainers()), 1)
}

func TestSandbox_LossDiscardsIdleContainers(t *testing.T) {
	engine := &fakeEngine{runStep: (*fakeStep).crashGuest}
	r := engine.newRunner(t, 0)
	sandbox := acquireScriptSandbox(t, r, job.Limits{})
	testutil.RequireNoError(t, r.PrepareProfile(t.Context(), "script"))
	_, err := sandbox.Execute(t.Context(), completeJob(job.Job{}), nil)
	testutil.RequireErrorIs(t, err, ErrContainerLost)
	r.remover.waitForRemovals()
	testutil.AssertEqual(t, engine.listContainers()[1].removeCount.Load(), 1)
}

func TestSandbox_RejectsIncompatibleJobAndRemainsUnused(t *testing.T) {
	sandbox := acquireScriptSandbox(t, (&fakeEngine{}).newRunner(t, 0), job.Limits{})
	for name, incompatibleJob := range map[string]job.Job{
		"other profile":   {Profile: "compiled"},
		"lower disk":      {Limits: job.Limits{Disk: job.MiB}},
		"lower inodes":    {Limits: job.Limits{Inodes: 100}},
		"above a maximum": {Limits: job.Limits{Memory: 100 * job.GiB}},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := sandbox.Execute(t.Context(), completeJob(incompatibleJob), nil)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, result.Status, job.InvalidArgs)
		})
	}
	result, err := sandbox.Execute(t.Context(), completeJob(job.Job{}), nil)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, result.Status, job.OK)
}

func TestAcquire_RejectsInvalidArguments(t *testing.T) {
	engine := &fakeEngine{}
	r := engine.newRunner(t, 0)
	for name, test := range map[string]struct {
		profileName string
		limits      job.Limits
	}{
		"unknown profile": {"unknown", job.Limits{}},
		"above a maximum": {"script", job.Limits{Disk: 100 * job.GiB}},
		"negative limit":  {"script", job.Limits{Inodes: -1}},
	} {
		_, err := r.Acquire(t.Context(), test.profileName, test.limits)
		if _, isInvalid := errors.AsType[*job.InvalidError](err); !isInvalid {
			t.Errorf("%s: expected a *job.InvalidError, got %v", name, err)
		}
	}
	testutil.AssertEqual(t, len(engine.listContainers()), 0)
}

func TestAcquire_NeverReusesReleasedContainer(t *testing.T) {
	r := (&fakeEngine{}).newRunner(t, 2)
	acquired := map[*verifiedContainer]bool{}
	for range 5 {
		sandbox := acquireScriptSandbox(t, r, job.Limits{})
		acquired[sandbox.container] = true
		sandbox.Release()
	}
	testutil.AssertEqual(t, len(acquired), 5)
}

func TestAcquire_UsesPoolUnlessMountsDiffer(t *testing.T) {
	engine := &fakeEngine{}
	r := engine.newRunner(t, 0)
	testutil.RequireNoError(t, r.PrepareProfile(t.Context(), "script"))

	custom := acquireScriptSandbox(t, r, job.Limits{Disk: job.MiB}).container.Container.(*fakeContainer)
	testutil.AssertEqual(t, custom.index, 1)
	testutil.AssertContains(t, runnertest.BuildMountInfo(custom.spec), "size=1048576,")
	pooled := acquireScriptSandbox(t, r, job.Limits{Memory: 32 * job.MiB}).container.Container.(*fakeContainer)
	testutil.AssertEqual(t, pooled.index, 0)
	hits, misses := r.PoolStats()
	testutil.AssertEqual(t, []uint64{hits, misses}, []uint64{1, 1})
}
