//go:build linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// readProcessStat returns /proc/PID/stat. It fails if the process has been reaped.
func readProcessStat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

// findProcesses returns the PIDs of the host's processes for which isMatch returns true.
func findProcesses(isMatch func(procfs.ProcStat) bool) (pids []int) {
	for _, process := range testutil.Must(procfs.AllProcs()) {
		if stat, err := process.Stat(); err == nil && isMatch(stat) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

func listDescendants(pid int) []int {
	children := findProcesses(func(stat procfs.ProcStat) bool { return stat.PPID == pid })
	descendants := slices.Clone(children)
	for _, child := range children {
		descendants = append(descendants, listDescendants(child)...)
	}
	return descendants
}

// waitForProcessesToExit waits until every process in pids is a zombie or has been reaped.
func waitForProcessesToExit(t *testing.T, pids ...int) {
	t.Helper()
	waitForSuccess(t, func() error {
		for _, pid := range pids {
			if stat, err := readProcessStat(pid); err == nil && stat.State != "Z" {
				return fmt.Errorf("expected process %d (%s) to exit, got state %s", pid, stat.Comm, stat.State)
			}
		}
		return nil
	})
}

// generateProcessName returns a random name for findProcessByName, and Python source that sets it with PR_SET_NAME.
func generateProcessName() (name, setNameSource string) {
	const maxNameLength = 15
	name = rand.Text()[:maxNameLength]
	return name, fmt.Sprintf("import ctypes; ctypes.CDLL(None).prctl(%d, b%q, 0, 0, 0)\n", unix.PR_SET_NAME, name)
}

// findProcessByName returns the host PID of the only process with that name.
func findProcessByName(t *testing.T, name string) int {
	t.Helper()
	pids := findProcesses(func(stat procfs.ProcStat) bool { return stat.Comm == name })
	if len(pids) != 1 {
		t.Fatalf("expected 1 process named %q, got PIDs %v", name, pids)
	}
	return pids[0]
}

// readPeakRSS returns the VmHWM of a process.
func readPeakRSS(pid int) job.Size {
	process := testutil.Must(procfs.NewProc(pid))
	return job.Size(testutil.Must(process.NewStatus()).VmHWM)
}
