package guest

import (
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
)

// inputIndex holds a fingerprint of each input file, to detect which ones the job modified.
// Timestamps are insufficient: a write through mmap does not update them.
type inputIndex struct {
	seed  maphash.Seed
	files map[string]fingerprint
	// hashCache holds the hashes that were computed since a step last ran.
	hashCache map[fileID]uint64
}

type fileID struct{ device, inode uint64 }

type fingerprint struct {
	size int64
	hash uint64
}

func newInputIndex() inputIndex {
	return inputIndex{seed: maphash.MakeSeed(), files: map[string]fingerprint{}, hashCache: map[fileID]uint64{}}
}

// receiveFile creates one file, directory or symlink. It runs while no step does.
func (g *guest) receiveFile(file frame.File) error {
	if dir := path.Dir(file.Name); dir != "." {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	permissions := file.Mode &^ unix.S_IFMT
	switch file.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return errors.Join(os.MkdirAll(file.Name, 0o755), unix.Chmod(file.Name, permissions|0o700))
	case unix.S_IFLNK:
		_, target, err := g.conn.Read()
		return cmp.Or(err, unix.Symlink(string(target), file.Name))
	}
	fd, err := unix.Open(file.Name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	defer closeFDs(fd)
	if path.IsAbs(file.Name) {
		return errors.Join(
			unix.Fchmod(fd, cmp.Or(permissions, 0o644)),
			g.receiveContent(fd, file.Size),
		)
	}
	return g.receiveInput(fd, file)
}

// receiveInput writes an input file, records its fingerprint, and makes it executable if it is a program.
func (g *guest) receiveInput(fd int, file frame.File) error {
	if err := g.chargeFile(fd, file.Size); err != nil {
		return err
	}
	var hash maphash.Hash
	hash.SetSeed(g.inputs.seed)
	isFirstChunk := true
	err := g.receiveData(file.Size, func(chunk []byte) error {
		if isFirstChunk && (bytes.HasPrefix(chunk, []byte("#!")) || bytes.HasPrefix(chunk, []byte("\x7fELF"))) {
			_ = unix.Fchmod(fd, 0o755) // It cannot fail for the owner of a tmpfs file.
		}
		isFirstChunk = false
		_, _ = hash.Write(chunk)
		return writeChunk(fd, chunk)
	})
	g.inputs.files[file.Name] = fingerprint{file.Size, hash.Sum64()}
	return err
}

// receiveContent writes the next size bytes of data to the empty tmpfs file fd.
func (g *guest) receiveContent(fd int, size int64) error {
	if err := g.chargeFile(fd, size); err != nil {
		return err
	}
	return g.receiveData(size, func(chunk []byte) error { return writeChunk(fd, chunk) })
}

// receiveData passes the payloads of the Data frames that hold the next size bytes to handleChunk.
func (g *guest) receiveData(size int64, handleChunk func([]byte) error) error {
	for size > 0 {
		_, chunk, err := g.conn.Read()
		if err == nil {
			err = handleChunk(chunk)
		}
		if err != nil {
			return err
		}
		size -= int64(len(chunk))
	}
	return nil
}

// writeChunk writes to a tmpfs file, where a short write means that the file system is full.
func writeChunk(fd int, chunk []byte) error {
	if n, err := unix.Write(fd, chunk); n < len(chunk) {
		return cmp.Or[error](err, unix.ENOSPC)
	}
	return nil
}

func (g *guest) isUnchangedInput(name string, fd int, stat *unix.Stat_t) bool {
	original, isInput := g.inputs.files[name]
	return isInput && original.size == stat.Size && original.hash == g.hashFile(fd, stat)
}

func (g *guest) hashFile(fd int, stat *unix.Stat_t) uint64 {
	id := fileID{stat.Dev, stat.Ino}
	if cached, found := g.inputs.hashCache[id]; found {
		return cached
	}
	var hash maphash.Hash
	hash.SetSeed(g.inputs.seed)
	g.readChunks(fd, stat.Size, func(chunk []byte) { _, _ = hash.Write(chunk) })
	g.inputs.hashCache[id] = hash.Sum64()
	return hash.Sum64()
}

func (g *guest) readChunks(fd int, size int64, handleChunk func([]byte)) {
	for offset := int64(0); offset < size; {
		n, _ := unix.Pread(fd, g.buffer[:min(size-offset, int64(len(g.buffer)))], offset)
		if n <= 0 {
			return
		}
		handleChunk(g.buffer[:n])
		offset += int64(n)
	}
}
