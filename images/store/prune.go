//go:build linux

package store

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"
	"golang.org/x/sys/unix"
)

// Scope selects the images that Prune may remove.
type Scope int

const (
	// Superseded selects the images that no recorded reference resolves to.
	Superseded Scope = iota
	// Unused selects all images that no open Store has locked.
	Unused
)

// Prune removes the images in scope, and the staging directories of killed
// workers. It never removes an image that an open Store has returned, in this
// process or another. It returns the IDs of the removed images.
func (s *Store) Prune(scope Scope) ([]string, error) {
	imageEntries, err := os.ReadDir(filepath.Join(s.dir, imagesDir))
	if err != nil {
		return nil, err
	}
	var removedIDs []string
	var errs []error
	for _, entry := range imageEntries {
		id := digest.NewDigestFromEncoded(digest.SHA256, entry.Name())
		errs = append(errs, runIfUnlocked(s.getImagePath(id), func(path string) error {
			// Read the records under the lock: a worker writes its record before it unlocks the image.
			if isReferenced, err := s.isReferenced(id); err != nil || isReferenced && scope == Superseded {
				return err
			}
			removedIDs = append(removedIDs, id.String())
			return os.Rename(path, filepath.Join(s.dir, stagingDir, rand.Text()))
		}))
	}
	stagingEntries, err := os.ReadDir(filepath.Join(s.dir, stagingDir))
	for _, entry := range stagingEntries {
		errs = append(errs, runIfUnlocked(filepath.Join(s.dir, stagingDir, entry.Name()), os.RemoveAll))
	}
	return removedIDs, errors.Join(append(errs, err)...)
}

// isReferenced reports whether any refRecord points to id.
func (s *Store) isReferenced(id digest.Digest) (bool, error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, recordsDir))
	for _, entry := range entries {
		if readRecord(filepath.Join(s.dir, recordsDir, entry.Name())).ID == id {
			return true, nil
		}
	}
	return false, err
}

// runIfUnlocked calls action under an exclusive lock on path. It does nothing if path is locked or missing.
func runIfUnlocked(path string, action func(path string) error) error {
	lock, err := tryLockDirectory(path, unix.LOCK_EX)
	if errors.Is(err, errLockContended) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	return action(path)
}
