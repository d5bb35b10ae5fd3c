package worker

import (
	"testing"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

func TestComputeSlotCount_IsLimitedByCPUsAndMemory(t *testing.T) {
	interpreted := &profiles.Profile{Limits: job.Limits{Memory: 256 * job.MiB}}
	compiled := &profiles.Profile{
		Limits: interpreted.Limits, Build: &profiles.Build{Limits: job.Limits{Memory: job.GiB}},
	}
	for _, test := range []struct {
		cpuCount       int
		memory         job.Size
		servedProfiles []*profiles.Profile
		expected       int
	}{
		{2, 64 * job.GiB, []*profiles.Profile{interpreted}, 4},
		{64, 2 * job.GiB, []*profiles.Profile{interpreted}, 6},
		{64, 4 * job.GiB, []*profiles.Profile{interpreted, compiled}, 3},
		{8, 128 * job.MiB, []*profiles.Profile{interpreted}, 1},
	} {
		if actual := computeSlotCount(test.cpuCount, test.memory, test.servedProfiles); actual != test.expected {
			t.Errorf("%d CPUs and %v: expected %d slots, got %d", test.cpuCount, test.memory, test.expected, actual)
		}
	}
}
