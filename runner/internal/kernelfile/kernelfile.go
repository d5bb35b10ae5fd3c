// Package kernelfile reads and writes files in /proc and the cgroup file system, whose
// content it trusts. Each container needs dozens of them, and package os would
// triple their syscalls by trying to register each file with the poller.
package kernelfile

import (
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// ReadFile returns the content of the file at path.
func ReadFile(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	var text strings.Builder
	var buffer [4096]byte
	for {
		n, err := unix.Read(fd, buffer[:])
		if err != nil {
			return "", &fs.PathError{Op: "read", Path: path, Err: err}
		}
		if n == 0 {
			return text.String(), nil
		}
		text.Write(buffer[:n])
	}
}

// WriteFile writes text to the existing file at path, in one call.
func WriteFile(path, text string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Write(fd, []byte(text))
	}
	if err != nil {
		return &fs.PathError{Op: "write " + text + " to", Path: path, Err: err}
	}
	return nil
}

// FindField returns the rest of the first line that starts with prefix, trimmed.
func FindField(text, prefix string) string {
	for line := range strings.Lines(text) {
		if rest, found := strings.CutPrefix(line, prefix); found {
			return strings.TrimSpace(rest)
		}
	}
	return ""
}
