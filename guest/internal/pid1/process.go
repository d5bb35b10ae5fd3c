package pid1

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Process is the agent's handle to PID 1. An agent must not call the methods of any Process concurrently,
// and must have no signal handlers. All PIDs are those of the container's namespace.
type Process struct {
	// socketFD is negative if the agent is PID 1.
	socketFD  int
	hasExited bool
}

// NewSelf returns the handle of an agent that is PID 1 itself.
func NewSelf() *Process { return &Process{socketFD: -1} }

// NewRemote returns the handle of the PID 1 at the other end of socketFD, which exits when that is closed.
func NewRemote(socketFD int) *Process { return &Process{socketFD: socketFD} }

func (p *Process) isSelf() bool { return p.socketFD < 0 }

// CheckAlive returns ErrExited if any earlier method found that PID 1 has exited.
func (p *Process) CheckAlive() error {
	if p.hasExited {
		return ErrExited
	}
	return nil
}

// MountProc mounts the procfs of the container's PID namespace at target. It must precede Confine.
func (p *Process) MountProc(target string, flags uintptr, data string) error {
	r := p.newRequest()
	procName := r.addString("proc")
	r.addCall("mount procfs", unix.SYS_MOUNT, procName, r.addString(target), procName, flags, r.addString(data))
	_, err := r.execute(false)
	return err
}

// StartProcess starts a child in a new session, with fds as its descriptors from 0, and the agent's stack limit.
func (p *Process) StartProcess(path string, argv, env []string, fds []int) (pid int, err error) {
	if p.isSelf() {
		return syscall.ForkExec(path, argv, &syscall.ProcAttr{
			Env: env, Files: ConvertFDs(fds), Sys: &syscall.SysProcAttr{Setsid: true},
		})
	}
	var stackLimit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_STACK, &stackLimit); err != nil {
		return 0, err
	}
	r := p.newRequest()
	childPID := uintptr(unsafe.Pointer(&messages.childPID))
	// Architectures differ in which of the last two arguments is child_tid.
	r.addCall("clone", unix.SYS_CLONE, vforkFlags|uintptr(unix.SIGCHLD), 0, childPID, childPID, childPID)
	r.addCall("setsid", unix.SYS_SETSID)
	for childFD, fd := range fds {
		r.addCall("dup3", unix.SYS_DUP3, r.addDescriptor(fd), uintptr(childFD))
	}
	r.addCall("close_range", unix.SYS_CLOSE_RANGE, uintptr(len(fds)), ^uintptr(0), unix.CLOSE_RANGE_CLOEXEC)
	r.addCall("prlimit", unix.SYS_PRLIMIT64,
		0, unix.RLIMIT_STACK, r.addWords(uintptr(stackLimit.Cur), uintptr(stackLimit.Max)))
	r.addCall("execve", unix.SYS_EXECVE, r.addString(path), r.addStringArray(argv), r.addStringArray(env))
	r.addCall("exit", unix.SYS_EXIT_GROUP, execFailureCode)
	pid, err = r.execute(false)
	if errno, isErrno := errors.AsType[unix.Errno](err); isErrno {
		return 0, errno // As ForkExec does, because a job's stderr shows it.
	}
	return pid, err
}

// ConvertFDs converts fds to the type of syscall.ProcAttr.Files.
func ConvertFDs(fds []int) []uintptr {
	files := make([]uintptr, len(fds))
	for i, fd := range fds {
		files[i] = uintptr(fd)
	}
	return files
}

// OpenPidfd returns a pidfd for pid, or -1 and an error.
func (p *Process) OpenPidfd(pid int) (int, error) {
	r := p.newRequest()
	r.addCall("pidfd_open", unix.SYS_PIDFD_OPEN, uintptr(pid))
	return r.execute(true)
}

// SendSignal sends signal to pid, if it exists. A pid of -1 means every process except PID 1.
func (p *Process) SendSignal(pid int, signal unix.Signal) {
	r := p.newRequest()
	r.addCall("kill", unix.SYS_KILL, uintptr(pid), uintptr(signal))
	_, _ = r.execute(false)
}

// Child describes a reaped process.
type Child struct {
	PID    int
	Status unix.WaitStatus
	// MaxRSS is the peak resident set size in bytes.
	MaxRSS int64
}

// ReapChild reaps any child of PID 1, with the options of wait4(2). isReaped is false if there is none to reap.
func (p *Process) ReapChild(options uintptr) (child Child, isReaped bool) {
	reply := &messages.reply
	r := p.newRequest()
	r.addCall("wait4", unix.SYS_WAIT4, ^uintptr(0),
		uintptr(unsafe.Pointer(&reply.waitStatus)), options|unix.WALL, uintptr(unsafe.Pointer(&reply.usage)))
	pid, _ := r.execute(false)
	return Child{PID: pid, Status: reply.waitStatus, MaxRSS: reply.usage.Maxrss << 10}, pid > 0
}

// AllocateFile allocates the first size bytes of the tmpfs file fd, so that they count against
// the container's memory limit. The kernel would otherwise charge the agent that writes them.
func (p *Process) AllocateFile(fd int, size int64) error {
	r := p.newRequest()
	r.addCall("fallocate", unix.SYS_FALLOCATE, r.addDescriptor(fd), 0, 0, uintptr(size))
	_, err := r.execute(false)
	return err
}
