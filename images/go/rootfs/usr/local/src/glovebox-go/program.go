package main

import (
	"fmt"
	"regexp"
)

// directivePattern matches the directives that only the go command implements.
var directivePattern = regexp.MustCompile(`(?m)^[ \t]*//go:(embed|debug)`)

// buildProgram builds programPath. In a module it builds the entry's package, and
// otherwise the sources in the entry's directory.
func buildProgram(t *toolchain, entryName string, otherNames, buildArgs []string) error {
	sources, err := readSources(append([]string{entryName}, otherNames...))
	if err != nil {
		return err
	}
	entry := sources[0]
	if name := entry.syntax.Name.Name; name != "main" && name != "" {
		return fmt.Errorf("%s: package %s is not executable; declare package main with a func main, "+
			"or set the job's test field to run the package's tests", entryName, name)
	}
	if entry.isInModule() {
		return t.buildExecutable(entry.directory, programPath, []string{"build"}, buildArgs, []string{"."})
	}
	if len(sources) == 1 && len(buildArgs) == 0 && !directivePattern.Match(entry.content) {
		return buildSingleFile(t, entryName)
	}

	targets := []string{entry.name}
	if !entry.hasStandardName() || entry.hasTestName() {
		if targets[0], err = t.renameSource(entry, ".go"); err != nil {
			return err
		}
	}
	for _, s := range sources[1:] {
		// The go command ignores the build constraints of the files that it is given by name.
		if s.directory == entry.directory && !s.hasTestName() && s.matchesConstraints(buildArgs) {
			targets = append(targets, s.name)
		}
	}
	for i, name := range targets {
		targets[i] = "./" + name
	}
	if modulePath := inferModulePath(sources); modulePath != "" {
		if err := t.addModule(modulePath); err != nil {
			return err
		}
	}
	return t.buildExecutable(entry.directory, programPath, []string{"build"}, buildArgs, targets)
}

// buildSingleFile runs only the compiler and the linker, which avoids the go command's overhead.
func buildSingleFile(t *toolchain, name string) error {
	const (
		importFlag = "-importcfg=" + libraryDirectory + "/importcfg"
		objectPath = buildDirectory + "/main.o"
	)
	err := t.runTool(workDirectory, libraryDirectory+"/tools/compile",
		"-p=main", "-complete", "-dwarf=false", importFlag, "-o", objectPath, name)
	if err != nil {
		return err
	}
	return t.runTool(workDirectory, libraryDirectory+"/tools/link", "-s", "-w", importFlag, "-o", programPath, objectPath)
}
