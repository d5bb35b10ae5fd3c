package protocol

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// GuestTimerSlack is the timer slack with which supervisors and agents start. The Go
	// runtime's sysmon thread inherits it, and therefore does not wake every 20 µs.
	GuestTimerSlack = time.Second
	// JobTimerSlack is the kernel's default, which jobs get instead.
	JobTimerSlack = 50 * time.Microsecond
)

// SetTimerSlack sets the maximum delay of the calling thread's timers. Threads
// and processes that it starts inherit the value.
func SetTimerSlack(slack time.Duration) error {
	return os.NewSyscallError("set timer slack", unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0))
}
