// Package yamlfile decodes single-document YAML configuration files, and reports
// each error with its file and line. It trusts the files, which the operator
// writes, and so does not limit their size.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error is a syntax or validation error in a file.
type Error struct {
	File string
	// Line starts at 1. It is 0 if the position is unknown.
	Line   int
	Reason string
}

// Error formats e as "file:line: reason", or as "file: reason" if Line is 0.
func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s", e.File, e.Reason)
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Reason)
}

// File is the syntax tree of a YAML file.
type File struct {
	path string
	// documents contains the root node of each non-empty document.
	documents []ast.Node
}

// Parse parses data, which is UTF-8, or UTF-16 with a byte order mark. It uses path
// only in errors. The error is an *Error.
func Parse(path string, data []byte) (*File, error) {
	file := &File{path: path}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, file.convertError(err)
	}
	tree, err := parser.ParseBytes(normalizeNewlines(text), 0)
	if err != nil {
		return nil, file.convertError(err)
	}
	for _, document := range tree.Docs {
		if document.Body != nil && document.Body.Type() != ast.CommentType {
			file.documents = append(file.documents, document.Body)
		}
	}
	return file, nil
}

// normalizeNewlines converts CRLF to LF. If text contains no LF, it converts CR to LF.
func normalizeNewlines(text []byte) []byte {
	if !bytes.ContainsRune(text, '\n') {
		return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
}

// DocumentCount returns the number of non-empty documents.
func (f *File) DocumentCount() int { return len(f.documents) }

// Decode stores the document in target. It rejects unknown fields and a second
// document. An empty file does not modify target. The error is an *Error, whose
// Line is 0 if it comes from a field's UnmarshalText method.
func (f *File) Decode(target any) error {
	if len(f.documents) == 0 {
		return nil
	}
	if err := yaml.NodeToValue(f.documents[0], target, yaml.Strict()); err != nil {
		return f.convertError(err)
	}
	if len(f.documents) > 1 {
		const reason = "a second YAML document starts at this line; the file must contain only one"
		return &Error{File: f.path, Line: getLine(f.documents[1]), Reason: reason}
	}
	return nil
}

// convertError converts err to an *Error, with the line that err reports, if any.
func (f *File) convertError(err error) error {
	if yamlErr, ok := errors.AsType[yaml.Error](err); ok && yamlErr.GetToken() != nil {
		return &Error{File: f.path, Line: yamlErr.GetToken().Position.Line, Reason: yamlErr.GetMessage()}
	}
	if scalarErr, ok := errors.AsType[*Error](err); ok {
		return &Error{File: f.path, Line: scalarErr.Line, Reason: scalarErr.Reason}
	}
	return &Error{File: f.path, Reason: err.Error()}
}

func getLine(node ast.Node) int { return node.GetToken().Position.Line }
