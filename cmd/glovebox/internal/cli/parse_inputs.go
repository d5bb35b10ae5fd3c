package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/internal/largebuffer"
	"github.com/glovebox/glovebox/job"
)

var errNotRegularFile = errors.New("not a regular file; pass its path as an argument to read a link or device")

// parseInput is a file to parse.
type parseInput struct {
	path string
	// outputName is the path of its Markdown file, relative to --out.
	outputName string
	// walkErr is set if the directory walk could not list path, or if path is not a regular file.
	walkErr error
}

// findParseInputs expands the directories in args. An unreadable path is kept, so that it gets an error result.
func findParseInputs(args []string, outputDirectory string) ([]parseInput, error) {
	var inputs []parseInput
	usedNames := map[string]bool{}
	addInput := func(path, name string, walkErr error) {
		outputName := name + ".md"
		for suffix := 2; usedNames[strings.ToLower(outputName)]; suffix++ {
			outputName = fmt.Sprintf("%s-%d.md", name, suffix)
		}
		usedNames[strings.ToLower(outputName)] = true
		inputs = append(inputs, parseInput{path: path, outputName: outputName, walkErr: walkErr})
	}
	outputInfo, _ := os.Stat(outputDirectory) // If it does not exist, the walk cannot encounter it.
	isOutputDirectory := func(entry fs.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && os.SameFile(info, outputInfo)
	}
	for _, arg := range args {
		if arg == "-" {
			addInput(arg, "stdin", nil)
			continue
		}
		if info, err := os.Stat(arg); err != nil || !info.IsDir() {
			addInput(arg, filepath.Base(arg), nil)
			continue
		}
		// Symbolic links in a directory are not followed: an untrusted link could point to any of the user's files.
		_ = fs.WalkDir(os.DirFS(arg), ".", func(name string, entry fs.DirEntry, err error) error {
			path := filepath.Join(arg, name)
			isHidden := strings.HasPrefix(filepath.Base(name), ".")
			switch {
			case err != nil:
				addInput(path, name, err)
			case name == ".":
			case entry.IsDir():
				if isHidden || isOutputDirectory(entry) {
					return fs.SkipDir
				}
			case isHidden:
			case entry.Type().IsRegular():
				addInput(path, filepath.FromSlash(name), nil)
			default:
				addInput(path, name, errNotRegularFile)
			}
			return nil
		})
	}
	if len(inputs) == 0 {
		return nil, newUsageErrorf("no files found in %s", strings.Join(args, ", "))
	}
	return inputs, nil
}

// readContent reads the file, or stdin if the path is "-". It reads at most attachment.MaxFileBytes+1 bytes.
func (i parseInput) readContent(stdin *os.File) ([]byte, error) {
	if i.walkErr != nil {
		return nil, i.walkErr
	}
	file := stdin
	if i.path != "-" {
		var err error
		if file, err = os.Open(i.path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	var size int64
	if info, err := file.Stat(); err == nil {
		size = info.Size()
	}
	if size > attachment.MaxFileBytes {
		return nil, fmt.Errorf("size of %d bytes exceeds the limit of %v", size, job.Size(attachment.MaxFileBytes))
	}
	return largebuffer.ReadAll(io.LimitReader(file, attachment.MaxFileBytes+1), int(size))
}
