package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/internal/yamlfile"
	"github.com/glovebox/glovebox/job"
)

// FileError is an error in a profile file. It has the fields File, Line and Reason.
type FileError = yamlfile.Error

// document is a parsed profile file, before inheritance is applied.
type document struct {
	Profile
	file *yamlfile.File
}

func parseDocument(path string, data []byte) (*document, error) {
	file, err := yamlfile.Parse(path, data)
	if err != nil {
		return nil, addErrorLine(err, nil)
	}
	if count := file.DocumentCount(); count != 1 {
		reason := fmt.Sprintf("the file must contain exactly one profile, got %d YAML documents", count)
		return nil, &FileError{File: path, Line: 1, Reason: reason}
	}
	doc := &document{file: file}
	if err := file.Decode(&doc.Profile); err != nil {
		return nil, addErrorLine(err, doc)
	}
	doc.Source = path
	doc.Name = cmp.Or(doc.Name, strings.ToLower(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))))
	if doc.Context != "" {
		doc.Image = cmp.Or(doc.Image, "glovebox/"+doc.Name)
		if !filepath.IsAbs(doc.Context) {
			doc.Context = filepath.Join(filepath.Dir(path), doc.Context)
		}
	}
	return doc, nil
}

// addErrorLine adds a line to an error that has none. job.Size and job.Duration cause such
// errors, so it decodes each limit of doc separately. The fallback is line 1. doc may be nil.
func addErrorLine(err error, doc *document) error {
	fileErr, ok := errors.AsType[*FileError](err)
	if !ok || fileErr.Line != 0 {
		return err
	}
	fileErr.Line = 1
	if doc == nil {
		return fileErr
	}
	for _, entry := range doc.listLimitEntries() {
		if err := entry.Decode(&job.Limits{}); err != nil {
			return doc.file.FieldErrorf(entry.Field, "%v", err)
		}
	}
	return fileErr
}

// listLimitEntries returns the limits that the document sets, excluding inherited ones.
func (d *document) listLimitEntries() []yamlfile.Entry {
	return slices.Concat(d.file.ListEntries("limits"), d.file.ListEntries("build.limits"))
}

func formatElementPath(field string, index int) string { return fmt.Sprintf("%s[%d]", field, index) }
