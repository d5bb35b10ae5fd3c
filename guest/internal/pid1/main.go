// Package pid1 performs the system calls that only PID 1 of a container can make: those that
// confine, start, signal and reap its processes. It trusts the agent that requests them.
//
// On the docker engine, the agent is PID 1 and makes the calls itself. On the native engine, PID 1 is
// a copy of the same executable that starts at serveRequests, and so never starts the Go runtime.
// It holds no data of any other container.
package pid1

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// controlFD is PID 1's socket to the agent.
	controlFD = 0
	// firstReceivedFD is the number that the first descriptor of a request gets in
	// PID 1. Copies of controlFD occupy the lower numbers, which a child overwrites.
	firstReceivedFD = 4
	maxDescriptors  = 8
	// maxCalls allows for one call per capability.
	maxCalls = 80
	// maxDataBytes is the size of the arguments and environment that execve(2) accepts by default.
	maxDataBytes = 2 << 20
	// execFailureCode is the exit code of a child whose execve(2) failed.
	execFailureCode = 127
	// vforkFlags suspend the parent until the child calls execve(2) or exits, and maintain messages.childPID.
	vforkFlags = unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_PARENT_SETTID | unix.CLONE_CHILD_CLEARTID
)

type call struct {
	number uintptr
	args   [5]uintptr
}

// messages has the same address in the agent and in PID 1, so a call's arguments can point into it.
var messages struct {
	// index and hasCloned are the state of executeCalls.
	index     uintptr
	hasCloned bool
	// childPID is set by the kernel while a child shares this memory.
	childPID int32

	reply struct {
		// result is that of the last call that PID 1 made.
		result uintptr
		// errno is that of the call at failedIndex, or 0.
		errno       syscall.Errno
		failedIndex uintptr
		waitStatus  unix.WaitStatus
		usage       unix.Rusage
	}
	request struct {
		// size is the number of bytes in use, from the start of request.
		size, callCount uintptr
		// returnsDescriptor is true if the result of the last call is a descriptor for the agent.
		returnsDescriptor bool
		calls             [maxCalls]call
		data              [maxDataBytes]byte
	}
}

// The functions below run without a Go runtime. They must not allocate, and may call only nosplit functions.

// serveRequests is the entry point of PID 1. It exits when the agent closes controlFD.
//
//go:nosplit
//go:norace
func serveRequests() {
	for receiveRequest() {
		executeCalls()
		sendReply()
		_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, firstReceivedFD, ^uintptr(0), 0, 0, 0, 0)
	}
	exitProcess(0)
}

// executeCalls makes the calls of the request, and stops at the first that fails. After a clone(2), which must
// have vforkFlags, the child makes the remaining calls. If one fails, it skips to the last, which must exit.
//
// The child runs on the stack of its suspended parent, so the parent resumes wherever the child last was.
// That is always the same call site, and no local variable is used after it.
//
//go:nosplit
//go:norace
func executeCalls() {
	messages.reply.errno = 0
	messages.hasCloned = false
	for messages.index = 0; messages.index < messages.request.callCount; messages.index++ {
		c := &messages.request.calls[messages.index]
		if c.number == unix.SYS_CLONE {
			messages.hasCloned = true
		}
		result, _, errno := syscall.RawSyscall6(c.number, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], 0)
		messages.reply.result = result
		if errno != 0 {
			messages.reply.errno = errno
			messages.reply.failedIndex = messages.index
		}
		isChild := messages.childPID != 0
		if !isChild && (errno != 0 || messages.hasCloned) {
			return
		}
		if errno != 0 {
			messages.index = messages.request.callCount - 2
		}
	}
}

// rightsMessage is an SCM_RIGHTS control message.
type rightsMessage struct {
	header unix.Cmsghdr
	fds    [maxDescriptors]int32
}

//go:nosplit
//go:norace
//go:nocheckptr
func receiveRequest() (isReceived bool) {
	var rights rightsMessage
	request := unsafe.Pointer(&messages.request)
	for size := uintptr(0); size == 0 || size < messages.request.size; {
		vector := unix.Iovec{Base: (*byte)(unsafe.Add(request, size)), Len: uint64(unsafe.Sizeof(messages.request) - size)}
		header := unix.Msghdr{
			Iov: &vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&rights)), Controllen: uint64(unsafe.Sizeof(rights)),
		}
		n, _, errno := syscall.RawSyscall6(unix.SYS_RECVMSG, controlFD, uintptr(unsafe.Pointer(&header)), 0, 0, 0, 0)
		if errno != 0 || n == 0 {
			return false
		}
		size += n
	}
	return true
}

//go:nosplit
//go:norace
//go:nocheckptr
func sendReply() {
	reply := &messages.reply
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(reply)), Len: uint64(unsafe.Sizeof(*reply))}
	header := unix.Msghdr{Iov: &vector, Iovlen: 1}
	rights := rightsMessage{
		header: unix.Cmsghdr{Len: unix.SizeofCmsghdr + 4, Level: unix.SOL_SOCKET, Type: unix.SCM_RIGHTS},
		fds:    [maxDescriptors]int32{int32(reply.result)},
	}
	if messages.request.returnsDescriptor && reply.errno == 0 {
		header.Control = (*byte)(unsafe.Pointer(&rights))
		header.Controllen = rights.header.Len
	}
	_, _, errno := syscall.RawSyscall6(unix.SYS_SENDMSG, controlFD, uintptr(unsafe.Pointer(&header)), 0, 0, 0, 0)
	if errno != 0 {
		exitProcess(1)
	}
}

//go:nosplit
//go:norace
func exitProcess(code uintptr) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, code, 0, 0, 0, 0, 0)
}
