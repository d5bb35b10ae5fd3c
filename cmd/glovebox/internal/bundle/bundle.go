// Package bundle collects a job's files from the local file system. It trusts
// the paths on the command line, but not the contents of a directory, which may
// come from any source: it follows no symbolic link out of that directory.
package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/largebuffer"
	"github.com/glovebox/glovebox/job"
)

// Bundle collects a job's files, and stops reading at job.MaxInputBytes or job.MaxFiles.
type Bundle struct {
	Files job.Files
	// Warnings has one message for each directory entry that was skipped because of its type or name.
	Warnings []string
	// ExcludedPaths are the files and directories to omit from a directory: the results of
	// earlier jobs, and the cases and the checker, which the program must not see.
	ExcludedPaths []string

	inputSize job.Size
}

// RemainingBytes returns the size of the input that can still be added.
func (b *Bundle) RemainingBytes() int64 { return int64(job.MaxInputBytes - b.inputSize) }

// ReadInput reads reader to EOF, and counts the bytes against job.MaxInputBytes.
func (b *Bundle) ReadInput(reader io.Reader) ([]byte, error) {
	remainingBytes := b.RemainingBytes()
	fileSize := getRegularFileSize(reader)
	limitedReader := io.LimitReader(reader, remainingBytes+1)
	var content []byte
	var err error
	if fileSize <= remainingBytes {
		content, err = largebuffer.ReadAll(limitedReader, int(fileSize))
	}
	if max(fileSize, int64(len(content))) > remainingBytes {
		return nil, fmt.Errorf("total job input exceeds the limit of %v", job.MaxInputBytes)
	}
	b.inputSize += job.Size(len(content))
	return content, err
}

// getRegularFileSize returns the size of reader, or 0 if it is not a regular file.
func getRegularFileSize(reader io.Reader) int64 {
	if file, ok := reader.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

// ReadFile calls ReadInput on sourcePath, which may be a pipe such as /dev/stdin.
func (b *Bundle) ReadFile(sourcePath string) ([]byte, error) {
	file, err := os.Open(sourcePath)
	if err != nil {
		return nil, wrapReadError(sourcePath, err)
	}
	defer file.Close()
	content, err := b.ReadInput(file)
	return content, wrapReadError(sourcePath, err)
}

// AddPath adds the file or directory at sourcePath under name. For a directory,
// the name "." selects the job's working directory.
func (b *Bundle) AddPath(name, sourcePath string) error {
	if isDirectory(sourcePath) {
		return b.addDirectory(name, sourcePath, func(string) bool { return true })
	}
	content, err := b.ReadFile(sourcePath)
	if err != nil {
		return err
	}
	return wrapReadError(sourcePath, b.addFile(name, content))
}

// addDirectory adds the files under sourcePath that shouldInclude accepts, and prepends prefix to their names.
func (b *Bundle) addDirectory(prefix, sourcePath string, shouldInclude func(name string) bool) error {
	root, err := os.OpenRoot(sourcePath)
	if err != nil {
		return wrapReadError(sourcePath, err)
	}
	defer root.Close()
	return b.addTree(root, ".", prefix, shouldInclude)
}

// addFile stores content, which ReadInput has already counted, under name.
func (b *Bundle) addFile(name string, content []byte) error {
	if existing, found := b.Files[name]; found {
		if !bytes.Equal(existing, content) {
			return fmt.Errorf("another file is already named %q; rename one with --file NAME=PATH", name)
		}
		b.inputSize -= job.Size(len(content))
		return nil
	}
	if len(b.Files) == job.MaxFiles {
		return fmt.Errorf("job exceeds the limit of %d files", job.MaxFiles)
	}
	if b.Files == nil {
		b.Files = job.Files{}
	}
	b.Files[name] = content
	return nil
}

// addTree adds the files under directory in root that shouldInclude accepts, and prepends prefix to their names.
func (b *Bundle) addTree(root *os.Root, directory, prefix string, shouldInclude func(name string) bool) error {
	return fs.WalkDir(root.FS(), directory, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return wrapReadError(filepath.Join(root.Name(), name), err)
		case name == ".":
			return nil
		case entry.IsDir() && (isGeneratedDirectory(root, name) || b.isExcluded(root, name)):
			return fs.SkipDir
		case entry.IsDir(), isHidden(name), !shouldInclude(name):
			return nil
		}
		err = b.addDirectoryEntry(root, name, path.Join(prefix, name))
		return wrapReadError(filepath.Join(root.Name(), name), err)
	})
}

// addDirectoryEntry adds the file at name in root as nameInJob, or records a warning if it must be skipped.
func (b *Bundle) addDirectoryEntry(root *os.Root, name, nameInJob string) error {
	if b.isExcluded(root, name) {
		return nil
	}
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		b.addWarningf("skipped %q: not a regular file inside its directory; pass it with --file to include it", name)
		return nil
	}
	if err := job.ValidatePath(nameInJob); err != nil {
		b.addWarningf("skipped %q: file name %v", name, err)
		return nil
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := b.ReadInput(file)
	if err != nil {
		return err
	}
	return b.addFile(nameInJob, content)
}

func (b *Bundle) addWarningf(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

func isDirectory(filePath string) bool {
	info, err := os.Stat(filePath)
	return err == nil && info.IsDir()
}

// isHidden reports whether name is a dotfile, such as .env or .git, which untrusted code must not receive.
func isHidden(name string) bool { return strings.HasPrefix(path.Base(name), ".") }

// isGeneratedDirectory reports whether directory is hidden, a cache or a virtual environment.
func isGeneratedDirectory(root *os.Root, directory string) bool {
	if isHidden(directory) || path.Base(directory) == "__pycache__" {
		return true
	}
	for _, markerFile := range []string{"pyvenv.cfg", "CACHEDIR.TAG"} {
		if _, err := root.Lstat(path.Join(directory, markerFile)); err == nil {
			return true
		}
	}
	return false
}

// isExcluded reports whether name in root is one of b.ExcludedPaths.
func (b *Bundle) isExcluded(root *os.Root, name string) bool {
	return slices.ContainsFunc(b.ExcludedPaths, func(excludedPath string) bool {
		excludedInfo, err := os.Stat(excludedPath)
		if err != nil {
			return false
		}
		info, err := root.Stat(name)
		return err == nil && os.SameFile(info, excludedInfo)
	})
}

// wrapReadError replaces the operation and path of an fs.PathError with sourcePath. It returns nil if err is nil.
func wrapReadError(sourcePath string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", sourcePath, err)
}

// ParseFileArgument parses a --file value, which is PATH or NAME=PATH. The
// default name is PATH relative to programDirectory or, failing that, to the
// current directory. For a PATH outside both, it is the base name.
func ParseFileArgument(value, programDirectory string) (name, sourcePath string) {
	if _, err := os.Lstat(value); err != nil {
		if name, sourcePath, found := strings.Cut(value, "="); found {
			return path.Clean(name), sourcePath
		}
	}
	absolutePath, _ := filepath.Abs(value)
	for _, directory := range []string{programDirectory, "."} {
		absoluteDirectory, _ := filepath.Abs(directory)
		relativePath, err := filepath.Rel(absoluteDirectory, absolutePath)
		if err == nil && filepath.IsLocal(relativePath) {
			return filepath.ToSlash(relativePath), value
		}
	}
	return filepath.Base(absolutePath), value
}
