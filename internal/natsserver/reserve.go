package natsserver

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
)

const (
	reserveFileName = "reserved-space"
	// The reserve is an eighth of the file system, within these bounds.
	minReserveBytes, maxReserveBytes = 2 << 20, 32 << 20
	// The margin is a sixteenth of the file system, within these bounds.
	minMarginBytes, maxMarginBytes = 2 << 20, 256 << 20
	// workingBytes is enough free space for the server to start, and to append small records to each stream.
	workingBytes = 512 << 10
)

// diskSpace is the state of a file system.
type diskSpace struct{ totalBytes, freeBytes int64 }

// computeReserveBytes returns the size of a complete reserve file.
func (d diskSpace) computeReserveBytes() int64 {
	return min(max(d.totalBytes/8, minReserveBytes), maxReserveBytes)
}

// computeMarginBytes returns the space that stays free for the writes in flight, and for the server's compaction.
func (d diskSpace) computeMarginBytes() int64 {
	return min(max(d.totalBytes/16, minMarginBytes), maxMarginBytes)
}

// reserveFile occupies disk space in a data directory, which is released when another program has filled the disk.
// All its state is on disk, so the server's process and an operator's can both use it.
type reserveFile struct{ directory string }

func (r reserveFile) getPath() string { return filepath.Join(r.directory, reserveFileName) }

func (r reserveFile) getSize() int64 {
	info, err := os.Stat(r.getPath())
	if err != nil {
		return 0
	}
	return info.Size()
}

// refill restores the file's complete size, if the margin stays free. After a failure it can be called again.
func (r reserveFile) refill() error {
	space, ok := getDiskSpace(r.directory)
	missingBytes := space.computeReserveBytes() - r.getSize()
	if !ok || missingBytes <= 0 || space.freeBytes-missingBytes < space.computeMarginBytes() {
		return nil
	}
	file, err := os.OpenFile(r.getPath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	return allocateFile(file, space.computeReserveBytes())
}

// releaseWorkingSpace shrinks the file until workingBytes are free, and reports whether they are.
// If keepsHalf is true, it keeps half of the complete size, on the disk or in the file.
func (r reserveFile) releaseWorkingSpace(keepsHalf bool) bool {
	for {
		space, ok := getDiskSpace(r.directory)
		if !ok || space.freeBytes >= space.computeReserveBytes()/2+workingBytes {
			return true
		}
		size := r.getSize()
		if keepsHalf && space.freeBytes+size < space.computeReserveBytes()/2+workingBytes {
			return false
		}
		if space.freeBytes >= workingBytes {
			return true
		}
		// Small steps leave little for a program that takes all the space it can get.
		if size == 0 || os.Truncate(r.getPath(), max(size-workingBytes, 0)) != nil {
			return false
		}
	}
}

// fillFile writes size bytes that a file system cannot compress.
func fillFile(file *os.File, size int64) error {
	_, err := io.CopyN(file, rand.Reader, size)
	return err
}
