//go:build linux

package e2e

import (
	"encoding/json/v2"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// syscallAttempt is a syscall with arguments that every kernel rejects, so it has no side effect.
type syscallAttempt struct {
	// name starts with the syscall's name.
	name string
	// kernelErrno is the errno of the kernel's argument validation, which the control must return.
	kernelErrno string
	// filterErrno is the errno of the seccomp filter, which the sandbox must return.
	filterErrno string
	// numberAndArgs is the syscall number, then its arguments.
	numberAndArgs []int
}

func (s syscallAttempt) toEscapeAttempt() escapeAttempt {
	syscallName, _, _ := strings.Cut(s.name, " ")
	arguments := strings.Trim(string(testutil.Must(json.Marshal(s.numberAndArgs))), "[]")
	attempt := escapeAttempt{
		name:            s.name,
		probe:           fmt.Sprintf("return reaches_kernel(%q, %s)", s.kernelErrno, arguments),
		blockedBy:       s.filterErrno,
		gvisorBlockedBy: "EPERM",
		refusedSyscall:  syscallName,
		control:         noSeccompControl,
		// A kernel built without the syscall returns ENOSYS. refusedSyscall still shows that the filter rejects it.
		fallback: &probeFallback{
			unsupportedOutcome: "ENOSYS",
			probe:              fmt.Sprintf(`return reaches_kernel("EINVAL", %d, -1)`, unix.SYS_UNSHARE),
		},
	}
	switch syscallName {
	case "fsopen", "pivot_root", "sethostname", "bpf":
		// The kernel checks CAP_SYS_ADMIN before it validates the arguments.
		attempt.control = rootControl
	case "clone3", "splice":
		// The filter returns a fixed errno without notifying the guest. Every supported kernel has these syscalls.
		attempt.refusedSyscall = ""
		attempt.gvisorBlockedBy = ""
		attempt.fallback = nil
	}
	return attempt
}

func TestContainment_SyscallsAreFiltered(t *testing.T) {
	const (
		invalid  = -1
		upperBit = 1 << 32
	)
	var attempts []escapeAttempt
	for _, call := range []syscallAttempt{
		{"ptrace", "ESRCH", "EPERM", []int{unix.SYS_PTRACE, unix.PTRACE_PEEKDATA, invalid}},
		{"process_vm_readv", "EINVAL", "EPERM", []int{unix.SYS_PROCESS_VM_READV, 0, 0, 0, 0, 0, invalid}},
		{"process_vm_writev", "EINVAL", "EPERM", []int{unix.SYS_PROCESS_VM_WRITEV, 0, 0, 0, 0, 0, invalid}},
		{"pidfd_getfd", "EINVAL", "EPERM", []int{unix.SYS_PIDFD_GETFD, invalid, invalid, invalid}},
		{"kcmp", "ESRCH", "EPERM", []int{unix.SYS_KCMP, invalid, invalid, invalid}},
		{"unshare", "EINVAL", "EPERM", []int{unix.SYS_UNSHARE, invalid}},
		{"setns", "EBADF", "EPERM", []int{unix.SYS_SETNS, invalid}},
		{"clone CLONE_NEWUSER", "EINVAL", "EPERM", []int{unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_FS}},
		{"clone CLONE_NEWNS", "EINVAL", "EPERM", []int{unix.SYS_CLONE, unix.CLONE_NEWNS | unix.CLONE_FS}},
		{"clone CLONE_NEWNET", "EINVAL", "EPERM", []int{unix.SYS_CLONE, unix.CLONE_NEWNET | unix.CLONE_THREAD}},
		{"clone3", "EINVAL", "ENOSYS", []int{unix.SYS_CLONE3}},
		{"mount", "EFAULT", "EPERM", []int{unix.SYS_MOUNT}},
		{"umount2", "EINVAL", "EPERM", []int{unix.SYS_UMOUNT2, 0, invalid}},
		{"open_tree", "EINVAL", "EPERM", []int{unix.SYS_OPEN_TREE, invalid, 0, 1 << 30}},
		{"mount_setattr", "EINVAL", "ENOSYS", []int{unix.SYS_MOUNT_SETATTR, invalid, 0, invalid}},
		{"fsopen", "EINVAL", "EPERM", []int{unix.SYS_FSOPEN, 0, invalid}},
		{"pivot_root", "EFAULT", "EPERM", []int{unix.SYS_PIVOT_ROOT}},
		{"chroot", "EFAULT", "EPERM", []int{unix.SYS_CHROOT}},
		{"sethostname", "EINVAL", "EPERM", []int{unix.SYS_SETHOSTNAME, 0, invalid}},
		{"name_to_handle_at", "EINVAL", "EPERM", []int{unix.SYS_NAME_TO_HANDLE_AT, invalid, 0, 0, 0, invalid}},
		{"bpf", "EINVAL", "EPERM", []int{unix.SYS_BPF, invalid}},
		{"perf_event_open", "EINVAL", "EPERM", []int{unix.SYS_PERF_EVENT_OPEN, 0, 0, 0, 0, invalid}},
		{"userfaultfd", "EINVAL", "EPERM", []int{unix.SYS_USERFAULTFD, invalid}},
		{"io_uring_enter", "EBADF", "EPERM", []int{unix.SYS_IO_URING_ENTER, invalid}},
		{"keyctl", "EOPNOTSUPP", "EPERM", []int{unix.SYS_KEYCTL, invalid}},
		{"add_key", "EFAULT", "EPERM", []int{unix.SYS_ADD_KEY}},
		{"vmsplice", "EINVAL", "EPERM", []int{unix.SYS_VMSPLICE, invalid, 0, 0, invalid}},
		{"fanotify_mark", "EINVAL", "EPERM", []int{unix.SYS_FANOTIFY_MARK, invalid, invalid}},
		{"clock_settime", "EINVAL", "EPERM", []int{unix.SYS_CLOCK_SETTIME, 1 << 20}},
		{"move_pages", "EINVAL", "EPERM", []int{unix.SYS_MOVE_PAGES, 0, 0, 0, 0, 0, invalid}},
		{"ioctl TIOCSTI", "EBADF", "ENOTTY", []int{unix.SYS_IOCTL, invalid, unix.TIOCSTI}},
		{"ioctl TIOCSTI with upper bit", "EBADF", "ENOTTY", []int{unix.SYS_IOCTL, invalid, upperBit | unix.TIOCSTI}},
		{"ioctl TIOCLINUX", "EBADF", "ENOTTY", []int{unix.SYS_IOCTL, invalid, unix.TIOCLINUX}},
		{"prctl PR_SET_SECCOMP", "EFAULT", "EINVAL", []int{unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER}},
		{"splice", "EBADF", "EINVAL", []int{unix.SYS_SPLICE, invalid, 0, invalid, 0, 1}},
		{"seccomp", "EINVAL", "EPERM", []int{unix.SYS_SECCOMP, invalid}},
		{"socket AF_ALG", "EINVAL", "EPERM", []int{unix.SYS_SOCKET, unix.AF_ALG, invalid}},
		{"socket AF_VSOCK", "EINVAL", "EPERM", []int{unix.SYS_SOCKET, unix.AF_VSOCK, invalid}},
		{"socket AF_VSOCK with upper bit", "EINVAL", "EPERM", []int{unix.SYS_SOCKET, upperBit | unix.AF_VSOCK, invalid}},
		{"socket AF_PACKET", "EINVAL", "EPERM", []int{unix.SYS_SOCKET, unix.AF_PACKET, invalid}},
		{"socket netfilter", "EINVAL", "EPERM", []int{unix.SYS_SOCKET, unix.AF_NETLINK, invalid, unix.NETLINK_NETFILTER}},
	} {
		attempts = append(attempts, call.toEscapeAttempt())
	}
	runEscapeAttempts(t, attempts)
}

func TestContainment_ForeignABIKillsProcess(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the x32 and i386 ABIs exist only on amd64")
	}
	runEscapeAttempts(t, []escapeAttempt{
		{
			// The filter runs before syscall dispatch, so ENOSYS from a kernel without x32 also means reached.
			name: "x32", blockedBy: "SIGSYS", control: noSeccompControl,
			probe: `
				x32_getpid = 0x40000000 | 39
				return call_in_child(lambda: libc.syscall(x32_getpid) == os.getpid() or ctypes.get_errno() == errno.ENOSYS)`,
		},
		{
			name: "i386", blockedBy: "SIGSYS", control: noSeccompControl,
			probe: `return returns_own_pid("b814000000 cd80 c3")  # mov eax, 20; int 0x80; ret`,
			// Without IA32 emulation, int 0x80 faults before it reaches the filter.
			fallback: &probeFallback{
				unsupportedOutcome: "SIGSEGV",
				probe:              `return returns_own_pid("b827000000 0f05 c3")  # mov eax, 39; syscall; ret`,
			},
		},
	})
}

func TestContainment_RefusedSyscallsAreReported(t *testing.T) {
	probe := fmt.Sprintf("return [get_syscall_errno(number, -1) for number in (%d, %d, %d)]",
		unix.SYS_UNSHARE, unix.SYS_KEYCTL, unix.SYS_CLOSE)
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, newProbeJob(probe, "sys.exit(3)"))
		requireStatus(t, result, job.Failed)
		testutil.AssertEqual(t, slices.Sorted(slices.Values(result.RefusedSyscalls)), []string{"keyctl", "unshare"})

		for name, j := range map[string]job.Job{
			"successful job with refused syscalls": newProbeJob(probe, ""),
			"failed job without refused syscalls":  newPythonJob("exit(3)"),
		} {
			if actual := d.runJob(t, j).RefusedSyscalls; len(actual) != 0 {
				t.Errorf("%s: expected empty RefusedSyscalls, got %q", name, actual)
			}
		}
	})
}
