//go:build linux

package service

import (
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/job"
)

// Process is a process whose resource usage is reported.
type Process struct {
	Name string
	PID  int
	// peakBytes is the highest value that SamplePeakRSS has read since ResetPeakRSS.
	peakBytes uint64
}

// ResetPeakRSS sets the kernel's record of the peak to the current size. It has no effect on an exited process.
func (p *Process) ResetPeakRSS() {
	p.peakBytes = 0
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.PID), []byte("5"), 0)
}

// SamplePeakRSS returns the peak since ResetPeakRSS. After the process has exited, it returns the last sample.
func (p *Process) SamplePeakRSS() job.Size {
	if proc, err := procfs.NewProc(p.PID); err == nil {
		status, _ := proc.NewStatus()
		p.peakBytes = max(p.peakBytes, status.VmHWM)
	}
	return job.Size(p.peakBytes)
}

// ReadCPUTime returns the CPU time of the process's own threads, with a finer resolution than /proc has.
func (p *Process) ReadCPUTime() (time.Duration, error) {
	const schedulerClock = 2 // The clock ID is that of clock_getcpuclockid(3).
	var cpuTime unix.Timespec
	err := unix.ClockGettime(int32(^p.PID<<3|schedulerClock), &cpuTime)
	return time.Duration(cpuTime.Nano()), err
}
