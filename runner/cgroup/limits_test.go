package cgroup

import (
	"crypto/rand"
	"os"
	"os/exec"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/testutil"
)

const mebibyte = 1 << 20

func buildResources(memoryLimit int64) *specs.LinuxResources {
	return &specs.LinuxResources{
		Memory: &specs.LinuxMemory{Limit: &memoryLimit, Swap: &memoryLimit},
		CPU:    &specs.LinuxCPU{Quota: new(int64(50_000)), Period: new(uint64(100_000))},
		Pids:   &specs.LinuxPids{Limit: new(int64(16))},
	}
}

// createChargedGroup creates a v1 cgroup that is charged for 16 MiB of unreclaimable memory.
func createChargedGroup(t *testing.T) Group {
	t.Helper()
	if IsUnified() {
		t.Skip("only cgroup v1 rejects a memory limit below the usage")
	}
	group := testutil.Must(FindByPID(os.Getpid())).JoinPath("test-" + rand.Text())
	t.Cleanup(func() { _ = group.Remove() })
	testutil.RequirePrerequisite(t, "a writable cgroup", group.CreateDirs())
	testutil.RequireNoError(t, group.writeInt(memoryController, "memory.swappiness", 0))

	memoryFile := os.NewFile(uintptr(testutil.Must(unix.MemfdCreate("charge", unix.MFD_CLOEXEC))), "charge")
	t.Cleanup(func() { _ = memoryFile.Close() })
	writer := exec.CommandContext(t.Context(), "sh", "-c",
		`echo $$ >"$0/cgroup.procs" && exec head -c 16M /dev/zero`, group[memoryController])
	writer.Stdout = memoryFile
	testutil.RequireNoError(t, writer.Run())
	return group
}

func TestSetLimits_LowersAndRaisesMemoryLimit(t *testing.T) {
	group := createChargedGroup(t)
	for _, memoryLimit := range []int64{64 * mebibyte, 32 * mebibyte, 128 * mebibyte} {
		testutil.RequireNoError(t, group.SetLimits(buildResources(memoryLimit)))
		testutil.AssertEqual(t, testutil.Must(group.ReadLimits()),
			Limits{Memory: memoryLimit, Pids: 16, CPUQuota: 50_000, CPUPeriod: 100_000})
	}
}

func TestSetLimits_LimitBelowUsageIsErrMemoryInUse(t *testing.T) {
	group := createChargedGroup(t)
	testutil.RequireNoError(t, group.SetLimits(buildResources(32*mebibyte)))
	testutil.RequireErrorIs(t, group.SetLimits(buildResources(8*mebibyte)), ErrMemoryInUse)
	testutil.AssertEqual(t, testutil.Must(group.ReadLimits()).Memory, 32*mebibyte)
	testutil.AssertEqual(t, group.RejectsMemoryLimit(8*mebibyte), true)
	testutil.AssertEqual(t, group.RejectsMemoryLimit(32*mebibyte), false)
}
