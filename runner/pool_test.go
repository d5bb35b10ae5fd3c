package runner

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
)

var errCreateFailed = errors.New("injected container creation failure")

// countingPool is a pool that counts the calls of its callbacks.
type countingPool struct {
	*pool
	createCount, discardCount atomic.Int64
	failCreate                atomic.Bool
}

func newCountingPool(maxIdle int) *countingPool {
	p := &countingPool{}
	p.pool = newPool(context.Background(), maxIdle, func(context.Context) (*verifiedContainer, error) {
		time.Sleep(10 * time.Millisecond)
		p.createCount.Add(1)
		if p.failCreate.Load() {
			return nil, errCreateFailed
		}
		return &verifiedContainer{Container: &fakeContainer{}}, nil
	}, func(*verifiedContainer) { p.discardCount.Add(1) })
	return p
}

func TestPool_GrowsInUseAndEmptiesWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const acquireCount = 50
		p := newCountingPool(4)
		defer p.close()
		acquired := map[*verifiedContainer]bool{}
		for range acquireCount {
			container, _, err := p.acquireContainer(t.Context())
			testutil.RequireNoError(t, err)
			acquired[container] = true
		}
		testutil.RequireEqual(t, len(acquired), acquireCount)
		time.Sleep(time.Second)
		testutil.AssertEqual(t, p.createCount.Load(), acquireCount+4)
		time.Sleep(5 * shrinkInterval)
		testutil.AssertEqual(t, p.discardCount.Load(), 4)
		testutil.AssertEqual(t, p.createCount.Load(), acquireCount+4)
	})
}

func TestPool_ZeroMaxIdleCreatesOnlyOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newCountingPool(0)
		defer p.close()
		testutil.Must(p.prewarmContainer(t.Context()))
		_, isHit, err := p.acquireContainer(t.Context())
		time.Sleep(time.Second)
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, isHit, true)
		testutil.AssertEqual(t, p.createCount.Load(), 1)
	})
}

func TestPool_StopsOnFailureAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newCountingPool(4)
		defer p.close()
		p.failCreate.Store(true)
		_, _, err := p.acquireContainer(t.Context())
		time.Sleep(time.Second)
		testutil.RequireErrorIs(t, err, errCreateFailed)
		testutil.AssertEqual(t, p.createCount.Load(), 1)

		p.failCreate.Store(false)
		_, _, err = p.acquireContainer(t.Context())
		testutil.RequireNoError(t, err)
	})
}

func TestPool_CanceledAcquireLeaksNoContainer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newCountingPool(0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, _, err := p.acquireContainer(ctx)
		p.close()
		testutil.RequireErrorIs(t, err, context.DeadlineExceeded)
		testutil.AssertEqual(t, p.createCount.Load(), 1)
		testutil.AssertEqual(t, p.discardCount.Load(), 1)
	})
}
