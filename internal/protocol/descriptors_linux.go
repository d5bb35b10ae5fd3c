package protocol

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

const (
	maxDescriptorsPerMessage = 16
	descriptorSize           = 4 // sizeof(int) in an SCM_RIGHTS message
)

// SendDescriptors sends fds over a Unix socket, attached to a one-byte message.
func SendDescriptors(socketFD int, fds ...int) error { return SendText(socketFD, "", fds...) }

// SendText sends fds over a Unix socket, attached to a message of text and a NUL.
func SendText(socketFD int, text string, fds ...int) error {
	for {
		err := unix.Sendmsg(socketFD, []byte(text+"\x00"), unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// ReceiveDescriptors is ReceiveText for a one-byte message.
func ReceiveDescriptors(socketFD int) ([]int, error) {
	_, fds, err := ReceiveText(socketFD, 0)
	return fds, err
}

// ReceiveText blocks until a message of SendText arrives, and returns up to maxBytes of its text and
// its descriptors, with close-on-exec set. It returns io.EOF if the peer has closed the socket.
func ReceiveText(socketFD, maxBytes int) (text string, fds []int, err error) {
	message := make([]byte, maxBytes+1)
	control := make([]byte, unix.CmsgSpace(descriptorSize*maxDescriptorsPerMessage))
	byteCount, controlSize, _, _, err := unix.Recvmsg(socketFD, message, control, unix.MSG_CMSG_CLOEXEC)
	switch {
	case errors.Is(err, unix.EINTR):
		return ReceiveText(socketFD, maxBytes)
	case err != nil:
		return "", nil, err
	case byteCount == 0:
		return "", nil, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlSize])
	if err == nil && len(messages) > 0 {
		fds, err = unix.ParseUnixRights(&messages[0])
	}
	return string(message[:byteCount-1]), fds, err
}
