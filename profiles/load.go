package profiles

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
)

//go:embed builtin/*.yaml
var builtinFiles embed.FS

var loadBuiltinOnce = sync.OnceValue(func() *Set {
	docs, err := readDocuments(builtinFiles, "builtin", "builtin")
	if err != nil {
		panic(err)
	}
	// A test validates the built-in files, so validation is skipped here to save startup time.
	set, err := resolveDocuments(&Set{}, docs, func(*document, *Profile) error { return nil })
	if err != nil {
		panic(err)
	}
	for _, p := range set.byName {
		p.Source = ""
	}
	return set
})

// Builtin returns the profiles that are embedded in the binary.
func Builtin() *Set { return loadBuiltinOnce() }

// Load returns the built-in profiles and those in the .yaml and .yml files of dirs.
// A profile with the name of a built-in profile replaces it. An error in the content
// of a file is a *FileError.
func Load(dirs ...string) (*Set, error) {
	var docs []*document
	for _, dir := range dirs {
		dirDocs, err := readDocuments(os.DirFS(dir), ".", dir)
		if err != nil {
			return nil, err
		}
		docs = append(docs, dirDocs...)
	}
	return resolveDocuments(Builtin(), docs, validateProfile)
}

// readDocuments parses the profile files in dir. displayPath replaces dir in errors and in Profile.Source.
func readDocuments(fileSystem fs.FS, dir, displayPath string) ([]*document, error) {
	entries, err := fs.ReadDir(fileSystem, dir)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, fmt.Errorf("read profile directory %s: %w", displayPath, err)
	}
	var docs []*document
	for _, entry := range entries {
		name := entry.Name()
		extension := getExtension(name)
		if extension != ".yaml" && extension != ".yml" || strings.HasPrefix(name, ".") {
			continue
		}
		data, err := fs.ReadFile(fileSystem, path.Join(dir, name))
		if err != nil {
			return nil, fmt.Errorf("read profile file in %s: %w", displayPath, err)
		}
		doc, err := parseDocument(filepath.Join(displayPath, name), data)
		if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
	if len(docs) == 0 {
		return nil, fmt.Errorf("profile directory %s has no .yaml file", displayPath)
	}
	return docs, nil
}
