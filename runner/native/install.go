package native

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/runner/internal/tools"
)

const (
	toolsSubdir = "tools"
	// toolsRetention is how long an unused layer is kept. It is much longer than a
	// supervisor's lifetime, and each new supervisor updates its layer's mtime.
	toolsRetention = 7 * 24 * time.Hour
)

// installTools copies bundle into the store as an image layer that the supervisor's
// unprivileged UID can read, and returns the layer's path relative to storeDir.
func installTools(bundle tools.Bundle, storeDir string) (string, error) {
	relativePath := filepath.Join(toolsSubdir, bundle.ID)
	dir := filepath.Join(storeDir, relativePath)
	if now := time.Now(); os.Chtimes(dir, now, now) == nil {
		return relativePath, nil
	}
	removeUnusedLayers(filepath.Dir(dir))
	if err := writeLayer(bundle, dir); err != nil {
		return "", fmt.Errorf("install the guest in the image store: %w", err)
	}
	return relativePath, nil
}

func writeLayer(bundle tools.Bundle, dir string) error {
	files, err := bundle.ReadFiles()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	stagingDir, err := os.MkdirTemp(filepath.Dir(dir), "staging")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(stagingDir) }()
	errs := []error{os.MkdirAll(stagingDir+protocol.ToolsDir, 0o755), os.Chmod(filepath.Dir(dir), 0o755)}
	for name, content := range files {
		errs = append(errs, writeExecutable(filepath.Join(stagingDir+protocol.ToolsDir, name), content))
	}
	// Set mode 0755 regardless of umask: the job's host UID does not own these files.
	errs = append(errs, filepath.WalkDir(stagingDir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chmod(path, 0o755))
	}))
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if err := os.Rename(stagingDir, dir); !errors.Is(err, fs.ErrExist) { // ErrExist: another worker installed it.
		return err
	}
	return nil
}

func writeExecutable(path string, content []byte) error {
	// A concurrently forked child would inherit the writable descriptor, and exec would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

func removeUnusedLayers(parentDir string) {
	entries, _ := os.ReadDir(parentDir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > toolsRetention {
			_ = os.RemoveAll(filepath.Join(parentDir, entry.Name()))
		}
	}
}
