//go:build linux

package store

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

var errLockContended = errors.New("image directory is locked by another worker")

// directoryLock is a file descriptor that holds flock on a directory. It is not
// an *os.File, whose finalizer could unlock an image that containers still use.
type directoryLock int

// tryLockDirectory locks path with lockType, LOCK_SH or LOCK_EX, without blocking. It returns
// errLockContended if a conflicting lock exists, or if the directory was renamed after it was opened.
func tryLockDirectory(path string, lockType int) (directoryLock, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	lock := directoryLock(fd)
	switch err := unix.Flock(fd, lockType|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK), err == nil && !lock.matchesPath(path):
		lock.Close()
		return 0, errLockContended
	case err != nil:
		lock.Close()
		return 0, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return lock, nil
}

// matchesPath reports whether path still refers to the locked inode.
func (l directoryLock) matchesPath(path string) bool {
	var fdStat, pathStat unix.Stat_t
	return unix.Fstat(int(l), &fdStat) == nil && unix.Stat(path, &pathStat) == nil &&
		fdStat.Dev == pathStat.Dev && fdStat.Ino == pathStat.Ino
}

func (l directoryLock) downgradeToShared() error {
	return unix.Flock(int(l), unix.LOCK_SH|unix.LOCK_NB)
}

// Close unlocks explicitly before closing, because a child process shares the descriptor between fork and exec.
func (l directoryLock) Close() {
	_ = unix.Flock(int(l), unix.LOCK_UN)
	_ = unix.Close(int(l))
}
