package worker

import (
	"runtime"

	"github.com/glovebox/glovebox/internal/hostmemory"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

const (
	// slotsPerCPU keeps a core busy while one job sleeps or waits on the queue.
	slotsPerCPU = 2
	// reservedMemory is for the worker process and its idle containers.
	reservedMemory = 512 * job.MiB
)

// DefaultSlots returns two slots per CPU, or the number of jobs of the largest of servedProfiles that fit in memory,
// if that is lower. The CPU count and the memory size respect the limits of the worker's cgroup.
func DefaultSlots(servedProfiles []*profiles.Profile) int {
	return computeSlotCount(runtime.GOMAXPROCS(0), job.Size(hostmemory.ReadLimit()), servedProfiles)
}

func computeSlotCount(cpuCount int, memory job.Size, servedProfiles []*profiles.Profile) int {
	maxJobMemory := job.Size(1)
	for _, profile := range servedProfiles {
		maxJobMemory = max(maxJobMemory, profile.Limits.Memory)
		if profile.Build != nil {
			maxJobMemory = max(maxJobMemory, profile.Build.Limits.Memory)
		}
	}
	return int(max(1, min(job.Size(slotsPerCPU*cpuCount), (memory-reservedMemory)/maxJobMemory)))
}
