//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// jobExitCode is the exit code of the probes that try to change their own result.
const jobExitCode = 7

var exitEpilogue = fmt.Sprintf("sys.exit(%d)", jobExitCode)

// In defaultControl, PID 1 is a dumpable process with the job's UID.
func TestContainment_GuestIsInaccessible(t *testing.T) {
	runEscapeAttempts(t, []escapeAttempt{
		{
			name: "read descriptors", blockedBy: "EACCES", control: defaultControl,
			probe: `return [os.readlink(path) for path in list_paths("/proc/1/fd")]`,
		},
		{
			name: "read environment", blockedBy: "EACCES", control: defaultControl, controlFinding: "PATH=",
			probe: `return read_file("/proc/1/environ")`,
		},
		{
			name: "read memory map", blockedBy: "EACCES", control: defaultControl, controlFinding: "sleep",
			probe: `return read_file("/proc/1/maps")`,
		},
		{
			name: "set resource limit", blockedBy: "EPERM", refusedSyscall: "prlimit64", control: defaultControl,
			probe: `return resource.prlimit(1, resource.RLIMIT_CORE, (0, 0))`,
		},
	})
}

// The result must have the job's own exit code and stdout. In the control, the same probe
// has the effect controlLog on the guest.
func TestContainment_JobCannotDisruptGuest(t *testing.T) {
	for _, test := range []struct{ name, probe, controlLog string }{
		{"every signal to process", `
			assert_guest_is_pid_1()
			for number in sorted(signal.valid_signals()):
			    os.kill(1, number)
			time.sleep(0.2)`, "guest terminated by SIG"},
		{"fatal signals to each thread", `
			assert_guest_is_pid_1()
			for thread_id in os.listdir("/proc/1/task"):
			    for number in signal.SIGABRT, signal.SIGSEGV, signal.SIGQUIT, signal.SIGKILL, signal.SIGSTOP:
			        check_result(libc.tgkill(1, int(thread_id), number))
			time.sleep(0.2)`, "guest terminated by SIG"},
		{"remove directory permissions", `
			os.mkdir("locked")
			write_file("locked/file", "x")
			os.chmod("locked", 0)
			os.chmod("/work", 0)`, "/work': EACCES"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			probe := newProbeJob(removeGoIndent(test.probe)+"\nreturn True", exitEpilogue)
			testutil.AssertContains(t, runUnderUnguardedGuest(t, probe).stderr, test.controlLog)

			runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
				result := d.runJob(t, probe)
				requireStatus(t, result, job.Failed)
				// Under gVisor a job can terminate the guest, and its status is then failed.
				if isGVisor() && strings.Contains(result.Message, "ended its whole container") {
					return
				}
				testutil.AssertEqual(t, result.ExitCode, jobExitCode)
				testutil.AssertEqual(t, string(result.Stdout), "reached True\n")
			})
		})
	}
}
