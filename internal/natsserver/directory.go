package natsserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
)

const (
	temporaryPrefix = "glovebox-nats-"
	lockFileName    = "nats.lock"
	// markerFileName is created in a temporary directory once that is locked. A directory with
	// no marker may belong to a server that is starting, or to one that takes no lock.
	markerFileName = "locked"
)

// lockDirectory creates and locks the directory at path.
func lockDirectory(path string) (unlock func() error, err error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(path, lockFileName))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data directory %s: %w", path, err)
	} else if !locked {
		return nil, fmt.Errorf("the data directory %s is in use by another glovebox", path)
	}
	return lock.Unlock, nil
}

// createTemporaryDirectory removes the directories of killed servers, and then creates and locks a new one.
func createTemporaryDirectory() (path string, remove func() error, err error) {
	removeStaleDirectories(os.TempDir())
	if path, err = os.MkdirTemp("", temporaryPrefix); err != nil {
		return "", nil, fmt.Errorf("create a temporary directory for NATS: %w", err)
	}
	unlock, err := lockDirectory(path)
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(path))
	}
	remove = func() error { return removeLockedDirectory(path, unlock) }
	if err := os.WriteFile(filepath.Join(path, markerFileName), nil, 0o600); err != nil {
		return "", nil, errors.Join(err, remove())
	}
	return path, remove, nil
}

// removeStaleDirectories removes this user's temporary directories in parent that no process has locked.
// A directory that it fails to remove is tried again by the next server.
func removeStaleDirectories(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		// IsDir is false for a symbolic link.
		if !strings.HasPrefix(entry.Name(), temporaryPrefix) || !entry.IsDir() {
			continue
		}
		if info, err := entry.Info(); err != nil || !info.IsDir() || !isOwnedByCurrentUser(info) {
			continue
		}
		path := filepath.Join(parent, entry.Name())
		if _, err := os.Lstat(filepath.Join(path, markerFileName)); err != nil {
			continue
		}
		lock := flock.New(filepath.Join(path, lockFileName), flock.SetFlag(os.O_RDWR))
		if locked, _ := lock.TryLock(); locked {
			_ = removeLockedDirectory(path, lock.Unlock)
		}
	}
}

// removeLockedDirectory removes the streams first, so that an interrupted removal leaves the marker.
// Windows cannot remove the lock file while it is open.
func removeLockedDirectory(path string, unlock func() error) error {
	return errors.Join(os.RemoveAll(filepath.Join(path, server.JetStreamStoreDir)), unlock(), os.RemoveAll(path))
}
