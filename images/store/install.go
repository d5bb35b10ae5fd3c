//go:build linux

package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sys/unix"
)

// lockRetryInterval is the delay between attempts to lock an image that another worker is unpacking.
const lockRetryInterval = 20 * time.Millisecond

// acquireImage returns when the image is unpacked, by this or another worker, and s holds a shared lock on it.
func (s *Store) acquireImage(ctx context.Context, source imageSource) error {
	lockOrInstall := func() (directoryLock, error) {
		lock, err := tryLockDirectory(s.getImagePath(source.id), unix.LOCK_SH)
		if errors.Is(err, fs.ErrNotExist) {
			lock, err = s.installImage(ctx, source)
		}
		if err != nil && !errors.Is(err, errLockContended) {
			return 0, backoff.Permanent(err)
		}
		return lock, err
	}
	// Only ctx limits the wait: the time to unpack an image has no upper bound.
	lock, err := backoff.Retry(ctx, lockOrInstall,
		backoff.WithBackOff(backoff.NewConstantBackOff(lockRetryInterval)), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return backoff.LastError(err)
	}
	s.retainLock(source.id, lock)
	return nil
}

// installImage unpacks source into a staging directory and renames that, so
// an image is either complete or absent. It returns a shared lock on the image.
func (s *Store) installImage(ctx context.Context, source imageSource) (directoryLock, error) {
	stagingPath := filepath.Join(s.dir, stagingDir, source.id.Encoded())
	if err := os.Mkdir(stagingPath, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return 0, err
	}
	lock, err := tryLockDirectory(stagingPath, unix.LOCK_EX)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, errLockContended
	}
	if err != nil {
		return 0, err
	}
	if s.hasImage(source.id) {
		err = errLockContended // Another worker installed it; the retry locks that copy.
	} else {
		err = stageImage(ctx, stagingPath, lock, source)
	}
	if err == nil {
		err = os.Rename(stagingPath, s.getImagePath(source.id))
	}
	if err != nil {
		defer lock.Close()
		return 0, errors.Join(err, os.RemoveAll(stagingPath))
	}
	if err := lock.downgradeToShared(); err != nil {
		lock.Close()
		return 0, err
	}
	return lock, nil
}

// stageImage unpacks source into stagingPath, on which the caller holds lock.
func stageImage(ctx context.Context, stagingPath string, lock directoryLock, source imageSource) error {
	root := filepath.Join(stagingPath, rootfsName)
	if err := os.RemoveAll(root); err != nil { // A killed worker may have left a partial tree.
		return err
	}
	if err := unpackImage(ctx, root, source); err != nil {
		return err
	}
	if err := os.Chmod(stagingPath, directoryMode); err != nil {
		return err
	}
	// Sync before the rename, so that a power failure cannot leave an image directory with missing contents.
	return unix.Syncfs(int(lock))
}

// retainLock keeps lock until Close, or closes it if s already holds a lock on id.
func (s *Store) retainLock(id digest.Digest, lock directoryLock) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, isLocked := s.imageLocks[id]; isLocked {
		lock.Close()
		return
	}
	s.imageLocks[id] = lock
}
