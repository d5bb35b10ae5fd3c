package guest

import (
	"os"

	"golang.org/x/sys/unix"
)

// maxUnchargedBytes is how much memory an agent may write for a container at its own
// cost. It saves the few small files of a typical job their requests to PID 1.
const maxUnchargedBytes = 256 << 10

// chargeFile makes the next size bytes that are written to the empty
// tmpfs file fd count against the container's memory limit.
func (g *guest) chargeFile(fd int, size int64) error {
	if g.assignment == nil || size == 0 {
		return nil
	}
	if total := g.unchargedBytes + size + int64(os.Getpagesize()); total <= maxUnchargedBytes {
		g.unchargedBytes = total
		return nil
	}
	return g.init.AllocateFile(fd, size)
}

// mapChargedMemory maps size bytes that count against the container's memory limit.
func (g *guest) mapChargedMemory(size int64) ([]byte, error) {
	const protection = unix.PROT_READ | unix.PROT_WRITE
	if g.assignment == nil { // The job's filter may deny memfd_create.
		return unix.Mmap(invalidFD, 0, int(size), protection, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	}
	fd, err := unix.MemfdCreate("stdin", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer closeFDs(fd)
	if err := g.init.AllocateFile(fd, size); err != nil {
		return nil, err
	}
	return unix.Mmap(fd, 0, int(size), protection, unix.MAP_SHARED|unix.MAP_POPULATE)
}
