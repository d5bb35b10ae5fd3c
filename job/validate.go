package job

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/glovebox/glovebox/job/pathset"
)

// Limits that apply to every job or result, regardless of its profile.
const (
	MaxFiles      = 10_000
	MaxInputBytes = 256 * MiB
	// MaxResultBytes is the maximum total size of one result's streams and files.
	MaxResultBytes = 512 * MiB
	MaxCases       = 1_000
	MaxArgs        = 4_096
	MaxArgBytes    = 128*KiB - 1 // Linux's limit on one argument, applied to the total of all arguments.
	MaxPathBytes   = 1_024
	MaxIDBytes     = 128
	maxNameBytes   = 255
	maxQuotedRunes = 80
)

const plainTextErrorFormat = "must be at most %d bytes of UTF-8 with no control characters, got %d bytes"

// InvalidError reports the field of a job or result that failed validation, and the reason.
type InvalidError struct {
	Field  string
	Reason string
}

// Error implements the error interface.
func (e *InvalidError) Error() string { return e.Field + ": " + e.Reason }

// Invalidf returns an *InvalidError for field, with a formatted reason.
func Invalidf(field, format string, args ...any) error {
	return &InvalidError{Field: field, Reason: fmt.Sprintf(format, args...)}
}

// PrefixField prepends prefix to the Field of an *InvalidError. It returns any other err unchanged.
func PrefixField(prefix string, err error) error {
	if invalidErr, isInvalid := errors.AsType[*InvalidError](err); isInvalid {
		return &InvalidError{Field: prefix + invalidErr.Field, Reason: invalidErr.Reason}
	}
	return err
}

// Validate runs every check that does not depend on the profile. The error is an *InvalidError.
func (j Job) Validate() error {
	if err := ValidateID(j.ID); err != nil {
		return err
	}
	if err := validateProgram(j.Profile, j.Entry, j.Files); err != nil {
		return err
	}
	if size := Size(j.InputBytes()); size > MaxInputBytes {
		return Invalidf("files", "input size %v is above the limit of %v", size, MaxInputBytes)
	}
	if j.StdinOpen && len(j.Cases) > 0 {
		return Invalidf("stdin_open", "cannot be used with cases")
	}
	if err := validateRunParameters("", j.Args, j.Limits); err != nil {
		return err
	}
	if err := validateArguments("build_args", j.BuildArgs); err != nil {
		return err
	}
	if err := j.validateGrading(); err != nil {
		return err
	}
	return validateCases(j.Cases)
}

// validateProgram validates the fields that a job and a checker have in common.
func validateProgram(profile, entry string, files Files) error {
	if err := ValidateProfileName(profile); err != nil {
		return err
	}
	if len(files) == 0 {
		return Invalidf("files", "at least one file is required")
	}
	if err := files.Validate(); err != nil {
		return err
	}
	if _, found := files[entry]; entry != "" && !found {
		return Invalidf("entry", "%s is not a path in files", quoteTruncated(entry))
	}
	return nil
}

// validateGrading validates Tolerance, Checker and Test, which select how a job is judged.
func (j Job) validateGrading() error {
	switch {
	case j.Tolerance != nil && (*j.Tolerance < 0 || math.IsNaN(*j.Tolerance) || math.IsInf(*j.Tolerance, 0)):
		return Invalidf("tolerance", "must be finite and not negative, got %v", *j.Tolerance)
	case j.Test && len(j.Cases) > 0:
		return Invalidf("test", "cannot be used with cases")
	case j.Checker == nil:
		return nil
	case len(j.Cases) == 0:
		return Invalidf("checker", "requires at least one case")
	case j.Tolerance != nil:
		return Invalidf("checker", "cannot be used with tolerance, because it replaces the comparison with expected")
	}
	return PrefixField("checker.", validateProgram(j.Checker.Profile, j.Checker.Entry, j.Checker.Files))
}

// ValidateProfileName checks the syntax of a profile's name or alias. The error is an *InvalidError.
func ValidateProfileName(name string) error {
	if name == "" {
		return Invalidf("profile", "is required")
	}
	if len(name) > MaxIDBytes || !isAlphanumeric(rune(name[0])) || strings.ContainsFunc(name, isInvalidProfileRune) {
		return Invalidf("profile", "unknown profile %s", quoteTruncated(name))
	}
	return nil
}

func isInvalidProfileRune(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("+#_-", r) }

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// ValidateID accepts up to MaxIDBytes of UTF-8 without control characters, including
// the empty ID. An ID must therefore be encoded before use in a subject, key or path.
func ValidateID(id string) error {
	if len(id) > MaxIDBytes || !isPlainText(id) {
		return Invalidf("id", plainTextErrorFormat, MaxIDBytes, len(id))
	}
	return nil
}

func validateCaseCount(caseCount int) error {
	if caseCount > MaxCases {
		return Invalidf("cases", "case count %d is above the limit of %d", caseCount, MaxCases)
	}
	return nil
}

func formatCasePrefix(index int) string { return "cases[" + strconv.Itoa(index) + "]." }

func validateCases(cases []Case) error {
	if err := validateCaseCount(len(cases)); err != nil {
		return err
	}
	for i, c := range cases {
		prefix := formatCasePrefix(i)
		if len(c.Name) > maxNameBytes || !isPlainText(c.Name) {
			return Invalidf(prefix+"name", plainTextErrorFormat, maxNameBytes, len(c.Name))
		}
		if c.Limits.Disk != 0 || c.Limits.Inodes != 0 || c.Limits.FileOutput != 0 {
			return Invalidf(prefix+"limits", "disk, inodes and file_output can be set only on the job, not on a case")
		}
		if err := validateRunParameters(prefix, c.Args, c.Limits); err != nil {
			return err
		}
	}
	return nil
}

// validateRunParameters validates the args and limits of a job or a case. prefix starts each field name in the error.
func validateRunParameters(prefix string, args []string, limits Limits) error {
	if err := validateArguments(prefix+"args", args); err != nil {
		return err
	}
	return limits.Validate(prefix + "limits")
}

func validateArguments(field string, args []string) error {
	var size Size
	for i, arg := range args {
		if strings.ContainsRune(arg, 0) || !utf8.ValidString(arg) {
			return Invalidf(field+"["+strconv.Itoa(i)+"]", "must be UTF-8 with no NUL byte")
		}
		size += Size(len(arg))
	}
	if len(args) > MaxArgs || size > MaxArgBytes {
		return Invalidf(field,
			"count %d or total size %v is above the limit of %d arguments and %v; pass large input in stdin or a file",
			len(args), size, MaxArgs, MaxArgBytes)
	}
	return nil
}

// Validate checks the file count, each path, and that no file's path is also used as a directory.
func (f Files) Validate() error {
	if len(f) > MaxFiles {
		return Invalidf("files", "file count %d is above the limit of %d", len(f), MaxFiles)
	}
	var paths pathset.Set
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if err := ValidatePath(name); err != nil {
			return Invalidf("files", "%s %v", quoteTruncated(name), err)
		}
		// A path sorts before its descendants, so only an ancestor can be found.
		if ancestor, found := paths.FindCollision(name); found {
			return Invalidf("files", "%s collides with %s, which uses it as a directory",
				quoteTruncated(ancestor), quoteTruncated(name))
		}
		paths.Add(name)
	}
	return nil
}

// ValidatePath accepts a clean relative path that does not escape its base directory.
// The error message omits the path, which the caller must prepend.
func ValidatePath(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case len(name) > MaxPathBytes:
		return fmt.Errorf("is longer than %d bytes", MaxPathBytes)
	case strings.ContainsRune(name, 0):
		return errors.New("contains a NUL byte")
	case !isPlainText(name):
		return errors.New("contains a control character or is not UTF-8")
	case strings.HasPrefix(name, "/"):
		return errors.New("is absolute; paths are relative to /work")
	case strings.Contains(name, `\`):
		return errors.New(`contains a backslash; use "/" as the path separator`)
	}
	for component := range strings.SplitSeq(name, "/") {
		switch {
		case component == "..":
			return errors.New(`contains "..", which could escape the directory`)
		case component == "" || component == ".":
			return fmt.Errorf("is not a clean path; use %s", quoteTruncated(path.Clean(name)))
		case len(component) > maxNameBytes:
			return fmt.Errorf("has a component longer than %d bytes", maxNameBytes)
		}
	}
	return nil
}

func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// quoteTruncated quotes and escapes the first maxQuotedRunes of untrusted text, for an error message.
func quoteTruncated(text string) string { return fmt.Sprintf("%.*q", maxQuotedRunes, text) }
