// Package tools locates the glovebox files that are mounted read-only at
// protocol.ToolsDir in each container. They are not part of any image, so upgrading
// glovebox requires no image rebuild. It trusts the directories that it searches.
package tools

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/runner/internal/python"
)

// Bundle is the guest executable, the Python scripts and a profile's tools.
type Bundle struct {
	// ID changes whenever a file does. It is a hash of the files' metadata, which
	// is faster to read than their content.
	ID    string
	paths map[string]string
}

// FindBundle locates the guest and toolNames in $GLOVEBOX_TOOLS if it is set, and
// otherwise in the directory of the running executable and in ../libexec/glovebox.
func FindBundle(toolNames []string) (Bundle, error) {
	dirs, err := getSearchDirs()
	if err != nil {
		return Bundle{}, err
	}
	bundle := Bundle{paths: map[string]string{}}
	hash := sha256.New()
	scripts := python.ReadScripts()
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		hash.Write(scripts[name])
	}
	for _, name := range append([]string{protocol.GuestName}, toolNames...) {
		var stat unix.Stat_t
		for _, dir := range dirs {
			if path := filepath.Join(dir, name); unix.Stat(path, &stat) == nil {
				bundle.paths[name] = path
				break
			}
		}
		if bundle.paths[name] == "" {
			return Bundle{}, fmt.Errorf("%s not found in %s; run `make build`, which installs it next to glovebox, "+
				"or set GLOVEBOX_TOOLS to its directory", name, dirs[0])
		}
		_, _ = fmt.Fprintln(hash, name, stat.Ino, stat.Size, stat.Mtim, stat.Ctim)
	}
	bundle.ID = hex.EncodeToString(hash.Sum(nil)[:12])
	return bundle, nil
}

func getSearchDirs() ([]string, error) {
	if dir := os.Getenv("GLOVEBOX_TOOLS"); dir != "" {
		dir, err := filepath.Abs(dir)
		return []string{dir}, err
	}
	executablePath, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("locate the running executable: %w", err)
	}
	dir := filepath.Dir(executablePath)
	return []string{dir, filepath.Join(dir, "..", "libexec", "glovebox")}, nil
}

// ReadFiles returns the content of each file in the bundle, indexed by name.
func (b Bundle) ReadFiles() (map[string][]byte, error) {
	files := python.ReadScripts()
	for name, path := range b.paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files[name] = content
	}
	return files, nil
}
