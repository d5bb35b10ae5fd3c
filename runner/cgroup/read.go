package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/runner/internal/kernelfile"
)

// Usage holds a cgroup's counters since its creation.
type Usage struct {
	CPU time.Duration
	// PeakMemory is 0 on v2 before Linux 5.19.
	PeakMemory int64
	// OOMKills includes kills by the OOM killer of the host or of an ancestor cgroup.
	OOMKills int64
	// ExceededMemoryLimit is true if the cgroup's own limit caused a kill.
	ExceededMemoryLimit bool
}

const (
	// peakMemoryMargin is how far below its limit a v1 cgroup's peak can be when a charge fails.
	peakMemoryMargin = 1 << 20
	minCodeMemory    = 2 << 20
)

// Limits holds the limits that the kernel applies to a cgroup. An unlimited
// resource has a value at or near math.MaxInt64.
type Limits struct {
	Memory, Swap, Pids  int64
	CPUQuota, CPUPeriod int64
}

// ReadUsage reads the counters of g.
func (g Group) ReadUsage() (Usage, error) {
	r := reader{group: g}
	var usage Usage
	if IsUnified() {
		usage.PeakMemory, _ = r.readOptionalInt(memoryController, "memory.peak")
		usage.OOMKills = r.readKeyedInt(memoryController, "memory.events", "oom_kill")
		usage.CPU = time.Duration(r.readKeyedInt(cpuController, "cpu.stat", "usage_usec")) * time.Microsecond
	} else {
		usage.OOMKills = r.readKeyedInt(memoryController, "memory.oom_control", "oom_kill")
		usage.PeakMemory = r.readInt(memoryController, memoryPeakFileV1)
		usage.CPU = time.Duration(r.readInt(cpuacctController, "cpuacct.usage"))
	}
	usage.ExceededMemoryLimit = usage.OOMKills > 0 && r.hasReachedMemoryLimit(usage.PeakMemory)
	return usage, r.err
}

// hasReachedMemoryLimit uses the peak on v1, which counts no OOM events, and whose failcnt stays 0 on recent kernels.
func (r *reader) hasReachedMemoryLimit(peakMemory int64) bool {
	if IsUnified() {
		return r.readKeyedInt(memoryController, "memory.events", "oom") > 0
	}
	peakWithSwap, _ := r.readOptionalInt(memoryController, swapPeakFileV1)
	return max(peakMemory, peakWithSwap) >= r.readInt(memoryController, memoryLimitFileV1)-peakMemoryMargin
}

// ReadMemoryPressure returns the count of major page faults in g, and whether memory that cannot
// be reclaimed leaves less than minCodeMemory of its limit for the pages of executables and libraries.
func (g Group) ReadMemoryPressure() (majorFaults int64, isFull bool, err error) {
	usageFile, limitFile := "memory.usage_in_bytes", memoryLimitFileV1
	if IsUnified() {
		usageFile, limitFile = "memory.current", "memory.max"
	}
	r := reader{group: g}
	stat := r.readText(memoryController, "memory.stat")
	parseField := func(key string) int64 { return r.parseInt(kernelfile.FindField(stat, key+" ")) }
	unreclaimable := r.readInt(memoryController, usageFile) - parseField("active_file") - parseField("inactive_file")
	isFull = r.readInt(memoryController, limitFile)-unreclaimable < minCodeMemory
	majorFaults = parseField("pgmajfault")
	return majorFaults, isFull, r.err
}

// ReadLimits reads the limits of g. Without swap accounting, Swap is the host's total swap.
func (g Group) ReadLimits() (Limits, error) {
	r := reader{group: g}
	limits := Limits{Pids: r.readInt(pidsController, "pids.max")}
	var hasSwapAccounting bool
	if IsUnified() {
		limits.Memory = r.readInt(memoryController, "memory.max")
		limits.Swap, hasSwapAccounting = r.readOptionalInt(memoryController, "memory.swap.max")
		quota, period, _ := strings.Cut(r.readText(cpuController, "cpu.max"), " ")
		limits.CPUQuota = r.parseInt(quota)
		limits.CPUPeriod = r.parseInt(period)
	} else {
		limits.Memory = r.readInt(memoryController, memoryLimitFileV1)
		limits.Swap, hasSwapAccounting = r.readOptionalInt(memoryController, swapLimitFileV1)
		limits.Swap -= limits.Memory
		limits.CPUQuota = r.readInt(cpuController, "cpu.cfs_quota_us")
		limits.CPUPeriod = r.readInt(cpuController, "cpu.cfs_period_us")
	}
	if !hasSwapAccounting {
		var hostInfo unix.Sysinfo_t
		r.err = errors.Join(r.err, unix.Sysinfo(&hostInfo))
		limits.Swap = int64(hostInfo.Totalswap)
	}
	return limits, r.err
}

// ReadTaskCount returns the number of threads in g.
func (g Group) ReadTaskCount() (int64, error) {
	r := reader{group: g}
	taskCount := r.readInt(pidsController, "pids.current")
	return taskCount, r.err
}

// ReadMaxCPUs returns the smallest CPU quota of g and its ancestors, in cores, on
// v1, which rejects a child with a larger quota. On v2 it returns +Inf.
func (g Group) ReadMaxCPUs() float64 {
	maxCPUs := math.Inf(1)
	for r := (reader{group: g}); !IsUnified(); r.group = r.group.JoinPath("..") {
		quota := r.readInt(cpuController, "cpu.cfs_quota_us")
		period := r.readInt(cpuController, "cpu.cfs_period_us")
		if r.err != nil {
			break
		}
		maxCPUs = min(maxCPUs, float64(quota)/float64(period))
	}
	return maxCPUs
}

// RejectsMemoryLimit reports whether the memory usage of g explains a failure to
// set its memory limit to limit. It is for callers that have no errno. It is always
// false on v2, where the kernel accepts such a limit and invokes the OOM killer.
func (g Group) RejectsMemoryLimit(limit int64) bool {
	if IsUnified() {
		return false
	}
	r := reader{group: g}
	usage := r.readInt(memoryController, "memory.usage_in_bytes")
	usageWithSwap, _ := r.readOptionalInt(memoryController, "memory.memsw.usage_in_bytes")
	return r.err == nil && max(usage, usageWithSwap) > limit
}

// reader reads cgroup files and retains the first error, so that callers check it once.
type reader struct {
	group Group
	err   error
}

func (r *reader) readText(controller, fileName string) string {
	text, err := kernelfile.ReadFile(r.group[controller] + "/" + fileName)
	if r.err == nil {
		r.err = err
	}
	return strings.TrimSpace(text)
}

func (r *reader) parseInt(text string) int64 {
	if text == "max" || text == "-1" {
		return math.MaxInt64
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("parse cgroup value: %w", err)
	}
	return value
}

func (r *reader) readInt(controller, fileName string) int64 {
	return r.parseInt(r.readText(controller, fileName))
}

func (r *reader) readKeyedInt(controller, fileName, key string) int64 {
	return r.parseInt(kernelfile.FindField(r.readText(controller, fileName), key+" "))
}

func (r *reader) readOptionalInt(controller, fileName string) (value int64, exists bool) {
	optionalReader := reader{group: r.group}
	value = optionalReader.readInt(controller, fileName)
	if errors.Is(optionalReader.err, fs.ErrNotExist) {
		return 0, false
	}
	r.err = errors.Join(r.err, optionalReader.err)
	return value, true
}
