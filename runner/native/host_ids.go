package native

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A root worker maps each supervisor to its own block of host IDs, in a range that
// user accounts, subordinate IDs and systemd's containers do not use.
const (
	firstHostID      = 0x7000_0000
	hostIDBlockSize  = 1 << 16
	hostIDBlockCount = 4000
)

const (
	hostIDLockName = "host-ids.lock"
	// userNamespacePath is the same inode for all processes that share IDs, even if they share no file system.
	userNamespacePath = "/proc/self/ns/user"
)

// hostIDBlock is a reservation of host IDs. It consists of locks on one byte of two files, so it ends with its process.
//
// The lock in the image store excludes the workers that use that store. The lock on userNamespacePath excludes all
// others, such as those in other containers. Any user can lock that file, so it is ignored if it leaves no block.
type hostIDBlock struct {
	firstID   int
	lockFiles []*os.File
}

// reserveHostIDs returns a block that no other supervisor on this host has. The caller must call release.
func reserveHostIDs(storeDir string) (*hostIDBlock, error) {
	storeFile, err := os.OpenFile(filepath.Join(storeDir, hostIDLockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("reserve host IDs: %w", err)
	}
	namespaceFile, err := os.Open(userNamespacePath)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("reserve host IDs: %w", err), storeFile.Close())
	}
	block := &hostIDBlock{lockFiles: []*os.File{storeFile, namespaceFile}}
	for _, lockFiles := range [][]*os.File{block.lockFiles, {storeFile}} {
		// A random start makes it unlikely that a block is reused while a killed worker's containers are exiting.
		firstIndex := rand.IntN(hostIDBlockCount)
		for offset := range hostIDBlockCount {
			index := (firstIndex + offset) % hostIDBlockCount
			if err = lockByte(lockFiles, index); err == nil {
				block.firstID = firstHostID + index*hostIDBlockSize
				return block, nil
			}
		}
	}
	block.release()
	return nil, fmt.Errorf("reserve one of %d blocks of host IDs in %s: %w", hostIDBlockCount, storeFile.Name(), err)
}

// lockByte locks the byte at index in all of files, or in none. A namespace file is read-only, which allows only
// a shared lock, so it takes one and then checks for another. Of two concurrent callers, at most one succeeds.
func lockByte(files []*os.File, index int) (err error) {
	for _, file := range files {
		conflict := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(index), Len: 1}
		err = errors.Join(err,
			unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: int64(index), Len: 1}),
			unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &conflict))
		if err == nil && conflict.Type != unix.F_UNLCK {
			err = unix.EBUSY
		}
	}
	if err != nil {
		for _, file := range files {
			_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
		}
	}
	return err
}

// release does nothing if b is nil.
func (b *hostIDBlock) release() {
	if b != nil {
		for _, file := range b.lockFiles {
			_ = file.Close()
		}
	}
}
