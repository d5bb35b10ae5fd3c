//go:build linux

package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/opencontainers/go-digest"
)

// The on-disk layout, relative to the store's directory.
const (
	imagesDir  = "v1/images"
	stagingDir = "v1/staging"
	recordsDir = "v1/names"
	// rootfsName is the name of the root filesystem in the directory of an image.
	rootfsName = "root"
)

// Store is a directory of unpacked images. It is safe for concurrent use.
type Store struct {
	// Logger receives the progress of each unpack, at level info. The default discards it. Set it before the first use.
	Logger *slog.Logger

	dir string
	mu  sync.Mutex
	// imageLocks holds a shared lock on each image that Get returned, until Close.
	imageLocks map[digest.Digest]directoryLock
}

// Image is an unpacked image.
type Image struct {
	// ID is the image ID, in the format that Docker prints.
	ID string
	// Root is the path of the root filesystem. It is valid until the Store is closed.
	Root string
}

// MissingError reports that Ref does not resolve to an image.
type MissingError struct {
	Ref string
	// Cause is not nil if the image's source is unreachable.
	Cause error
}

func (e *MissingError) Error() string {
	if e.Cause != nil {
		return fmt.Sprintf("image %q is not in the store, and its source is unreachable: %v", e.Ref, e.Cause)
	}
	return fmt.Sprintf("image %q does not exist", e.Ref)
}

// Unwrap returns Cause.
func (e *MissingError) Unwrap() error { return e.Cause }

// Open opens the store in dir, creating it if necessary. An empty dir means $GLOVEBOX_STORE,
// else /var/lib/glovebox for root, else glovebox in the user's cache directory.
func Open(dir string) (*Store, error) {
	dir, err := resolveStoreDirectory(dir)
	if err != nil {
		return nil, fmt.Errorf("resolve the image store directory (set GLOVEBOX_STORE): %w", err)
	}
	for _, subdirectory := range []string{imagesDir, stagingDir, recordsDir} {
		if err := makeDirectories(filepath.Join(dir, subdirectory)); err != nil {
			return nil, fmt.Errorf("create the image store (set GLOVEBOX_STORE to a writable directory): %w", err)
		}
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, fmt.Errorf("open the image store: %w", err)
	}
	return &Store{Logger: slog.New(slog.DiscardHandler), dir: dir, imageLocks: map[digest.Digest]directoryLock{}}, nil
}

func resolveStoreDirectory(dir string) (string, error) {
	switch {
	case dir != "":
		return filepath.Abs(dir)
	case os.Getenv("GLOVEBOX_STORE") != "":
		return filepath.Abs(os.Getenv("GLOVEBOX_STORE"))
	case os.Geteuid() == 0:
		return "/var/lib/glovebox", nil
	}
	cacheDir, err := os.UserCacheDir()
	return filepath.Join(cacheDir, "glovebox"), err
}

// Dir returns the store's directory.
func (s *Store) Dir() string { return s.dir }

// Get returns the image that ref resolves to, unpacking it on first use. ref is
// a local Docker image, "oci-archive:PATH" or "registry:REFERENCE". If the
// source is unreachable, Get returns the image that ref last resolved to.
func (s *Store) Get(ctx context.Context, ref string) (Image, error) {
	previous := readRecord(s.getRecordPath(ref))
	source, err := s.resolveSource(ctx, ref, previous)
	if missing, ok := errors.AsType[*MissingError](err); ok && missing.Cause != nil && s.hasImage(previous.ID) {
		source = newRecordedSource(previous)
		err = nil
	}
	if ctx.Err() != nil && err != nil {
		return Image{}, ctx.Err()
	}
	if err != nil {
		return Image{}, err
	}
	defer source.close()

	if s.hasImage(source.id) {
		err = s.acquireImage(ctx, source)
	} else {
		err = s.acquireImageWithProgress(ctx, ref, source)
	}
	if err != nil {
		return Image{}, fmt.Errorf("unpack image %q: %w", ref, err)
	}
	if current := (refRecord{Ref: ref, ID: source.id, Fingerprint: source.fingerprint}); current != previous {
		if err := s.writeRecord(current); err != nil {
			return Image{}, fmt.Errorf("write the record of image %q: %w", ref, err)
		}
		// Without this, every rebuild would leak an unpacked image. The
		// error is ignored because the next Prune retries the removal.
		_, _ = s.Prune(Superseded)
	}
	return Image{ID: source.id.String(), Root: filepath.Join(s.getImagePath(source.id), rootfsName)}, nil
}

// Close unlocks the images that Get returned, so that Prune can remove them. Process exit also unlocks them.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, lock := range s.imageLocks {
		lock.Close()
	}
	clear(s.imageLocks)
	return nil
}

func (s *Store) resolveSource(ctx context.Context, ref string, previous refRecord) (imageSource, error) {
	if archivePath, ok := strings.CutPrefix(ref, "oci-archive:"); ok {
		return s.resolveArchive(ref, archivePath, previous)
	}
	if registryRef, ok := strings.CutPrefix(ref, "registry:"); ok {
		return s.resolveRegistryImage(ctx, ref, registryRef, previous)
	}
	return resolveDockerImage(ctx, ref)
}

func (s *Store) getImagePath(id digest.Digest) string {
	return filepath.Join(s.dir, imagesDir, id.Encoded())
}

func (s *Store) hasImage(id digest.Digest) bool {
	if id.Validate() != nil {
		return false
	}
	_, err := os.Stat(s.getImagePath(id))
	return err == nil
}
