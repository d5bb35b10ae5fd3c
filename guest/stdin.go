package guest

import (
	"errors"
	"io"
	"strconv"

	"golang.org/x/sys/unix"
)

const allSeals = unix.F_SEAL_SEAL | unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_WRITE

// stdinStream is a step's stdin: a sealed memory file, or a pipe that the guest feeds.
// It is created empty, so that a waiting process can hold it before its job arrives.
type stdinStream struct {
	isFile          bool
	readFD, writeFD int
	size            int64
	// pipeData is the content of a pipe. It is mapped outside the Go heap, so that it is freed with the step.
	pipeData     []byte
	writtenBytes int
}

func (g *guest) newStdinStream(isFile bool) (stdinStream, error) {
	if !isFile {
		var pipe [2]int
		if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
			return stdinStream{}, err
		}
		return stdinStream{readFD: pipe[0], writeFD: pipe[1]}, unix.SetNonblock(pipe[1], true)
	}
	writeFD, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return stdinStream{}, err
	}
	readFD, err := unix.Openat(g.fdDirectoryFD, strconv.Itoa(writeFD), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return stdinStream{isFile: true, readFD: readFD, writeFD: writeFD}, err
}

// receiveStdin reads size bytes from the worker into stream.
func (g *guest) receiveStdin(stream *stdinStream, size int64) (err error) {
	stream.size = size
	if stream.isFile {
		if err := g.receiveContent(stream.writeFD, size); err != nil {
			return err
		}
		// The memory limit is raised by size, so the seals keep the program from freeing it.
		_, err = unix.FcntlInt(uintptr(stream.writeFD), unix.F_ADD_SEALS, allSeals)
		// Any read or mmap replaces this access time.
		return errors.Join(err,
			unix.UtimesNanoAt(g.fdDirectoryFD, strconv.Itoa(stream.writeFD), make([]unix.Timespec, 2), 0))
	}
	if size == 0 {
		return nil
	}
	if stream.pipeData, err = g.mapChargedMemory(size); err != nil {
		return err
	}
	unfilled := stream.pipeData
	return g.receiveData(size, func(chunk []byte) error {
		unfilled = unfilled[copy(unfilled, chunk):]
		return nil
	})
}

func (s *stdinStream) hasUnwrittenData() bool { return s.writtenBytes < len(s.pipeData) }

// feedPipe writes what the pipe accepts. After the last byte it closes the pipe, unless keepOpen is set.
func (s *stdinStream) feedPipe(keepOpen bool) {
	if s.hasUnwrittenData() {
		n, _ := unix.Write(s.writeFD, s.pipeData[s.writtenBytes:]) // The guest holds the read end, so no EPIPE.
		s.writtenBytes += max(n, 0)
	}
	if !s.hasUnwrittenData() && !keepOpen {
		s.closeWriter()
	}
}

func (s *stdinStream) closeWriter() {
	closeFDs(s.writeFD)
	s.writeFD = invalidFD
	if s.pipeData != nil {
		_ = unix.Munmap(s.pipeData)
		s.pipeData = nil
	}
}

// measureConsumption returns how many bytes the step has read, and whether it tried
// to. A file that it mapped or reopened has no offset, and counts as wholly read.
func (s *stdinStream) measureConsumption() (byteCount int64, wasAccessed bool) {
	if !s.isFile {
		unreadBytes, _ := unix.IoctlGetInt(s.readFD, unix.TIOCINQ)
		byteCount = int64(s.writtenBytes - unreadBytes)
		return byteCount, byteCount > 0
	}
	var stat unix.Stat_t
	_ = unix.Fstat(s.readFD, &stat)
	if offset, _ := unix.Seek(s.readFD, 0, io.SeekCurrent); offset > 0 {
		return min(offset, s.size), true
	}
	return s.size, stat.Atim.Sec != 0
}
