package largebuffer

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

// The limit stays managed for the rest of the process, so this test must be the last, and has both cases.
func TestManageMemoryLimit_FollowsLiveHeapUnlessLimitIsSet(t *testing.T) {
	const configuredLimit = 1 << 40
	debug.SetMemoryLimit(configuredLimit)
	ManageMemoryLimit()
	testutil.RequireEqual(t, debug.SetMemoryLimit(math.MaxInt64), configuredLimit)

	waitForLimit := func(description string, minimum, maximum int64) {
		testutil.WaitUntil(t, description, func() bool {
			runtime.GC()
			limit := debug.SetMemoryLimit(-1)
			return minimum <= limit && limit <= maximum
		})
	}
	ManageMemoryLimit()
	const liveSize = 2 * minMemoryLimit
	garbageSink = allocateUninitialized(liveSize)
	waitForLimit("the limit is above the live heap", liveSize+minGarbageBytes, liveSize+4*minGarbageBytes)
	garbageSink = nil
	waitForLimit("the limit is at its minimum", minMemoryLimit, minMemoryLimit)
}
