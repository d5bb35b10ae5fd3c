package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// testBinary is the compiled tests of one package.
type testBinary struct {
	Path, Directory string
	// RunPattern, if set, is the default value of -test.run.
	RunPattern string
}

// buildTests builds one testBinary per package, and lists them in testIndexPath. If hasEntry is
// set, the first name selects one package and, if that file declares tests, only those tests.
func buildTests(t *toolchain, names []string, hasEntry bool, buildArgs []string) error {
	sources, err := readSources(names)
	if err != nil {
		return err
	}
	var binaries []testBinary
	for i, s := range sources {
		isEntry := hasEntry && i == 0
		isSelected := hasEntry && s.directory == sources[0].directory ||
			!hasEntry && !ignoredDirectoryPattern.MatchString(s.path)
		if !isSelected {
			continue
		}
		isTestFile, err := prepareTestFile(t, s, buildArgs)
		if err != nil {
			return err
		}
		if !isTestFile || slices.ContainsFunc(binaries, func(b testBinary) bool { return b.Directory == s.directory }) {
			continue
		}
		binary := testBinary{Path: fmt.Sprintf("%s/%d.test", testDirectory, len(binaries)), Directory: s.directory}
		tests := slices.DeleteFunc(s.listTests(), func(name string) bool { return name == "TestMain" })
		if isEntry && len(tests) > 0 {
			binary.RunPattern = "^(" + strings.Join(tests, "|") + ")$"
		}
		binaries = append(binaries, binary)
	}
	if slices.ContainsFunc(sources, func(s *source) bool { return !s.isInModule() }) {
		if err := t.addModule(cmp.Or(inferModulePath(sources), "solution")); err != nil {
			return err
		}
	}
	if err := os.Mkdir(testDirectory, 0o700); err != nil {
		return err
	}
	for _, binary := range binaries {
		err := t.buildExecutable(binary.Directory, binary.Path, []string{"test", "-c", "-vet=off"}, buildArgs, []string{"."})
		if err != nil {
			return err
		}
	}
	return writeJSON(testIndexPath, binaries)
}

// prepareTestFile reports whether s is a test file, and renames it if the go command would not treat it as one.
func prepareTestFile(t *toolchain, s *source, buildArgs []string) (isTestFile bool, err error) {
	if s.hasStandardName() && !s.matchesConstraints(buildArgs) {
		return false, nil
	}
	if s.hasStandardName() && s.hasTestName() {
		return true, nil
	}
	// A file such as main.go or tests.go may declare tests, with or without the solution.
	if len(s.listTests()) == 0 {
		return false, nil
	}
	_, err = t.renameSource(s, "_test.go")
	return true, err
}

// formatPackageName returns the directory of b, relative to workDirectory.
func (b testBinary) formatPackageName() string {
	name, _ := filepath.Rel(workDirectory, b.Directory) // Both paths are absolute, so Rel cannot fail.
	return name
}
