package bundle

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/glovebox/glovebox/profiles"
)

var getImportPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join([]string{
		`(?m:^[ \t]*(?:from[ \t]+\S+[ \t]+)?import\b.*)`, // Python, JavaScript, Go
		`#[ \t]*include[ \t]*".*`,                        // C, C++
		`\bmod[ \t]+\w+;`,                                // Rust
		`(?m:^[ \t]*(?:source|\.)[ \t].*)`,               // Bash
		`["']\.\.?/[^"'\n]+`,                             // require("./util")
	}, "|"))
})

// maxScannedBytes is the length of the prefix of a source file that is scanned for imports.
const maxScannedBytes = 1 << 20

func truncateForScan(source []byte) []byte { return source[:min(len(source), maxScannedBytes)] }

// addImports adds the source files in directory that entry imports by name, directly or
// transitively. Other files are excluded, because directory may be a home directory.
func (b *Bundle) addImports(directory, entry string, profile *profiles.Profile) error {
	root, err := os.OpenRoot(directory)
	if err != nil {
		return nil // The entry can be readable even if its directory cannot be listed.
	}
	defer root.Close()
	siblings, _ := fs.ReadDir(root.FS(), ".")

	scannedFiles := map[string]bool{}
	importedNames := map[string]bool{}
	isUnscannedSource := func(name string) bool { return isSourceFile(name, profile) && !scannedFiles[name] }
	for len(scannedFiles) < len(b.Files) {
		for name, source := range b.Files {
			if !scannedFiles[name] {
				scannedFiles[name] = true
				collectImports(importedNames, truncateForScan(source), profile)
			}
		}
		for _, sibling := range siblings {
			name := sibling.Name()
			stem, _, _ := strings.Cut(name, ".")
			switch {
			case !importedNames[stem]:
			case sibling.IsDir():
				err = b.addTree(root, name, ".", isUnscannedSource)
			case isUnscannedSource(name):
				err = wrapReadError(name, b.addDirectoryEntry(root, name, name))
			}
			if err != nil {
				return err
			}
		}
	}
	b.removeOtherMainFiles(entry, profile)
	return nil
}

// collectImports adds each identifier in the import statements of source to importedNames.
func collectImports(importedNames map[string]bool, source []byte, profile *profiles.Profile) {
	// Java needs no import for a class in the same directory, so all of its identifiers count.
	if !slices.Contains(profile.Extensions, ".java") {
		statements := getImportPattern().FindAll(bytes.TrimPrefix(source, []byte("\ufeff")), -1)
		source = bytes.Join(statements, []byte("\n"))
	}
	for identifier := range bytes.FieldsFuncSeq(source, isIdentifierSeparator) {
		importedNames[string(identifier)] = true
	}
}

func isIdentifierSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
}

// removeOtherMainFiles removes each file except entry that defines a main function, which would fail to link.
func (b *Bundle) removeOtherMainFiles(entry string, profile *profiles.Profile) {
	if profile.Build == nil {
		return
	}
	for name, source := range b.Files {
		if name != entry && slices.Contains(profile.Extensions, path.Ext(name)) && profile.DefinesMain(source) {
			delete(b.Files, name)
		}
	}
}

func isSourceFile(name string, profile *profiles.Profile) bool {
	extension := path.Ext(name)
	return slices.Contains(profile.Extensions, extension) || slices.Contains(profile.Companions, extension)
}
