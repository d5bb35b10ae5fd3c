package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/runner/internal/kernelfile"
)

const (
	memoryLimitFileV1 = "memory.limit_in_bytes"
	// swapLimitFileV1 limits memory plus swap. It exists only with swap accounting.
	swapLimitFileV1  = "memory.memsw.limit_in_bytes"
	memoryPeakFileV1 = "memory.max_usage_in_bytes"
	swapPeakFileV1   = "memory.memsw.max_usage_in_bytes"
)

// ErrMemoryInUse reports that a new memory limit is below the cgroup's unreclaimable usage.
var ErrMemoryInUse = errors.New("cgroup memory usage exceeds the requested limit")

// SetLimits applies limits to g. On v1, the error is ErrMemoryInUse if the usage of
// g exceeds the memory limit; g is then unchanged.
func (g Group) SetLimits(limits *specs.LinuxResources) error {
	memoryLimit, swapLimit := *limits.Memory.Limit, *limits.Memory.Swap
	quota, period := *limits.CPU.Quota, int64(*limits.CPU.Period)
	if IsUnified() {
		return errors.Join(
			// Without swap accounting, verification passes only on a host that has no swap.
			ignoreMissingFile(g.writeInt(memoryController, "memory.swap.max", swapLimit-memoryLimit)),
			g.writeInt(memoryController, "memory.max", memoryLimit),
			kernelfile.WriteFile(g[cpuController]+"/cpu.max", fmt.Sprint(quota, period)),
			g.writeInt(pidsController, "pids.max", *limits.Pids.Limit),
		)
	}
	if err := g.setMemoryLimitsV1(memoryLimit, swapLimit); err != nil {
		return err
	}
	return errors.Join(
		g.writeInt(pidsController, "pids.max", *limits.Pids.Limit),
		g.writeInt(cpuController, "cpu.cfs_period_us", period),
		g.writeInt(cpuController, "cpu.cfs_quota_us", quota),
	)
}

func (g Group) setMemoryLimitsV1(memoryLimit, swapLimit int64) error {
	// The kernel requires memoryLimit <= swapLimit after each write. EINVAL means that both increase.
	err := g.writeInt(memoryController, memoryLimitFileV1, memoryLimit)
	if errors.Is(err, unix.EINVAL) {
		if err = g.writeInt(memoryController, swapLimitFileV1, swapLimit); err == nil {
			err = g.writeInt(memoryController, memoryLimitFileV1, memoryLimit)
		}
	} else if err == nil {
		err = g.lowerSwapLimitV1(swapLimit)
	}
	if errors.Is(err, unix.EBUSY) {
		return ErrMemoryInUse
	}
	if err != nil {
		return err
	}
	// v1 accounts for socket buffers separately, and only once they have a limit.
	return ignoreMissingFile(g.writeInt(memoryController, "memory.kmem.tcp.limit_in_bytes", memoryLimit))
}

// lowerSwapLimitV1 follows a decrease of the memory limit. If it fails, it restores that limit.
func (g Group) lowerSwapLimitV1(swapLimit int64) error {
	err := ignoreMissingFile(g.writeInt(memoryController, swapLimitFileV1, swapLimit))
	if err != nil {
		r := reader{group: g}
		previousLimit := r.readInt(memoryController, swapLimitFileV1)
		return errors.Join(err, cmp.Or(r.err, g.writeInt(memoryController, memoryLimitFileV1, previousLimit)))
	}
	return nil
}

func ignoreMissingFile(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// ResetPeakMemory makes Usage.ExceededMemoryLimit ignore the peak under an earlier limit. Only v1 needs it.
// If g is not writable, a kill by the host after such a peak is attributed to the limit.
func (g Group) ResetPeakMemory() {
	if !IsUnified() {
		_ = g.writeInt(memoryController, memoryPeakFileV1, 0)
		_ = g.writeInt(memoryController, swapPeakFileV1, 0)
	}
}

func (g Group) writeInt(controller, fileName string, value int64) error {
	return kernelfile.WriteFile(g[controller]+"/"+fileName, strconv.FormatInt(value, 10))
}
