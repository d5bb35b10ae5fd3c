// Package pidfd signals and waits for a process that is not the worker's child.
// Unlike a PID, a pidfd is never reused for another process. It trusts the kernel.
package pidfd

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Process is an open pidfd.
type Process struct{ file *os.File }

// New takes ownership of the pidfd fd.
func New(fd int) Process {
	_ = unix.SetNonblock(fd, true) // Wait then uses the runtime's poller instead of blocking a thread.
	return Process{os.NewFile(uintptr(fd), "pidfd")}
}

// Open opens a pidfd for the process that currently has pid.
func Open(pid int) (Process, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return Process{}, os.NewSyscallError("pidfd_open", err)
	}
	return New(fd), nil
}

// Kill sends SIGKILL. It does nothing if the process has exited or p is closed.
func (p Process) Kill() {
	if conn, err := p.file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), unix.SIGKILL, nil, 0) })
	}
}

// Wait returns nil once the process has exited, and an error if ctx is done or p is closed first.
func (p Process) Wait(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = p.file.SetReadDeadline(time.Now()) })()
	conn, err := p.file.SyscallConn()
	if err != nil {
		return err
	}
	return conn.Read(func(fd uintptr) bool {
		for {
			readyCount, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if err == nil {
				return readyCount > 0
			}
		}
	})
}

// Close releases the pidfd.
func (p Process) Close() { _ = p.file.Close() }
