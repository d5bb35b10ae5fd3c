package job

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// ConflictPolicy selects the action of Files.Write when a path already exists with different content.
type ConflictPolicy int

const (
	// Refuse preserves the existing file and returns an error that matches fs.ErrExist.
	Refuse ConflictPolicy = iota
	// KeepBoth preserves the existing file and writes chart.png as chart-2.png.
	KeepBoth
	// Replace overwrites an existing regular file. It fails for any other file type.
	Replace
)

// Write saves untrusted files under dir, which it creates. It follows no symbolic
// link inside dir, sets no executable bit, and skips a file that already has the same
// content. A failure on one file does not stop the others. The returned map gives,
// for each saved file, its actual path relative to dir.
func (f Files) Write(dir string, onConflict ConflictPolicy) (map[string]string, error) {
	if err := f.Validate(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	savedPaths := make(map[string]string, len(f))
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if savedPath, err := f.writeFile(root, name, onConflict); err != nil {
			errs = append(errs, fmt.Errorf("write %s: %w", quoteTruncated(name), err))
		} else {
			savedPaths[name] = savedPath
		}
	}
	return savedPaths, errors.Join(errs...)
}

func (f Files) writeFile(root *os.Root, name string, onConflict ConflictPolicy) (savedPath string, err error) {
	dir, base := path.Split(name)
	parent, err := createDirectories(root, dir)
	if err != nil {
		return "", err
	}
	defer parent.Close()

	candidate := base
	for suffix := 2; ; suffix++ {
		err := createFile(parent, candidate, f[name])
		switch {
		case err == nil, errors.Is(err, fs.ErrExist) && hasContent(parent, candidate, f[name]):
			return dir + candidate, nil
		case !errors.Is(err, fs.ErrExist), onConflict == Refuse:
			return "", err
		case onConflict == Replace:
			return name, replaceFile(parent, base, f[name])
		}
		// Skip suffixes that would collide with another path in f.
		for f.hasPath(dir + addNumericSuffix(base, suffix)) {
			suffix++
		}
		candidate = addNumericSuffix(base, suffix)
	}
}

func (f Files) hasPath(name string) bool {
	_, found := f[name]
	return found
}

// createDirectories creates and opens dir one component at a time, because os.Root
// follows a symbolic link whose target is inside the root.
func createDirectories(root *os.Root, dir string) (*os.Root, error) {
	current, err := root.OpenRoot(".")
	for component := range strings.SplitSeq(dir, "/") {
		if err != nil || component == "" {
			break
		}
		parent := current
		current, err = createDirectory(parent, component)
		parent.Close()
	}
	return current, err
}

func createDirectory(parent *os.Root, name string) (*os.Root, error) {
	if err := parent.Mkdir(name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if info, err := parent.Lstat(name); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is a link or a file, not a directory: %w", quoteTruncated(name), fs.ErrExist)
	}
	return parent.OpenRoot(name)
}

// createFile uses O_EXCL, which fails on any symbolic link, including a dangling one.
func createFile(dir *os.Root, name string, content []byte) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, dir.Remove(name))
	}
	return nil
}

// hasContent reports whether name is a regular file whose bytes equal content.
func hasContent(dir *os.Root, name string, content []byte) bool {
	info, err := dir.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(content)) {
		return false
	}
	existing, err := dir.ReadFile(name)
	return err == nil && bytes.Equal(existing, content)
}

// replaceFile renames a temporary file over name, so other hard links to the existing file are not modified.
func replaceFile(dir *os.Root, name string, content []byte) error {
	if info, err := dir.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a link, directory or device, not a regular file: %w", quoteTruncated(name), fs.ErrExist)
	}
	temporaryName := ".glovebox-" + rand.Text()
	if err := createFile(dir, temporaryName, content); err != nil {
		return err
	}
	if err := dir.Rename(temporaryName, name); err != nil {
		return errors.Join(err, dir.Remove(temporaryName))
	}
	return nil
}

// addNumericSuffix inserts "-suffix" before the extension of base, which preserves the file type association.
func addNumericSuffix(base string, suffix int) string {
	extension := path.Ext(base)
	if extension == base {
		extension = ""
	}
	return strings.TrimSuffix(base, extension) + "-" + strconv.Itoa(suffix) + extension
}
