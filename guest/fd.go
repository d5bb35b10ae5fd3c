package guest

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// invalidFD marks a closed or absent descriptor. pollFDs and closeFDs skip it.
const invalidFD = -1

// pollFDs ignores errors: its callers check Revents and their deadline, and poll again.
func pollFDs(fds []unix.PollFd, timeout time.Duration) {
	timespec := unix.NsecToTimespec(int64(max(timeout, 0)))
	_, _ = unix.Ppoll(fds, &timespec, nil)
}

func isRetryable(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

func closeFDs(fds ...int) {
	for _, fd := range fds {
		if fd != invalidFD {
			_ = unix.Close(fd)
		}
	}
}
