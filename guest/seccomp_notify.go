package guest

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// seccompNotification is the kernel's struct seccomp_notif.
type seccompNotification struct {
	id     uint64
	_      [2]uint32
	number int32
	_      uint32
	_      [7]uint64
}

// seccompResponse is the kernel's struct seccomp_notif_resp.
type seccompResponse struct {
	id    uint64
	_     int64
	errno int32
	_     uint32
}

// denySyscall receives one notification from listenerFD, fails that syscall and
// returns its number. It never sets SECCOMP_USER_NOTIF_FLAG_CONTINUE, so the
// syscall is never executed.
func denySyscall(listenerFD int) (number int32, ok bool) {
	var notification seccompNotification
	_, _, errno := unix.Syscall(unix.SYS_IOCTL,
		uintptr(listenerFD), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&notification)))
	if errno != 0 {
		return 0, false
	}
	response := seccompResponse{id: notification.id, errno: -int32(selectDenialErrno(notification.number))}
	// This fails only if the calling process has exited.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL,
		uintptr(listenerFD), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&response)))
	return notification.number, true
}

// selectDenialErrno returns the errno that is most likely to trigger the caller's fallback path.
func selectDenialErrno(number int32) unix.Errno {
	switch {
	case number == unix.SYS_IOCTL:
		return unix.ENOTTY
	case number == unix.SYS_PRCTL:
		return unix.EINVAL
	case number > unix.SYS_FACCESSAT2: // Callers of newer syscalls handle kernels that lack them.
		return unix.ENOSYS
	default:
		return unix.EPERM
	}
}
