package stdin

import (
	"io"
	"math"
	"os"
)

// fileSource reads a regular file with pread, which does not move the offset that it shares with the shell.
type fileSource struct {
	file       *os.File
	offset     int64
	isTooLarge bool
	read       ReadFunc
}

// State implements Source.
func (s *fileSource) State() State {
	if s.isTooLarge {
		return Overflowing
	}
	return Complete
}

// Peek implements Source.
func (s *fileSource) Peek(maxBytes int) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(s.file, s.offset, int64(maxBytes)))
}

// ReadAll implements Source.
func (s *fileSource) ReadAll() ([]byte, error) {
	if s.isTooLarge {
		return s.read(s.file) // read rejects a file by its size.
	}
	return s.read(io.NewSectionReader(s.file, s.offset, math.MaxInt64-s.offset))
}

// Consume implements Source.
func (s *fileSource) Consume(byteCount int64) error {
	if byteCount == 0 {
		return nil
	}
	_, err := s.file.Seek(s.offset+byteCount, io.SeekStart)
	return err
}
