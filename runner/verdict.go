package runner

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/seccomp"
)

const (
	canceledMessage      = "the job was canceled"
	maxDeniedSyscalls    = 16
	signalExitBase       = 128
	minGuestCPUAllowance = time.Second
)

// computeCPUTime returns the CPU time of the step's own processes up to current. The time
// that it excludes for the guest is bounded, because a job may have compromised the guest.
func (s *step) computeCPUTime(current counters) time.Duration {
	maxGuestTime := max(time.Duration(s.limits.CPUTime), minGuestCPUAllowance)
	guestTime := min(max(current.guestCPU-s.initial.guestCPU, 0), maxGuestTime)
	return max(current.CPU-s.initial.CPU-guestTime, 0)
}

// computeOutcome determines a step's outcome from its Exit frame, its watchdog and its counters.
func (s *step) computeOutcome() job.Outcome {
	outcome := job.Outcome{Status: job.OK, ExitCode: job.NoExitCode, Stdout: s.stdout, Stderr: s.stderr}
	exit := frame.Exit{Stopped: true, Wall: s.watchdog.observedTime}
	if s.exit != nil {
		exit = *s.exit
		applyWaitStatus(&outcome, unix.WaitStatus(exit.Status))
	}
	limits := s.limits
	wallTime := s.watchdog.clampWallTime(exit.Wall)
	cpuTime := s.computeCPUTime(s.final)
	memoryBytes := exit.MaxRSS
	if s.useCgroupPeakMemory && s.final.PeakMemory > 0 {
		memoryBytes = s.final.PeakMemory - int64(s.computeStdinAllowance())
	}
	outcome.Usage = job.Usage{
		WallMS:      convertToMilliseconds(wallTime),
		CPUMS:       convertToMilliseconds(cpuTime),
		MemoryBytes: min(max(memoryBytes, 0), int64(limits.Memory)),
	}

	reason := s.watchdog.stopReason
	timeout := time.Duration(limits.Timeout)
	switch {
	case reason == stopCanceled && (exit.Stopped || s.guestLost):
		outcome.Status = job.Canceled
		outcome.Message = canceledMessage
	case s.final.ExceededMemoryLimit, exit.Stopped && reason == stopThrashing:
		outcome.Status = job.MemoryLimit
		outcome.Message = formatMemoryLimitMessage(limits)
	case s.outputBytes > int64(limits.Output):
		outcome.Status = job.OutputLimit
		outcome.Message = fmt.Sprintf("stdout and stderr exceeded the output limit of %v", limits.Output)
	case wallTime > timeout, exit.Stopped && (reason == stopTimeout || exit.Wall > timeout):
		outcome.Status = job.Timeout
		outcome.Message = fmt.Sprintf("the program exceeded its timeout of %v", limits.Timeout)
	case cpuTime > time.Duration(limits.CPUTime), exit.Stopped && reason == stopCPUTimeLimit:
		outcome.Status = job.Timeout
		outcome.Message = fmt.Sprintf("the program exceeded its CPU time limit of %v", limits.CPUTime)
	case s.outputFiles.truncated:
		outcome.Status = job.OutputLimit
		outcome.Message = formatFileLimitMessage(limits.FileOutput)
	}
	if outcome.Status != job.OK && outcome.Status != job.Canceled {
		addDeniedSyscalls(&outcome, exit.DeniedSyscalls)
	}
	return outcome
}

func applyWaitStatus(outcome *job.Outcome, status unix.WaitStatus) {
	if !status.Signaled() {
		outcome.ExitCode = status.ExitStatus()
		if outcome.ExitCode != 0 {
			outcome.Status = job.Failed
			outcome.Message = fmt.Sprintf("the program exited with code %d", outcome.ExitCode)
		}
		return
	}
	signal := status.Signal()
	outcome.ExitCode = signalExitBase + int(signal)
	outcome.Signal = cmp.Or(unix.SignalName(signal), fmt.Sprintf("SIG%d", signal))
	outcome.Status = job.Failed
	outcome.Message = "the program was terminated by " + outcome.Signal
	if signal == unix.SIGSYS {
		outcome.Message += ", which the sandbox sends for a syscall of a foreign ABI"
	}
}

func addDeniedSyscalls(outcome *job.Outcome, numbers []int32) {
	for _, number := range numbers[:min(len(numbers), maxDeniedSyscalls)] {
		outcome.RefusedSyscalls = append(outcome.RefusedSyscalls, seccomp.LookupSyscallName(number))
	}
	if len(numbers) > 0 {
		outcome.Message += "; the sandbox had refused these syscalls: " + strings.Join(outcome.RefusedSyscalls, ", ")
	}
}

func formatMemoryLimitMessage(limits job.Limits) string {
	return fmt.Sprintf("the program exceeded its memory limit of %v, which includes its files", limits.Memory)
}

func formatFileLimitMessage(maxSize job.Size) string {
	return fmt.Sprintf("the output files exceeded the limit of %v or %d files", maxSize, job.MaxFiles)
}

func convertToMilliseconds(duration time.Duration) float64 {
	return float64(duration.Microseconds()) / 1000
}
