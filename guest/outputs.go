package guest

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
)

const (
	// maxPathBytes also bounds the recursion depth of visitEntry.
	maxPathBytes      = 1024
	maxSkippedReports = 20
	// openEntryFlags opens a path that a job may have made.
	openEntryFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC
)

// outputCollector traverses a directory after all the job's processes
// have exited, so the files cannot change during the traversal.
type outputCollector struct {
	*guest
	remainingBytes     int64
	remainingFileCount int
	skippedCount       int
	truncated          bool
}

func (g *guest) sendOutputFiles(request frame.Collect) error {
	c := &outputCollector{guest: g, remainingBytes: request.MaxBytes, remainingFileCount: request.MaxFileCount}
	rootName := ""
	if request.Path != protocol.WorkDir {
		rootName = path.Base(request.Path)
	}
	c.visitEntry(unix.AT_FDCWD, request.Path, rootName)
	return g.sendDone(!c.truncated)
}

// visitEntry sends the file or directory entryName of parentFD. Its path relative
// to the working directory is relativePath.
func (c *outputCollector) visitEntry(parentFD int, entryName, relativePath string) {
	var stat unix.Stat_t
	err := unix.Fstatat(parentFD, entryName, &stat, unix.AT_SYMLINK_NOFOLLOW)
	fileType := stat.Mode & unix.S_IFMT
	switch {
	case err != nil:
		c.reportSkipped(relativePath, err)
		return
	case len(relativePath) > maxPathBytes:
		c.reportSkipped(relativePath, fmt.Errorf("path exceeds %d bytes", maxPathBytes))
		return
	case fileType != unix.S_IFREG && fileType != unix.S_IFDIR:
		c.reportSkipped(relativePath, errors.New("not a regular file"))
		return
	}
	if stat.Mode&0o500 != 0o500 && (fileType == unix.S_IFDIR || stat.Mode&0o400 == 0) {
		_ = unix.Fchmodat(parentFD, entryName, 0o700, 0) // If this fails, Openat reports the error.
	}
	fd, err := unix.Openat(parentFD, entryName, openEntryFlags, 0)
	if err != nil {
		c.reportSkipped(relativePath, err)
		return
	}
	defer closeFDs(fd)
	if fileType == unix.S_IFDIR {
		c.visitDirectory(fd, relativePath)
	} else {
		c.sendFile(fd, relativePath, &stat)
	}
}

func (c *outputCollector) visitDirectory(fd int, relativePath string) {
	if relativePath != "" {
		relativePath += "/"
	}
	for _, entryName := range c.listDirectory(fd) {
		c.visitEntry(fd, entryName, relativePath+entryName)
	}
}

// listDirectory returns the sorted names of the entries of the directory fd.
func (g *guest) listDirectory(fd int) []string {
	var entryNames []string
	for {
		n, _ := unix.ReadDirent(fd, g.buffer)
		if n <= 0 {
			slices.Sort(entryNames)
			return entryNames
		}
		_, _, entryNames = unix.ParseDirent(g.buffer[:n], -1, entryNames)
	}
}

func (c *outputCollector) sendFile(fd int, relativePath string, stat *unix.Stat_t) {
	if c.isUnchangedInput(relativePath, fd, stat) {
		return
	}
	size := stat.Size
	if size > c.remainingBytes || c.remainingFileCount == 0 {
		c.truncated = true
		c.reportSkipped(relativePath, errors.New("exceeds the file_output limit or the maximum file count"))
		return
	}
	c.remainingBytes -= size
	c.remainingFileCount--
	c.sendContent(fd, frame.File{Name: relativePath, Size: size})
}

func (g *guest) sendContent(fd int, header frame.File) {
	g.conn.WriteMessage(frame.KindFile, &header)
	g.readChunks(fd, header.Size, func(chunk []byte) { g.conn.Write(frame.KindData, chunk) })
}

func (c *outputCollector) reportSkipped(relativePath string, reason error) {
	c.skippedCount++
	if c.skippedCount <= maxSkippedReports {
		c.conn.Write(frame.KindSkipped, fmt.Appendf(nil, "%.80q was not returned: %v", relativePath, reason))
	} else if c.skippedCount == maxSkippedReports+1 {
		c.conn.Write(frame.KindSkipped, []byte("additional files were not returned"))
	}
}
