package natsserver

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// getDiskSpace returns the size of the file system that holds path, and the part that any user can still allocate.
func getDiskSpace(path string) (space diskSpace, ok bool) {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return diskSpace{}, false
	}
	return diskSpace{totalBytes: int64(stat.Blocks) * stat.Frsize, freeBytes: int64(stat.Bavail) * stat.Frsize}, true
}

// allocateFile makes file occupy size bytes on disk.
func allocateFile(file *os.File, size int64) error {
	err := unix.Fallocate(int(file.Fd()), 0, 0, size)
	if errors.Is(err, errors.ErrUnsupported) {
		return fillFile(file, size)
	}
	return err
}
