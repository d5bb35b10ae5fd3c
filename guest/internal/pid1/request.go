package pid1

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrExited reports that PID 1 has exited, and with it every process of the container.
var ErrExited = errors.New("PID 1 of the container has exited")

// request builds messages.request. Only one may be in use at a time.
type request struct {
	process *Process
	// operations describes each call, for error messages.
	operations []string
	fds        []int
	dataBytes  int
	isTooLarge bool
}

func (p *Process) newRequest() *request {
	return &request{process: p}
}

func (r *request) addCall(operation string, number uintptr, args ...uintptr) {
	c := call{number: number}
	copy(c.args[:], args)
	messages.request.calls[len(r.operations)] = c
	r.operations = append(r.operations, operation)
}

// addDescriptor returns the number that fd has in PID 1 during the request.
func (r *request) addDescriptor(fd int) uintptr {
	if r.process.isSelf() {
		return uintptr(fd)
	}
	r.fds = append(r.fds, fd)
	return uintptr(firstReceivedFD + len(r.fds) - 1)
}

// addString returns the address of a NUL-terminated copy of text.
func (r *request) addString(text string) uintptr {
	buffer := messages.request.data[r.dataBytes:]
	if len(text) >= len(buffer) {
		r.isTooLarge = true
		return 0
	}
	buffer[copy(buffer, text)] = 0
	r.dataBytes += len(text) + 1
	return uintptr(unsafe.Pointer(&buffer[0]))
}

// addWords returns the address of a copy of words. The kernel does not need it to be aligned.
func (r *request) addWords(words ...uintptr) uintptr {
	return r.addString(unsafe.String((*byte)(unsafe.Pointer(&words[0])), len(words)*int(unsafe.Sizeof(words[0]))))
}

// addStringArray returns the address of a NULL-terminated array of texts.
func (r *request) addStringArray(texts []string) uintptr {
	addresses := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		addresses[i] = r.addString(text)
	}
	return r.addWords(addresses...)
}

// execute has PID 1 make the calls, and returns the result of the last one.
func (r *request) execute(returnsDescriptor bool) (int, error) {
	header, reply := &messages.request, &messages.reply
	// The next request may go to the PID 1 of another container.
	defer clear(header.data[:r.dataBytes])
	defer clear(header.calls[:len(r.operations)])
	if r.isTooLarge {
		return -1, unix.E2BIG
	}
	header.size = unsafe.Offsetof(header.data) + uintptr(r.dataBytes)
	header.callCount = uintptr(len(r.operations))
	header.returnsDescriptor = returnsDescriptor
	if r.process.isSelf() {
		executeCalls()
	} else if r.process.hasExited || !r.sendRequest() || !r.receiveReply() {
		r.process.hasExited = true
		return -1, ErrExited
	}
	if reply.errno != 0 {
		return -1, &callError{r.operations[min(reply.failedIndex, header.callCount-1)], reply.errno}
	}
	return int(reply.result), nil
}

func (r *request) sendRequest() (isSent bool) {
	unsent := unsafe.Slice((*byte)(unsafe.Pointer(&messages.request)), messages.request.size)
	var rights []byte
	if len(r.fds) > 0 {
		rights = unix.UnixRights(r.fds...)
	}
	for ; len(unsent) > 0; rights = nil {
		n, err := unix.SendmsgN(r.process.socketFD, unsent, rights, nil, unix.MSG_NOSIGNAL)
		if err != nil {
			return false
		}
		unsent = unsent[n:]
	}
	return true
}

// receiveReply sets messages.reply. It replaces a result that is a descriptor with the agent's copy.
func (r *request) receiveReply() (isReceived bool) {
	reply := &messages.reply
	buffer := unsafe.Slice((*byte)(unsafe.Pointer(reply)), unsafe.Sizeof(*reply))
	var rights rightsMessage
	control := unsafe.Slice((*byte)(unsafe.Pointer(&rights)), unix.CmsgLen(4))
	if !messages.request.returnsDescriptor {
		control = nil
	}
	n, controlSize, _, _, err := unix.Recvmsg(r.process.socketFD, buffer, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil || n != len(buffer) {
		return false
	}
	if control != nil && reply.errno == 0 {
		reply.result = uintptr(rights.fds[0])
		return controlSize == len(control)
	}
	return true
}

// callError is the failure of one call.
type callError struct {
	operation string
	errno     unix.Errno
}

func (e *callError) Error() string { return fmt.Sprintf("%s: %v", e.operation, e.errno) }

func (e *callError) Unwrap() error { return e.errno }
