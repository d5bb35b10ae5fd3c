package guest

import (
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
)

const (
	terminalsDir = "/dev/pts"
	// resetsPerCollection keeps the guest's garbage, which counts against the memory limit, small in every case.
	resetsPerCollection = 64
)

// mutableRoots are the mounts in which a job can change anything.
var mutableRoots = []string{protocol.WorkDir, protocol.TempDir, protocol.SharedMemoryDir, terminalsDir}

// checkpoint is the state from which each of a job's cases starts. It holds no copy of any
// file: a reset deletes new entries, and fails on any other change, after which the worker
// replaces the container.
type checkpoint struct {
	entries map[string]entryState
	// processState is the result of readProcessState for PID 1.
	processState string
	resetCount   int
}

// entryState describes a file, a directory or another entry of a file system.
type entryState struct {
	inode            uint64
	mode             uint32
	modificationTime unix.Timespec
	// The remaining fields are zero for a directory.
	changeTime unix.Timespec
	content    fingerprint
}

// entry is a path and its metadata. fd is invalidFD unless it is a readable file or directory.
type entry struct {
	path string
	fd   int
	stat unix.Stat_t
}

func (e *entry) isDirectory() bool { return e.stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// walkTree calls visit for path, and for the entries under it if visit returns true.
func (g *guest) walkTree(path string, visit func(*entry) bool) {
	e := &entry{path: path, fd: invalidFD}
	_ = unix.Lstat(path, &e.stat) // On failure, the zero value matches no entry.
	if e.isDirectory() || e.stat.Mode&unix.S_IFMT == unix.S_IFREG {
		e.fd, _ = unix.Open(path, openEntryFlags, 0)
		defer closeFDs(e.fd)
	}
	if visit(e) && e.isDirectory() {
		for _, name := range g.listDirectory(e.fd) {
			g.walkTree(path+"/"+name, visit)
		}
	}
}

func (g *guest) readEntryState(e *entry) entryState {
	state := entryState{inode: e.stat.Ino, mode: e.stat.Mode, modificationTime: e.stat.Mtim}
	if !e.isDirectory() {
		state.changeTime = e.stat.Ctim
		state.content = fingerprint{e.stat.Size, g.hashFile(e.fd, &e.stat)}
	}
	return state
}

func (g *guest) recordCheckpoint(request frame.Checkpoint) error {
	g.checkpoint = checkpoint{entries: map[string]entryState{}, processState: g.readProcessState(initPID)}
	remainingBytes := request.MaxExportBytes
	for _, root := range mutableRoots {
		g.walkTree(root, func(e *entry) bool {
			g.checkpoint.entries[e.path] = g.readEntryState(e)
			if request.MaxExportBytes > 0 && root != terminalsDir && e.path != root {
				remainingBytes -= g.exportEntry(e, remainingBytes)
			}
			return true
		})
	}
	for name := range g.inputs.files {
		path := protocol.WorkDir + "/" + name
		if _, exists := g.checkpoint.entries[path]; !exists && request.MaxExportBytes > 0 {
			g.conn.WriteMessage(frame.KindFile, &frame.File{Name: path, Mode: frame.ModeDeleted})
		}
	}
	return g.sendDone(remainingBytes >= 0)
}

// exportEntry sends e unless it is an unchanged input or larger than maxBytes, and returns the size that it needs.
func (g *guest) exportEntry(e *entry, maxBytes int64) int64 {
	header := frame.File{Name: e.path, Mode: e.stat.Mode}
	switch e.stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		g.conn.WriteMessage(frame.KindFile, &header)
	case unix.S_IFLNK:
		n, _ := unix.Readlink(e.path, g.buffer)
		if header.Size = int64(n); n > 0 && header.Size <= maxBytes {
			g.conn.WriteMessage(frame.KindFile, &header)
			g.conn.Write(frame.KindData, g.buffer[:n])
		}
	case unix.S_IFREG:
		if e.fd == invalidFD || g.isUnchangedInput(strings.TrimPrefix(e.path, protocol.WorkDir+"/"), e.fd, &e.stat) {
			return 0
		}
		if header.Size = e.stat.Size; header.Size <= maxBytes {
			g.sendContent(e.fd, header)
		}
	}
	return header.Size
}

// resetToCheckpoint undoes a step, and reports whether no effect of it remains.
func (g *guest) resetToCheckpoint() bool {
	if g.checkpoint.resetCount++; g.checkpoint.resetCount%resetsPerCollection == 0 {
		runtime.GC()
	}
	return g.checkKernelState() && g.resetFiles()
}

func (g *guest) resetFiles() bool {
	unchangedCount := 0
	allRemoved := true
	var directories []string
	for _, root := range mutableRoots {
		g.walkTree(root, func(e *entry) bool {
			expected, isKnown := g.checkpoint.entries[e.path]
			if !isKnown {
				allRemoved = os.RemoveAll(e.path) == nil && allRemoved
				return false
			}
			actual := g.readEntryState(e)
			if e.isDirectory() {
				directories = append(directories, e.path)
				actual.modificationTime = expected.modificationTime
			}
			if actual == expected {
				unchangedCount++
			}
			return actual == expected
		})
	}
	for _, path := range directories { // This fails only for a directory that the job cannot change either.
		time := g.checkpoint.entries[path].modificationTime
		_ = unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{time, time}, unix.AT_SYMLINK_NOFOLLOW)
	}
	return allRemoved && unchangedCount == len(g.checkpoint.entries)
}
