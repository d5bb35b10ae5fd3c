package pid1

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
)

// countCapabilities returns the number of capabilities that the kernel has.
var countCapabilities = sync.OnceValue(func() (count uintptr) {
	for unix.Prctl(unix.PR_CAPBSET_READ, count, 0, 0, 0) == nil {
		count++
	}
	return count
})

// Confine applies the job's restrictions to PID 1, from which its children inherit them. A PID 1 that no container
// runtime has started first joins the cgroup of cgroupFDs, and drops its capabilities. If withListener
// is set, the result is the listener of the seccomp filter. The order is fixed: a call needs what a later one drops.
func (p *Process) Confine(cgroupFDs []int, filter string, withListener bool) (listenerFD int, err error) {
	if len(filter) == 0 {
		return -1, errors.New("load seccomp filter: Setup.SeccompFilter is empty")
	}
	r := p.newRequest()
	if !p.isSelf() {
		for _, fd := range cgroupFDs {
			r.addCall("join cgroup", unix.SYS_WRITE, r.addDescriptor(fd), r.addString("0"), 1)
		}
		// A cgroup namespace is rooted at the caller's current cgroup.
		r.addCall("create cgroup namespace", unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP)
		r.addCall("set timer slack", unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(protocol.JobTimerSlack))
		for capability := range countCapabilities() {
			r.addCall("drop a capability from the bounding set", unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability)
		}
		r.addCall("clear capability sets", unix.SYS_CAPSET,
			r.addWords(unix.LINUX_CAPABILITY_VERSION_3), r.addWords(0, 0, 0))
	}
	r.addCall("chdir to "+protocol.WorkDir, unix.SYS_CHDIR, r.addString(protocol.WorkDir))
	// The job has the same UID, and could otherwise open the memory and descriptors of PID 1.
	r.addCall("set PR_SET_DUMPABLE to 0", unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0)
	r.addCall("set PR_SET_NO_NEW_PRIVS to 1", unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	var flags uintptr
	if withListener {
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	}
	program := r.addWords(uintptr(len(filter)/unix.SizeofSockFilter), r.addString(filter)) // struct sock_fprog
	r.addCall("load seccomp filter", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, program)
	return r.execute(withListener)
}
