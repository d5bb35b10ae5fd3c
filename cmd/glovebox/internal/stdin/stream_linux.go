package stdin

import (
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// pipeCapacity is the default of /proc/sys/fs/pipe-max-size, the limit for an unprivileged process.
const pipeCapacity = 1 << 20

// streamSource peeks at a pipe with tee(2), and at a socket with MSG_PEEK.
type streamSource struct {
	file       *os.File
	fd         int
	isSocket   bool
	read       ReadFunc
	isConsumed bool
}

func openStream(file *os.File, isSocket bool, read ReadFunc) Source {
	s := &streamSource{file: file, fd: int(file.Fd()), isSocket: isSocket, read: read}
	if !isSocket && s.State() != Complete {
		growPipe(s.fd, pipeCapacity) // The writer of a larger input can then finish.
	}
	return s
}

// growPipe raises the capacity of a pipe. A failure only makes the pipe Overflowing sooner.
func growPipe(fd, capacity int) {
	if getPipeCapacity(fd) < capacity {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, capacity)
	}
}

// getPipeCapacity returns a negative value on failure.
func getPipeCapacity(fd int) int {
	capacity, _ := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0)
	return capacity
}

// pollEvents returns the events that are pending on fd, without blocking.
func pollEvents(fd int, events int16) int16 {
	fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents
		}
	}
}

// State implements Source.
func (s *streamSource) State() State {
	switch events := pollEvents(s.fd, unix.POLLIN|unix.POLLRDHUP); {
	case events&^unix.POLLIN != 0: // EOF, or an error that ReadAll reports.
		return Complete
	case events == 0:
		return Idle
	case s.isSocket || s.isPipeFull(): // A reader cannot query the free capacity of a socket.
		return Overflowing
	default:
		return Partial
	}
}

// isPipeFull polls a copy of the pipe, because only a write end reports free capacity.
func (s *streamSource) isPipeFull() bool {
	pipeCopy, _, err := s.copyPipe(getPipeCapacity(s.fd))
	if err != nil {
		return true
	}
	defer closePipe(pipeCopy)
	return pollEvents(pipeCopy[1], unix.POLLOUT) == 0
}

// copyPipe returns a new pipe that holds at most the first maxBytes of the source. The caller must close it.
func (s *streamSource) copyPipe(maxBytes int) (pipeCopy [2]int, byteCount int, err error) {
	if err := unix.Pipe2(pipeCopy[:], unix.O_CLOEXEC); err != nil {
		return pipeCopy, 0, os.NewSyscallError("pipe2", err)
	}
	growPipe(pipeCopy[1], getPipeCapacity(s.fd))
	copiedBytes, err := unix.Tee(s.fd, pipeCopy[1], maxBytes, unix.SPLICE_F_NONBLOCK)
	if err != nil {
		closePipe(pipeCopy)
	}
	return pipeCopy, int(copiedBytes), os.NewSyscallError("tee", err)
}

func closePipe(pipe [2]int) {
	_ = unix.Close(pipe[0])
	_ = unix.Close(pipe[1])
}

// Peek implements Source.
func (s *streamSource) Peek(maxBytes int) ([]byte, error) {
	data := make([]byte, maxBytes)
	if s.isSocket {
		byteCount, _, err := unix.Recvfrom(s.fd, data, unix.MSG_PEEK|unix.MSG_DONTWAIT)
		return data[:max(byteCount, 0)], os.NewSyscallError("recvfrom", err)
	}
	pipeCopy, byteCount, err := s.copyPipe(maxBytes)
	if err != nil {
		return nil, err
	}
	defer closePipe(pipeCopy)
	byteCount, err = unix.Read(pipeCopy[0], data[:byteCount])
	return data[:max(byteCount, 0)], os.NewSyscallError("read", err)
}

// ReadAll implements Source.
func (s *streamSource) ReadAll() ([]byte, error) {
	if s.State() == Complete {
		if size, err := unix.IoctlGetUint32(s.fd, unix.TIOCINQ); err == nil {
			if data, err := s.Peek(int(size)); err == nil && len(data) == int(size) {
				return s.read(bytes.NewReader(data))
			}
		}
	}
	s.isConsumed = true
	return s.read(s.file)
}

// Consume implements Source.
func (s *streamSource) Consume(byteCount int64) error {
	if s.isConsumed {
		return nil
	}
	_, err := io.Copy(io.Discard, io.LimitReader(s.file, byteCount))
	return err
}
