package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

// Program identifies the code to run.
type Program struct {
	// Path is a file, a directory, or "-" for Stdin.
	Path  string
	Stdin io.Reader
	// Profile is detected from the files if it is empty. A name that is not in
	// the local profile set is accepted, because a remote worker may define it.
	Profile string
	// Entry is the file to run if Path is a directory.
	Entry string
}

// ResolveDirectory returns the local directory that corresponds to the job's working directory.
func (p Program) ResolveDirectory() string {
	if isDirectory(p.Path) {
		return p.Path
	}
	return filepath.Dir(p.Path)
}

// IsDirectory reports whether the program is a directory, and the same one as otherPath.
func (p Program) IsDirectory(otherPath string) bool {
	info, err := os.Stat(p.Path)
	otherInfo, otherErr := os.Stat(otherPath)
	return err == nil && otherErr == nil && info.IsDir() && os.SameFile(info, otherInfo)
}

// AddProgram adds a directory, or a file and the sibling source files that it
// imports. It returns a job with Profile, Entry and Files set.
func (b *Bundle) AddProgram(program Program, profileSet *profiles.Set) (job.Job, error) {
	j := job.Job{Profile: program.Profile}
	var err error
	if isDirectory(program.Path) {
		j.Entry, err = b.addProject(program)
	} else {
		j.Entry, err = b.addScript(program, profileSet)
	}
	if err == nil && j.Profile == "" {
		j.Profile, err = b.detectProfile(j.Entry, profileSet)
	}
	j.Files = b.Files
	return j, err
}

// ReadChecker reads program as AddProgram does, but does not add its files to b.Files.
func (b *Bundle) ReadChecker(program Program, profileSet *profiles.Set) (*job.Checker, error) {
	checkerBundle := &Bundle{inputSize: b.inputSize}
	j, err := checkerBundle.AddProgram(program, profileSet)
	if detectionErr, ok := errors.AsType[*detectionError](err); ok {
		return nil, fmt.Errorf("%w; set its profile with --checker-profile", detectionErr.cause)
	}
	if err != nil {
		return nil, err
	}
	b.inputSize = checkerBundle.inputSize
	b.Warnings = append(b.Warnings, checkerBundle.Warnings...)
	return &job.Checker{Profile: j.Profile, Entry: j.Entry, Files: j.Files}, nil
}

func (b *Bundle) addProject(program Program) (entry string, err error) {
	if err := b.AddPath(".", program.Path); err != nil {
		return "", err
	}
	if len(b.Files) == 0 {
		return "", fmt.Errorf("directory %s has no files to run", program.Path)
	}
	if program.Entry == "" {
		return "", nil
	}
	entry = path.Clean(filepath.ToSlash(program.Entry))
	if b.Files[entry] == nil {
		// Shell completion produces a path relative to the current directory, such as project/main.py.
		entry, _ = ParseFileArgument(program.Entry, program.Path)
	}
	return entry, nil
}

func (b *Bundle) addScript(program Program, profileSet *profiles.Set) (entry string, err error) {
	if program.Entry != "" {
		return "", fmt.Errorf("--entry requires a directory, but %s is not one", program.Path)
	}
	var source []byte
	if program.Path == "-" {
		source, err = b.ReadInput(program.Stdin)
	} else {
		source, err = b.ReadFile(program.Path)
	}
	if err != nil {
		return "", err
	}
	entry = filepath.Base(program.Path)
	var profile *profiles.Profile
	if program.Profile == "" {
		profile, err = findProfileForFile(profileSet, entry, source)
		if err != nil {
			return "", err
		}
	} else if profile, err = profileSet.Get(program.Profile); err != nil {
		return entry, b.addFile(entry, source) // A remote worker may define the profile.
	}

	info, err := os.Stat(program.Path)
	isRegularFile := program.Path != "-" && err == nil && info.Mode().IsRegular()
	if !isRegularFile || job.ValidatePath(entry) != nil {
		entry = cmp.Or(profile.Entry, "input")
	}
	if err := b.addFile(entry, source); err != nil || !isRegularFile {
		return entry, err
	}
	return entry, b.addImports(program.ResolveDirectory(), entry, profile)
}

// detectionError means that a program's language could not be detected.
type detectionError struct {
	cause error
	// advice follows the message of cause, and names the flags that select the language of a job's program.
	advice string
}

func (e *detectionError) Error() string { return e.cause.Error() + e.advice }

// findProfileForFile calls profileSet.DetectProfile, and appends the flag that selects a profile to its error.
func findProfileForFile(profileSet *profiles.Set, name string, source []byte) (*profiles.Profile, error) {
	profile, err := profileSet.DetectProfile(name, source)
	if err != nil {
		return nil, &detectionError{err, ", with --profile"}
	}
	return profile, nil
}

// detectProfile scans all source files, because an import in any of them (pandas, for example) can select the profile.
func (b *Bundle) detectProfile(entry string, profileSet *profiles.Set) (string, error) {
	if entry == "" {
		var err error
		if entry, err = b.findRepresentativeSource(profileSet); err != nil {
			return "", err
		}
	}
	entryProfile, err := findProfileForFile(profileSet, entry, b.Files[entry])
	if err != nil {
		return "", err
	}
	sources := [][]byte{b.Files[entry]}
	for name, content := range b.Files {
		if name != entry && isSourceFile(name, entryProfile) {
			sources = append(sources, truncateForScan(content))
		}
	}
	if len(sources) == 1 {
		return entryProfile.Name, nil
	}
	profile, err := profileSet.DetectProfile(entry, bytes.Join(sources, []byte("\n")))
	if err != nil {
		return "", err
	}
	return profile.Name, nil
}

// findRepresentativeSource returns the name of a file in the project's language. That is the
// language whose default entry is present or, if there is none, the only language present.
func (b *Bundle) findRepresentativeSource(profileSet *profiles.Set) (string, error) {
	entryByProfile := map[string]string{}
	sourceByProfile := map[string]string{}
	for name := range b.Files {
		if profile, err := profileSet.DetectProfile(name, nil); err == nil {
			sourceByProfile[profile.Name] = name
			if name == profile.Entry {
				entryByProfile[profile.Name] = name
			}
		}
	}
	if len(entryByProfile) > 0 {
		sourceByProfile = entryByProfile
	}
	if len(sourceByProfile) > 1 {
		delete(sourceByProfile, "bash") // Projects in any language contain shell scripts.
	}
	switch languages := slices.Sorted(maps.Keys(sourceByProfile)); len(languages) {
	case 1:
		return sourceByProfile[languages[0]], nil
	case 0:
		return "", &detectionError{
			errors.New("no file in the directory has a known extension"), "; select the file to run with --entry",
		}
	default:
		return "", &detectionError{
			fmt.Errorf("the directory contains programs in %s", strings.Join(languages, " and ")),
			"; select one with --entry or --profile",
		}
	}
}
