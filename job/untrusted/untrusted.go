// Package untrusted validates a result against a caller's Policy before the caller
// uses it. It trusts no part of the result: a file's media type is detected from
// its content, never from its name. To save the files, see
// [job.Files.Write].
package untrusted

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"mime"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gabriel-vasile/mimetype"

	"github.com/glovebox/glovebox/job"
)

// Schema is a compiled JSON Schema, such as a *Resolved of
// github.com/google/jsonschema-go or a *Schema of github.com/santhosh-tekuri/jsonschema.
type Schema interface {
	Validate(value any) error
}

// Policy defines the results that a caller accepts. A zero field adds no check to [job.Result.Validate].
type Policy struct {
	// MaxBytes is the maximum value of [job.Result.OutputBytes].
	MaxBytes job.Size
	// MaxFileBytes is the maximum size of each file.
	MaxFileBytes job.Size
	// MaxFiles is the maximum file count.
	MaxFiles int
	// Names are patterns for [path.Match]. Each file's path must match one.
	Names []string
	// Types are media types, such as "image/png". Each file's detected type must equal one.
	Types []string
	// Stdout is the schema of stdout, which must be a single JSON value.
	Stdout Schema
	// Files maps the path of each required JSON file to its schema.
	Files map[string]Schema
}

// Check returns a *job.InvalidError for the first violation of the policy.
// It accepts any valid status, so the caller must check result.Status.
func (p Policy) Check(result job.Result) error {
	if err := result.Validate(); err != nil {
		return err
	}
	if size := job.Size(result.OutputBytes()); p.MaxBytes > 0 && size > p.MaxBytes {
		return job.Invalidf("result", "output size %v is above the limit of %v", size, p.MaxBytes)
	}
	if p.MaxFiles > 0 && len(result.Files) > p.MaxFiles {
		return job.Invalidf("files", "file count %d is above the limit of %d", len(result.Files), p.MaxFiles)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		if _, found := result.Files[name]; !found {
			return job.Invalidf("files", "%q is missing", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(result.Files)) {
		if err := p.checkFile(name, result.Files[name]); err != nil {
			return job.Invalidf("files", "%q %v", name, err)
		}
	}
	if p.Stdout != nil {
		if err := CheckJSON(result.Stdout, p.Stdout); err != nil {
			return job.Invalidf("stdout", "%v", err)
		}
	}
	return nil
}

func (p Policy) checkFile(name string, content []byte) error {
	if size := job.Size(len(content)); p.MaxFileBytes > 0 && size > p.MaxFileBytes {
		return fmt.Errorf("has size %v, above the limit of %v", size, p.MaxFileBytes)
	}
	matchesName := func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // A malformed pattern matches no name.
		return matched
	}
	if len(p.Names) > 0 && !slices.ContainsFunc(p.Names, matchesName) {
		return fmt.Errorf("matches none of the allowed name patterns: %s", strings.Join(p.Names, ", "))
	}
	// Parent types do not match: HTML and SVG are subtypes of text/plain, and can contain scripts.
	if len(p.Types) > 0 && !slices.ContainsFunc(p.Types, mimetype.Detect(content).Is) {
		return fmt.Errorf("has media type %s, expected one of: %s", DetectMediaType(content), strings.Join(p.Types, ", "))
	}
	if schema := p.Files[name]; schema != nil {
		return CheckJSON(content, schema)
	}
	return nil
}

// DetectMediaType returns the media type of content, such as "image/png", from its first
// bytes. It does not check that the remaining bytes are well formed.
func DetectMediaType(content []byte) string {
	mediaType, _, _ := mime.ParseMediaType(mimetype.Detect(content).String())
	return mediaType
}

// CheckJSON accepts exactly one JSON value that conforms to schema. It rejects
// duplicate names, because another parser may select the value that was not validated.
// The error message omits the name of the data, which the caller must prepend.
func CheckJSON(data []byte, schema Schema) error {
	if !utf8.Valid(data) {
		return errors.New("is not UTF-8")
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return fmt.Errorf("is not a single JSON value: %.200q", err.Error())
	}
	if err := schema.Validate(value); err != nil {
		// The validator's message includes untrusted data, so it is truncated and quoted.
		return fmt.Errorf("does not match the schema: %.400q", err.Error())
	}
	return nil
}
