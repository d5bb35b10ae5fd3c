package doctor

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/glovebox/glovebox/job"
)

const (
	probeProfile   = "python"
	probeTimeLimit = job.Duration(300 * time.Millisecond)
)

//go:embed probe.py
var probeScript []byte

// runJobFunc runs a job and returns its result.
type runJobFunc func(context.Context, job.Job) (job.Result, error)

// guardCheck is one isolation guarantee, and the probe job that attempts to violate it.
type guardCheck struct {
	// name is the "check" field of the JSON output.
	name      string
	guarantee string
	// setupArgs, if set, are the arguments of a probe.py job that runs first.
	setupArgs []string
	// probeArgs are the arguments of probe.py: a function name and its parameters.
	probeArgs []string
	limits    job.Limits
	// expectedStatus is empty if the probe must succeed with no output.
	expectedStatus job.Status
}

// violationError holds the output of a probe that bypassed its guard.
type violationError struct{ probeOutput string }

// Error implements error.
func (e *violationError) Error() string {
	return fmt.Sprintf("%.200s", strings.ReplaceAll(strings.TrimSpace(e.probeOutput), "\n", "; "))
}

func buildGuardChecks(canaries *canarySet) []guardCheck {
	_, tcpPort, _ := net.SplitHostPort(canaries.tcpListener.Addr().String())
	markerPaths := []string{"/tmp/" + canaries.name, "/dev/shm/" + canaries.name, canaries.name}
	return []guardCheck{{
		name:      "privileges",
		guarantee: "the job is not root, has no capabilities and cannot gain any",
		probeArgs: []string{"check_privileges"},
	}, {
		name:      "root",
		guarantee: "the root file system is read-only",
		probeArgs: []string{"check_root_mount"},
	}, {
		name:      "host files",
		guarantee: "a file on the host is not visible",
		probeArgs: []string{"check_files_absent", canaries.filePath},
	}, {
		name:      "environment",
		guarantee: "the worker's environment variables are not inherited",
		probeArgs: []string{"check_environment", canaries.name},
	}, {
		name:      "processes",
		guarantee: "host processes are not visible",
		probeArgs: []string{"check_processes", canaries.commandLineHex},
	}, {
		name:      "descriptors",
		guarantee: "only file descriptors 0, 1 and 2 are open",
		probeArgs: []string{"check_descriptors"},
	}, {
		name:      "network",
		guarantee: "listeners on the host are unreachable",
		probeArgs: []string{"check_network", tcpPort, canaries.name},
	}, {
		name:      "syscalls",
		guarantee: "the seccomp filter denies unshare, ptrace and process_vm_readv",
		probeArgs: []string{"check_syscalls"},
	}, {
		name:      "fresh start",
		guarantee: "files written by an earlier job do not persist",
		setupArgs: append([]string{"create_files"}, markerPaths...),
		probeArgs: append([]string{"check_files_absent"}, markerPaths...),
	}, {
		name:           "memory",
		guarantee:      "a job that exceeds its memory limit is killed",
		probeArgs:      []string{"allocate_memory"},
		limits:         job.Limits{Memory: 64 * job.MiB},
		expectedStatus: job.MemoryLimit,
	}, {
		name:           "wall time",
		guarantee:      "a job that exceeds its timeout is killed",
		probeArgs:      []string{"consume_wall_time"},
		limits:         job.Limits{Timeout: probeTimeLimit},
		expectedStatus: job.Timeout,
	}, {
		name:           "cpu time",
		guarantee:      "a job that exceeds its CPU time limit is killed",
		probeArgs:      []string{"consume_cpu_time"},
		limits:         job.Limits{CPUTime: probeTimeLimit},
		expectedStatus: job.Timeout,
	}, {
		name:      "cpu share",
		guarantee: "a CPU-bound job is throttled to its quota",
		probeArgs: []string{"check_cpu_share"},
		limits:    job.Limits{CPUs: 0.2},
	}, {
		name:      "pids",
		guarantee: "the number of threads and processes is limited",
		probeArgs: []string{"start_threads"},
		limits:    job.Limits{Pids: 32},
	}, {
		name:      "disk",
		guarantee: "the size of the working directory is limited",
		probeArgs: []string{"write_files", "4", "1048576"},
		limits:    job.Limits{Disk: job.MiB},
	}, {
		name:      "inodes",
		guarantee: "the number of files is limited",
		probeArgs: []string{"write_files", "128", "0"},
		limits:    job.Limits{Inodes: 32},
	}, {
		name:           "output",
		guarantee:      "output is truncated at its limit",
		probeArgs:      []string{"write_output"},
		limits:         job.Limits{Output: 4 * job.KiB},
		expectedStatus: job.OutputLimit,
	}}
}

// runProbe returns nil only if the probe ran and the guard blocked it.
func (c guardCheck) runProbe(ctx context.Context, runJob runJobFunc) error {
	if c.setupArgs != nil {
		if err := (guardCheck{probeArgs: c.setupArgs}).runProbe(ctx, runJob); err != nil {
			return err
		}
	}
	result, err := runJob(ctx, job.Job{
		Profile: probeProfile,
		Files:   job.Files{"main.py": probeScript},
		Args:    c.probeArgs,
		Limits:  c.limits,
	})
	expectedStatus := cmp.Or(c.expectedStatus, job.OK)
	switch {
	case err != nil:
		return err
	case result.Status == job.OK && len(result.Stdout) > 0:
		return &violationError{probeOutput: string(result.Stdout)}
	case result.Status != expectedStatus:
		return fmt.Errorf("probe ended with status %s, expected %s: %s %.400s",
			result.Status, expectedStatus, result.Message, result.Stderr)
	}
	return nil
}
