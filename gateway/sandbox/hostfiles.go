package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/internal/largebuffer"
	"github.com/glovebox/glovebox/job"
)

// configurePathArgument returns the format that restricts the host paths in argument to
// o.Directories. If o.Directories is empty, it removes argument from schema instead.
func (o Options) configurePathArgument(schema *jsonschema.Schema, argument string) map[string]gateway.Format {
	if len(o.Directories) == 0 {
		delete(schema.Properties, argument)
		isArgument := func(name string) bool { return name == argument }
		schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, isArgument)
		return nil
	}
	schema.Properties[argument].Description += ". Absolute or relative, under: " + strings.Join(o.Directories, ", ")
	return map[string]gateway.Format{argument: gateway.PathUnder(o.Directories...)}
}

// readHostFile reads path from the first directory in o.Directories that contains it.
func (o Options) readHostFile(path string, maxSize job.Size) ([]byte, error) {
	err := fs.ErrNotExist
	for _, dir := range o.Directories {
		relativePath := path
		if filepath.IsAbs(path) {
			relativePath, _ = filepath.Rel(dir, path) // On error Rel returns "", which IsLocal rejects.
		}
		if !filepath.IsLocal(relativePath) {
			continue
		}
		var content []byte
		if content, err = readFileInRoot(dir, relativePath, maxSize); err == nil {
			return content, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return nil, gateway.Refuse(job.InvalidArgs, "cannot read %q: %v", path, err)
}

// readFileInRoot reads a regular file through an os.Root, so that a symbolic link cannot escape dir.
func readFileInRoot(dir, name string, maxSize job.Size) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a FIFO would block until it has a writer.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case job.Size(info.Size()) > maxSize:
		return nil, fmt.Errorf("size %v exceeds the job's remaining input limit of %v", job.Size(info.Size()), maxSize)
	}
	return largebuffer.ReadAll(io.LimitReader(file, info.Size()), int(info.Size()))
}
