//go:build linux

package store

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
)

const (
	directoryMode = 0o755

	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// extractor applies layers to root, which no other user can access. Symlinks in
// an entry's parent directories resolve as if root were "/", and the final path
// component is never followed, so no entry can escape root.
type extractor struct {
	root string
	// resolvedDirectories maps a directory in the image to its host path. Every removal clears it.
	resolvedDirectories map[string]string
	// currentLayerPaths contains the paths that the current layer created. Its whiteouts do not remove them.
	currentLayerPaths map[string]bool
	directoryModTimes map[string]time.Time
	copyBuffer        []byte
}

func newExtractor(root string) (*extractor, error) {
	return &extractor{
		root: root, resolvedDirectories: map[string]string{}, directoryModTimes: map[string]time.Time{},
		copyBuffer: make([]byte, streamBufferBytes),
	}, makeDirectories(root)
}

func (e *extractor) startLayer() { e.currentLayerPaths = map[string]bool{} }

func (e *extractor) applyEntry(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader || path.Clean("/"+header.Name) == "/" {
		return nil
	}
	target, err := e.resolveEntryPath(header.Name)
	if err != nil {
		return err
	}
	directory := filepath.Dir(target)
	base := filepath.Base(target)
	if base == opaqueMarker {
		return e.applyOpaqueWhiteout(directory)
	}
	if removedName, isWhiteout := strings.CutPrefix(base, whiteoutPrefix); isWhiteout {
		if removedName == "" || removedName == "." || removedName == ".." {
			return fmt.Errorf("whiteout must name a file, got %q", removedName)
		}
		return e.applyWhiteout(filepath.Join(directory, removedName))
	}
	for p := target; p != e.root && !e.currentLayerPaths[p]; p = filepath.Dir(p) {
		e.currentLayerPaths[p] = true
	}
	err = e.createEntry(target, header, content)
	if errors.Is(err, fs.ErrExist) {
		if err = e.removePath(target); err == nil {
			err = e.createEntry(target, header, content)
		}
	}
	return err
}

// resolveEntryPath returns the host path of the entry name, and creates its parent directories.
func (e *extractor) resolveEntryPath(name string) (string, error) {
	directory, base := path.Split(path.Clean("/" + name))
	hostDirectory, found := e.resolvedDirectories[directory]
	if !found {
		var err error
		if hostDirectory, err = securejoin.SecureJoin(e.root, directory); err != nil {
			return "", err
		}
		if err := makeDirectories(hostDirectory); err != nil {
			return "", err
		}
		e.resolvedDirectories[directory] = hostDirectory
	}
	return filepath.Join(hostDirectory, base), nil
}

// createEntry returns fs.ErrExist, without reading content, if a conflicting file exists at target.
func (e *extractor) createEntry(target string, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		err := unix.Mkdir(target, 0o700)
		if err != nil && !isDirectory(target) {
			return err
		}
		e.directoryModTimes[target] = header.ModTime
		return os.Chmod(target, computeJobMode(header)|0o700)
	case tar.TypeReg, tar.TypeGNUSparse:
		return e.writeFile(target, header, content)
	case tar.TypeSymlink:
		return unix.Symlink(header.Linkname, target)
	case tar.TypeLink:
		linkTarget, err := e.resolveEntryPath(header.Linkname)
		if err != nil {
			return err
		}
		return unix.Linkat(unix.AT_FDCWD, linkTarget, unix.AT_FDCWD, target, 0)
	default: // Device nodes would expose host devices, and a FIFO would be shared by all jobs of the image.
		return e.removePath(target)
	}
}

func (e *extractor) writeFile(target string, header *tar.Header, content io.Reader) error {
	fd, err := unix.Open(target, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), target)
	// The wrapper hides file.ReadFrom, so that CopyBuffer uses copyBuffer.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, e.copyBuffer)
	// Preserve the mtime: Python discards a .pyc file if its source's mtime differs.
	return errors.Join(err, file.Chmod(computeJobMode(header)), file.Close(),
		os.Chtimes(target, header.ModTime, header.ModTime))
}

// computeJobMode grants all users the read and execute permissions that the job's UID has in the image,
// because the store does not preserve owners. It clears setuid, setgid, and group and other write bits.
func computeJobMode(header *tar.Header) fs.FileMode {
	mode := header.FileInfo().Mode().Perm()
	jobPermissions := mode
	switch {
	case header.Uid == protocol.UID:
		jobPermissions >>= 6
	case header.Gid == protocol.UID:
		jobPermissions >>= 3
	}
	return (jobPermissions&0o5)*0o111 | mode&0o200
}

// applyWhiteout removes the files that earlier layers created at or below target.
func (e *extractor) applyWhiteout(target string) error {
	if !e.currentLayerPaths[target] {
		return e.removePath(target)
	}
	if isDirectory(target) {
		return e.applyOpaqueWhiteout(target)
	}
	return nil
}

func (e *extractor) applyOpaqueWhiteout(directory string) error {
	children, err := os.ReadDir(directory)
	for _, child := range children {
		err = errors.Join(err, e.applyWhiteout(filepath.Join(directory, child.Name())))
	}
	return err
}

func (e *extractor) removePath(target string) error {
	clear(e.resolvedDirectories)
	return os.RemoveAll(target)
}

// restoreDirectoryTimes restores directory mtimes, which caches such as fontconfig's are validated against.
func (e *extractor) restoreDirectoryTimes() error {
	return filepath.WalkDir(e.root, func(path string, entry fs.DirEntry, err error) error {
		if modTime, found := e.directoryModTimes[path]; err == nil && found && entry.IsDir() {
			return os.Chtimes(path, modTime, modTime)
		}
		return err
	})
}

func isDirectory(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// makeDirectories is like os.MkdirAll, but sets directoryMode regardless of the umask,
// because containers access the store under other host UIDs.
func makeDirectories(path string) error {
	err := os.Mkdir(path, directoryMode)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path {
		if err = makeDirectories(filepath.Dir(path)); err == nil {
			err = os.Mkdir(path, directoryMode)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.Chmod(path, directoryMode)
}
