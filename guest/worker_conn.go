package guest

import (
	"io"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// workerConn is the connection to the worker. It uses raw descriptors so that the
// guest never needs a new thread, which would fail while the job is at its pids limit.
type workerConn struct {
	readFD, writeFD int
	// isNonBlocking makes Write add to backlog what the worker is not ready to read.
	isNonBlocking bool
	backlog       []byte
}

func newStdioConn() *workerConn { return &workerConn{readFD: unix.Stdin, writeFD: unix.Stdout} }

// Read implements io.Reader.
func (c *workerConn) Read(p []byte) (int, error) {
	for {
		n, err := unix.Read(c.readFD, p)
		switch {
		case isRetryable(err):
			waitForEvent(c.readFD, unix.POLLIN)
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

// Write implements io.Writer.
func (c *workerConn) Write(p []byte) (int, error) {
	sentBytes := 0
	if len(c.backlog) == 0 {
		n, _ := unix.Write(c.writeFD, p) // sendBacklog gets the same error.
		sentBytes = max(n, 0)
	}
	c.backlog = append(c.backlog, p[sentBytes:]...)
	for len(c.backlog) > 0 && !c.isNonBlocking {
		waitForEvent(c.writeFD, unix.POLLOUT)
		if err := c.sendBacklog(); err != nil {
			return sentBytes, err
		}
	}
	return len(p), nil
}

// sendBacklog writes as much of backlog as the connection accepts without blocking.
func (c *workerConn) sendBacklog() error {
	n, err := unix.Write(c.writeFD, c.backlog)
	if isRetryable(err) {
		return nil
	}
	c.backlog = slices.Delete(c.backlog, 0, max(n, 0))
	return err
}

func waitForEvent(fd int, event int16) {
	pollFDs([]unix.PollFd{{Fd: int32(fd), Events: event}}, time.Hour)
}
