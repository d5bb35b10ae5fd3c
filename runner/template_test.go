package runner

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/internal/python"
)

const ampleMemory = 64 * job.GiB

func TestTemplate_JobGetsBestReadyTemplate(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(_ *testing.T, f *templateFixture) {
		f.assertServedBy("a", "")
		f.assertServedBy("a", "") // Its template is starting.
		f.warmUp("a", "tiny", "b c", "a b c d e")
		f.assertServedBy("", "")
		f.assertServedBy("x", "")
		f.assertServedBy("a", "a")
		f.assertServedBy("a x", "a")
		f.assertServedBy("a tiny", "a")
		f.assertServedBy("b", "b,c")
		f.assertServedBy("a b c", "a,b,c,d,e")
	})
}

func TestTemplate_StartsAfterFirstJobOrWithSecond(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		finishJob := f.templates.recordDemand(python.Modules{"a"})
		testutil.AssertEqual(t, f.listRunning(), nil)
		finishJob()
		testutil.AssertEqual(t, f.listRunning(), []string{"a"})

		time.Sleep(2 * fakeImportTime)
		f.templates.recordDemand(python.Modules{"b"})
		f.templates.recordDemand(python.Modules{"b"})
		testutil.AssertEqual(t, f.listRunning(), []string{"a", "b"})
	})
}

func TestTemplate_ConcurrentStartsAreBounded(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		slotCount := 0
		for f.cache.startSlots.TryAcquire(1) {
			slotCount++
		}
		f.cache.startSlots.Release(1)
		defer f.cache.startSlots.Release(int64(slotCount - 1))
		f.runJob("a")
		f.runJob("b")
		testutil.AssertEqual(t, len(f.listRunning()), 1)
		time.Sleep(2 * fakeImportTime)
		testutil.AssertEqual(t, len(f.listRunning()), 2)
	})
}

func TestTemplate_TrivialVariationsShareOne(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		f.warmUp("a", "a tiny1", "a tiny2", "a tiny1 tiny2", "a", "a b")
		testutil.AssertEqual(t, f.listRunning(), []string{"a,tiny1,tiny2", "a,b,tiny1,tiny2"})
		testutil.AssertEqual(t, len(f.listStarted()), 5)
	})
}

func TestTemplate_SupersetServesUntilSetIsFrequent(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		f.warmUp("a b c", "a b")
		testutil.AssertEqual(t, f.listRunning(), []string{"a,b,c"})
		for range frequentDemandCount {
			f.warmUp("a b")
		}
		f.assertServedBy("a b", "a,b")
	})
}

func TestTemplate_LeastRecentlyUsedIsEvictedForMemory(t *testing.T) {
	runTemplateTest(t, 300*job.MiB, func(t *testing.T, f *templateFixture) {
		f.warmUp("a", "b", "a", "c d e f")
		testutil.AssertEqual(t, f.listRunning(), []string{"a", "c,d,e,f"})

		f.warmUp("g") // Both templates are in use.
		testutil.AssertEqual(t, f.listRunning(), []string{"a", "c,d,e,f"})
		time.Sleep(demandWindow)
		f.warmUp("g")
		testutil.AssertEqual(t, f.listRunning(), []string{"c,d,e,f", "g"})
	})
}

func TestTemplate_RandomImportsCauseNoChurn(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		const duration = 3 * time.Minute
		random := rand.New(rand.NewPCG(1, 2))
		f.warmUp("regular")
		regular := f.runJob("regular")
		for startTime := time.Now(); time.Since(startTime) < duration; time.Sleep(100 * time.Millisecond) {
			f.runJob(fmt.Sprintf("a%d b%d c%d", random.IntN(5), random.IntN(5), random.IntN(5)))
			testutil.RequireEqual(t, f.runJob("regular") == regular, true)
		}
		testutil.AssertEqual(t, len(f.listRunning()), maxTemplateCount)
		testutil.AssertEqual(t, len(f.listStarted()), 1+maxTemplateCount)

		for range 4 * maxStartBurst { // A frequent set still gets a template.
			f.runJob("frequent")
		}
		time.Sleep(2 * fakeImportTime)
		f.assertServedBy("frequent", "frequent")
	})
}

func TestTemplate_FailedStartIsLoggedOnceAndNotRepeated(t *testing.T) {
	for moduleNames, expectedCause := range map[string]string{
		"missing": "No module named", "threaded": "started threads", "a b c d e f": "all templates together may use",
	} {
		runTemplateTest(t, minTemplateMemory, func(t *testing.T, f *templateFixture) {
			for range 10 {
				f.assertServedBy(moduleNames, "")
				time.Sleep(3 * fakeImportTime)
				f.assertServedBy(moduleNames+" other", "")
			}
			testutil.AssertEqual(t, len(f.listStarted()), 1+maxStartAttempts)
			testutil.AssertEqual(t, strings.Count(f.readLog(), expectedCause), 1)
		})
	}
}

func TestTemplate_RotationMakesNoJobWait(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		f.warmUp("a")
		containerInUse := f.acquire("a")
		first := getFakeTemplate(containerInUse)
		for range rotationInterval / time.Second {
			f.assertServedBy("a", "a")
			time.Sleep(time.Second)
		}
		testutil.AssertEqual(t, f.runJob("a") == first, false)
		testutil.AssertEqual(t, first.containerCount.Load(), 1) // Its idle containers are gone.
		testutil.AssertEqual(t, first.isClosed.Load() || first.isKilled.Load(), false)

		removeFakeContainer(containerInUse)
		time.Sleep(time.Second)
		testutil.AssertEqual(t, first.isClosed.Load(), true)
	})
}

func TestTemplate_SlowSuccessorDoesNotExtendLifetime(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		time.Sleep(rotationInterval - rotationLeadTime)
		started := f.listStarted()
		started[1].setState(TemplateRunnable)
		time.Sleep(rotationLeadTime)
		testutil.AssertEqual(t, started[0].isClosed.Load(), true)
		f.assertServedBy("", "base")
	})
}

func TestTemplate_UnusedIsDroppedUnlessLean(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		f.warmUp("a", "a")
		time.Sleep(2 * rotationInterval)
		testutil.AssertEqual(t, f.listRunning(), nil)
		f.assertServedBy("", "")
	})
}

func TestTemplateWatchdog_ReplacesStoppedOrHungTemplate(t *testing.T) {
	startRequest := func(f *templateFixture, _ *containerSource) { f.runJob("a") }
	startStep := func(_ *templateFixture, source *containerSource) { source.watchdog.runningStepCount.Add(1) }
	doNothing := func(*templateFixture, *containerSource) {}
	for name, test := range map[string]struct {
		state       TemplateState
		useTemplate func(*templateFixture, *containerSource)
		timeout     time.Duration
	}{
		"exited":                 {TemplateExited, doNothing, 0},
		"stopped while idle":     {TemplateStopped, doNothing, stoppedTimeout},
		"asleep with a request":  {TemplateSleeping, startRequest, forkStallTimeout},
		"asleep with a child":    {TemplateSleeping, startStep, probeInterval + forkStallTimeout},
		"looping with a request": {TemplateRunnable, startRequest, forkStallTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
				f.warmUp("a")
				source := f.selectSource(t.Context(), python.Modules{"a"})
				failing := source.factory.(*fakeTemplate)
				failing.setState(test.state)
				if startTime := time.Now(); test.state == TemplateRunnable {
					failing.status.Store(new(func() TemplateStatus { return TemplateStatus{test.state, time.Since(startTime)} }))
				}
				test.useTemplate(f, source)
				time.Sleep(test.timeout + 2*templateCheckInterval)
				testutil.AssertEqual(t, failing.isKilled.Load(), true)
				time.Sleep(fakeImportTime + time.Second)
				f.assertServedBy("a", "a")
				testutil.AssertContains(t, f.readLog(), "template failed; replacing it")
			})
		})
	}
}

func TestTemplateWatchdog_ReplacesTemplateThatStallsInImport(t *testing.T) {
	for _, state := range []TemplateState{TemplateStopped, TemplateSleeping} {
		runTemplateTest(t, ampleMemory, func(_ *testing.T, f *templateFixture) {
			f.runJob("a")
			f.listStarted()[1].setState(state)
			f.assertServedBy("a", "")
			time.Sleep(importStallTimeout + 2*fakeImportTime)
			f.assertServedBy("a", "a")
		})
	}
}

func TestTemplateWatchdog_WaitingJobMovesToAnotherSource(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		f.listStarted()[0].setState(TemplateStopped)
		f.runJob("") // It takes the idle container.
		testutil.AssertEqual(t, f.runJob("").modules.String(), "base")
	})
}

func TestTemplateWatchdog_SparesTemplateThatWaitsForCPU(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		f.runJob("a")
		starved := f.listStarted()[1]
		for range 2 { // The first request waits for its imports, and the second for a fork.
			starved.setState(TemplateRunnable)
			f.runJob("a")
			time.Sleep(time.Minute)
			starved.status.Store(nil)
			time.Sleep(time.Second)
			testutil.AssertEqual(t, f.runJob("a") == starved, true)
			time.Sleep(time.Second)
		}
	})
}

func TestComputeRestartDelay_GrowsToMaximum(t *testing.T) {
	actual := []time.Duration{computeRestartDelay(1), computeRestartDelay(3), computeRestartDelay(1000)}
	testutil.AssertEqual(t, actual, []time.Duration{0, 3 * time.Second, maxRestartDelay})
}

func TestPrewarmContainer_OutlastsStoppedLeanTemplate(t *testing.T) {
	runTemplateTest(t, ampleMemory, func(t *testing.T, f *templateFixture) {
		f.templates = &templateSet{cache: f.cache, isForked: true, openSource: f.openSource}
		testutil.AssertEqual(t, f.runJob("").modules.String(), "base")
		stopped := f.listStarted()[1]
		stopped.setState(TemplateStopped)
		testutil.RequireNoError(t, f.prewarmContainer(t.Context()))
		testutil.AssertEqual(t, stopped.isKilled.Load(), true)
		f.assertServedBy("", "")
	})
}

func TestSelectChargedModules_DependsOnMemoryLimit(t *testing.T) {
	runtime := &profileRuntime{profile: &profiles.Profile{Limits: job.Limits{Memory: job.GiB}}}
	requirements := python.Requirements{Likely: python.Modules{"a", "b", "glovebox_a"}, Certain: python.Modules{"a"}}
	for memory, expected := range map[job.Size]string{job.GiB: "a,b", minPreloadMemory: "a", minPreloadMemory - 1: ""} {
		testutil.AssertEqual(t, runtime.selectChargedModules(requirements, job.Limits{Memory: memory}).String(), expected)
	}
}
