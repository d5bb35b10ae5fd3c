package largebuffer

import (
	"math"
	"runtime"
	"runtime/debug"
)

const (
	// minMemoryLimit is the memory up to which a process is left to the runtime's own pacing and scavenging.
	minMemoryLimit = 240 << 20
	// memoryLimitStep avoids frequent changes of the limit, each of which stops the world.
	memoryLimitStep = 4 << 20
)

// ManageMemoryLimit keeps the runtime's soft memory limit a little above the live heap from now on. The runtime then
// collects garbage and releases free memory before the process grows, wherever it is allocated. A main function may
// call it once. It has no effect if a limit is already set, as by GOMEMLIMIT.
func ManageMemoryLimit() {
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		updateMemoryLimit(0)
	}
}

// updateMemoryLimit sets the limit, and arranges to be called again after the next collection.
func updateMemoryLimit(currentLimit uint64) {
	limit := readHeapStats().computeMemoryLimit()
	if limit != currentLimit {
		debug.SetMemoryLimit(int64(limit))
	}
	runtime.AddCleanup(new(*byte), updateMemoryLimit, limit)
}

func (s heapStats) computeMemoryLimit() uint64 {
	limit := s.liveBytes + s.overheadBytes + s.computeGarbageAllowance()
	return max(minMemoryLimit, limit+memoryLimitStep-limit%memoryLimitStep)
}
