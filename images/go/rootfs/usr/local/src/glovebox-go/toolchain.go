package main

import (
	"encoding/json/v2"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const cacheDirectory = buildDirectory + "/cache"

// toolchain runs Go's tools on the job's files, and changes those files only through an overlay.
type toolchain struct {
	// overlay maps a path to the file that replaces it. An empty value hides the path.
	overlay  map[string]string
	hasCache bool
}

// runBuild calls build with a toolchain, and removes the intermediate files.
func runBuild(build func(*toolchain) error) error {
	if err := os.Mkdir(buildDirectory, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(buildDirectory)
	return build(&toolchain{overlay: map[string]string{}})
}

func (t *toolchain) runTool(directory, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir = directory
	cmd.Env = append(cmd.Environ(), "XDG_CONFIG_HOME="+libraryDirectory+"/config", "GOCACHE="+cacheDirectory,
		"CGO_ENABLED=0", "GOGC=200", "GOPROXY=off", "GOTOOLCHAIN=local")
	cmd.Stdout = os.Stderr
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run %s: %w", name, err)
	}
	return nil
}

// buildExecutable runs a subcommand of go in directory, to build targets into outputPath.
func (t *toolchain) buildExecutable(directory, outputPath string, subcommand, buildArgs, targets []string) error {
	if !t.hasCache {
		if err := linkCache(); err != nil {
			return err
		}
		t.hasCache = true
	}
	overlayPath := buildDirectory + "/overlay.json"
	if err := writeJSON(overlayPath, map[string]any{"Replace": t.overlay}); err != nil {
		return err
	}
	defaultFlags := []string{"-buildvcs=false", "-ldflags=-s -w", "-overlay=" + overlayPath}
	args := slices.Concat(subcommand, defaultFlags, buildArgs, []string{"-o", outputPath}, targets)
	if err := t.runTool(directory, "go", args...); err != nil {
		return err
	}
	if _, err := exec.LookPath(outputPath); err != nil {
		return fmt.Errorf("go %s produced no executable with build_args %q", subcommand[0], buildArgs)
	}
	return nil
}

// linkCache fills cacheDirectory with symlinks to the image's cache, because GOCACHE must be writable.
func linkCache() error {
	const imageCache = libraryDirectory + "/cache"
	return filepath.WalkDir(imageCache, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		linkPath := cacheDirectory + strings.TrimPrefix(path, imageCache)
		if entry.IsDir() {
			return os.Mkdir(linkPath, 0o700)
		}
		return os.Symlink(path, linkPath)
	})
}

// addFile makes the go command read content at path.
func (t *toolchain) addFile(path string, content []byte) error {
	t.overlay[path] = fmt.Sprintf("%s/overlay-%d", buildDirectory, len(t.overlay))
	return os.WriteFile(t.overlay[path], content, 0o600)
}

// renameSource makes the go command read s under a new name that ends in suffix, and returns
// that name. Diagnostics and stack traces keep the original name.
func (t *toolchain) renameSource(s *source, suffix string) (string, error) {
	name := fmt.Sprintf("glovebox%d%s", len(t.overlay), suffix)
	t.overlay[s.path] = ""
	return name, t.addFile(filepath.Join(s.directory, name), fmt.Appendf(nil, "//line %s:1:1\n%s", s.path, s.content))
}

// addModule makes the go command treat workDirectory as the root of the module modulePath.
func (t *toolchain) addModule(modulePath string) error {
	version := strings.TrimPrefix(strings.Fields(runtime.Version())[0], "go")
	return t.addFile(workDirectory+"/go.mod", fmt.Appendf(nil, "module %q\ngo %s\n", modulePath, version))
}

func writeJSON(path string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
