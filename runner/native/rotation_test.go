package native

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
)

var errStartFailed = errors.New("injected supervisor start failure")

type fakeSupervisor struct {
	supervisor
	// index is the supervisor's position in the order of creation.
	index           int
	exited, stopped atomic.Bool
}

func (s *fakeSupervisor) hasExited() bool { return s.exited.Load() }

func (s *fakeSupervisor) stopProcess() error {
	s.stopped.Store(true)
	return nil
}

// testRotator is a rotator of fake supervisors.
type testRotator struct {
	rotator
	t           *testing.T
	supervisors []*fakeSupervisor
	failStart   bool
}

// runRotatorTest runs testFunc with a fake clock, and then checks that stopSupervisors stops every supervisor.
func runRotatorTest(t *testing.T, testFunc func(*testing.T, *testRotator)) {
	synctest.Test(t, func(t *testing.T) {
		r := &testRotator{t: t}
		r.lifetime = supervisorLifetime
		r.startSupervisor = func() (supervisor, error) {
			if r.failStart {
				return nil, errStartFailed
			}
			s := &fakeSupervisor{index: len(r.supervisors)}
			r.supervisors = append(r.supervisors, s)
			return s, nil
		}
		t.Cleanup(func() {
			r.stopSupervisors()
			for _, s := range r.supervisors {
				testutil.AssertEqual(t, s.stopped.Load(), true)
			}
		})
		testFunc(t, r)
	})
}

// assertCurrentIndex acquires and releases a generation, and checks the index of its supervisor.
func (r *testRotator) assertCurrentIndex(expected int) {
	r.t.Helper()
	g, err := r.acquireGeneration()
	testutil.RequireNoError(r.t, err)
	defer g.releaseReference()
	testutil.AssertEqual(r.t, g.supervisor.(*fakeSupervisor).index, expected)
}

func (r *testRotator) assertStopped(index int, expected bool) {
	r.t.Helper()
	synctest.Wait()
	testutil.AssertEqual(r.t, r.supervisors[index].stopped.Load(), expected)
}

func TestRotator_ExpiredSupervisorRunsUntilLastRelease(t *testing.T) {
	runRotatorTest(t, func(_ *testing.T, r *testRotator) {
		g := testutil.Must(r.acquireGeneration())
		time.Sleep(2 * supervisorLifetime)
		r.assertCurrentIndex(1)
		r.assertStopped(0, false)
		g.releaseReference()
		r.assertStopped(0, true)
	})
}

func TestRotator_UnusedSupervisorStopsWithoutSuccessor(t *testing.T) {
	runRotatorTest(t, func(t *testing.T, r *testRotator) {
		r.assertCurrentIndex(0)
		time.Sleep(supervisorLifetime)
		r.assertStopped(0, true)
		testutil.AssertEqual(t, len(r.supervisors), 1)
	})
}

func TestRotator_ReplacesExitedSupervisor(t *testing.T) {
	runRotatorTest(t, func(_ *testing.T, r *testRotator) {
		r.assertCurrentIndex(0)
		r.supervisors[0].exited.Store(true)
		r.assertCurrentIndex(1)
		r.assertStopped(0, true)
	})
}

func TestRotator_RecoversFromFailedStart(t *testing.T) {
	runRotatorTest(t, func(t *testing.T, r *testRotator) {
		r.assertCurrentIndex(0)
		r.failStart = true
		time.Sleep(supervisorLifetime + time.Second)
		_, err := r.acquireGeneration()
		testutil.RequireErrorIs(t, err, errStartFailed)
		r.failStart = false
		r.assertCurrentIndex(1)
	})
}
