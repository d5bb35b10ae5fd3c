package guest

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
)

const (
	maxSignal = 64
	// flagNoChildWait is SA_NOCLDWAIT.
	flagNoChildWait = 2
	// secbitNoSetuidFixup is SECBIT_NO_SETUID_FIXUP. A new user namespace clears it.
	secbitNoSetuidFixup = 1 << 2
)

func (g *guest) confineInit(cgroupFDs []int, setup frame.Setup) error {
	listenerFD, err := g.init.Confine(cgroupFDs, setup.SeccompFilter, setup.SeccompNotify)
	if err == nil && setup.SeccompNotify {
		g.listenerFDs = append(g.listenerFDs, listenerFD)
	}
	return err
}

// resetSignals removes the Go runtime's handlers, through which a job could
// terminate PID 1. It also clears the ignored and blocked signals that were
// inherited from the worker's parent.
func resetSignals() error {
	for signal := unix.Signal(1); signal <= maxSignal; signal++ {
		if signal == unix.SIGKILL || signal == unix.SIGSTOP {
			continue
		}
		if err := setDefaultAction(signal, 0); err != nil {
			return err
		}
	}
	return unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
}

func setDefaultAction(signal unix.Signal, flags uintptr) error {
	action := [4]uintptr{0, flags} // struct sigaction: handler (SIG_DFL), flags, restorer, mask
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION,
		uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, maxSignal/8, 0, 0)
	if errno != 0 {
		return fmt.Errorf("set the default action for signal %d: %w", signal, errno)
	}
	return nil
}

// setThreadIDs sets the calling thread's real and effective UID and GID. The saved
// IDs remain 0, and secbitNoSetuidFixup leaves the thread its capabilities.
func setThreadIDs(id int) error {
	for _, syscallNumber := range []uintptr{unix.SYS_SETRESGID, unix.SYS_SETRESUID} {
		if _, _, errno := unix.RawSyscall(syscallNumber, uintptr(id), uintptr(id), 0); errno != 0 {
			return fmt.Errorf("set thread UID and GID to %d: %w", id, errno)
		}
	}
	return nil
}

// setEffectiveCapabilities sets the calling thread's effective set to its permitted set, or clears it.
func setEffectiveCapabilities(isEnabled bool) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return fmt.Errorf("get capability sets: %w", err)
	}
	for i := range sets {
		sets[i].Effective = 0
		if isEnabled {
			sets[i].Effective = sets[i].Permitted
		}
	}
	return os.NewSyscallError("set effective capabilities", unix.Capset(&header, &sets[0]))
}
