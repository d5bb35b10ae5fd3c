package main

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// standardNamePattern matches the file names that the go command neither ignores nor rejects.
	standardNamePattern = regexp.MustCompile(`^[\pL\d].*\.go$`)
	// ignoredDirectoryPattern matches a path in a directory that the pattern ./... skips.
	ignoredDirectoryPattern = regexp.MustCompile(`/(vendor|testdata|_[^/]*)/`)
)

// source is one file of the job.
type source struct {
	path, directory, name string
	content               []byte
	// syntax is partial if the file has a syntax error, which the compiler reports later.
	syntax *ast.File
}

// readSources reads the files with the given names, which are relative to workDirectory.
func readSources(names []string) ([]*source, error) {
	var sources []*source
	for _, name := range names {
		s := &source{path: filepath.Join(workDirectory, name), name: filepath.Base(name)}
		s.directory = filepath.Dir(s.path)
		var err error
		if s.content, err = os.ReadFile(s.path); err != nil {
			return nil, err
		}
		s.syntax, _ = parser.ParseFile(token.NewFileSet(), s.path, s.content, parser.SkipObjectResolution)
		sources = append(sources, s)
	}
	return sources, nil
}

func (s *source) hasTestName() bool { return strings.HasSuffix(s.name, "_test.go") }

func (s *source) hasStandardName() bool { return standardNamePattern.MatchString(s.name) }

// isInModule reports whether the directory of s, or an ancestor, has a go.mod.
func (s *source) isInModule() bool {
	for directory := s.directory; directory != "/"; directory = filepath.Dir(directory) {
		if _, err := os.Stat(filepath.Join(directory, "go.mod")); err == nil {
			return true
		}
	}
	return false
}

// matchesConstraints reports whether the build constraints of s hold with the -tags flag in buildArgs.
func (s *source) matchesConstraints(buildArgs []string) bool {
	context := build.Default
	context.CgoEnabled = false
	for i, arg := range buildArgs {
		if name, value, hasValue := strings.Cut(arg, "="); name == "-tags" || name == "--tags" {
			if !hasValue && i+1 < len(buildArgs) {
				value = buildArgs[i+1]
			}
			context.BuildTags = strings.Fields(strings.ReplaceAll(value, ",", " "))
		}
	}
	matches, err := context.MatchFile(s.directory, s.name)
	return matches || err != nil // The go command reports a malformed constraint.
}

func (s *source) listImports() []string {
	var importPaths []string
	for _, spec := range s.syntax.Imports {
		if importPath, err := strconv.Unquote(spec.Path.Value); err == nil {
			importPaths = append(importPaths, importPath)
		}
	}
	return importPaths
}

// listTests returns the names of the test, fuzz and example functions of s.
func (s *source) listTests() []string {
	var names []string
	for _, declaration := range s.syntax.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil && s.isTest(function) {
			names = append(names, function.Name.Name)
		}
	}
	return names
}

func (s *source) isTest(function *ast.FuncDecl) bool {
	name, parameters := function.Name.Name, function.Type.Params.List
	if function.Type.Results != nil {
		return false
	}
	if strings.HasPrefix(name, "Example") && len(parameters) == 0 {
		body := s.content[function.Pos()-1 : min(int(function.End()-1), len(s.content))]
		return strings.Contains(strings.ToLower(string(body)), "output:")
	}
	return (strings.HasPrefix(name, "Test") || strings.HasPrefix(name, "Fuzz")) &&
		len(parameters) == 1 && slices.Contains(s.listImports(), "testing")
}

// inferModulePath returns the module path with which sources import each other, or "" if they do not.
func inferModulePath(sources []*source) string {
	for _, importer := range sources {
		for _, importPath := range importer.listImports() {
			if _, err := os.Stat(filepath.Join(build.Default.GOROOT, "src", importPath)); err == nil {
				continue
			}
			for _, imported := range sources {
				suffix := strings.TrimPrefix(imported.directory, workDirectory)
				modulePath, found := strings.CutSuffix(importPath, suffix)
				if found && (suffix != "" || path.Base(importPath) == imported.syntax.Name.Name) {
					return modulePath
				}
			}
		}
	}
	return ""
}
