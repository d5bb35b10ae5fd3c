package budget

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/internal/testutil"
)

// The pool of these tests has 56 MiB for large reservations: 28 for a user and 42 for a tenant.
const poolBytes = 64 << 20

// tryReserve returns nil if the reservation would have to wait.
func tryReserve(t *testing.T, pool *Pool, tenant, user string, size int64) (release func()) {
	ctx, cancel := context.WithCancel(t.Context())
	releases := make(chan func(), 1)
	go func() {
		release, err := pool.Reserve(ctx, auth.Identity{Tenant: tenant, User: user}, size)
		if err != nil {
			release = nil
		}
		releases <- release
	}()
	synctest.Wait()
	cancel()
	return <-releases
}

func TestReserve_LimitsEachUserAndTenantAndTheTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(poolBytes)
		var releases []func()
		for _, step := range []struct {
			tenant, user string
			size         int64
			expectedFit  bool
		}{
			{"a", "ann", 28 << 20, true}, {"a", "ann", 1 << 20, false}, {"a", "ann", 100, true},
			{"a", "bob", 14 << 20, true}, {"a", "cy", 1 << 20, false},
			{"b", "ann", 14 << 20, true}, {"c", "ann", 1 << 20, false}, {"c", "ann", maxSmallBytes, true},
		} {
			release := tryReserve(t, pool, step.tenant, step.user, step.size)
			if actualFit := release != nil; actualFit != step.expectedFit {
				t.Fatalf("%+v: got fit %t", step, actualFit)
			} else if actualFit {
				releases = append(releases, release, release)
			}
		}
		for _, release := range releases {
			release()
		}
		testutil.AssertEqual(t, len(pool.shares), 0)
	})
}

func TestReserve_OversizedReservationRunsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(poolBytes)
		release := tryReserve(t, pool, "a", "ann", 10*poolBytes)
		testutil.RequireEqual(t, release != nil, true)
		testutil.AssertEqual(t, tryReserve(t, pool, "b", "bob", 1<<20) != nil, false)
		release()
		testutil.AssertEqual(t, tryReserve(t, pool, "b", "bob", 1<<20) != nil, true)
	})
}
