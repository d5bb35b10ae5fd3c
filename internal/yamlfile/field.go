package yamlfile

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
)

// Entry is one key-value pair of a mapping.
type Entry struct {
	// Field is the path of the value, such as "limits.memory".
	Field string
	// Text is the text of the value, if the value is a scalar.
	Text string

	node *ast.MappingValueNode
}

// Decode stores the entry in target as a mapping with one key. It isolates the
// entry that causes a File.Decode error with no line.
func (e Entry) Decode(target any) error { return yaml.NodeToValue(e.node, target) }

// ListEntries returns the entries of the mapping at field, or nil if field is not a mapping.
func (f *File) ListEntries(field string) []Entry {
	mapping, ok := f.findNode(field).(*ast.MappingNode)
	if !ok {
		return nil
	}
	var entries []Entry
	for _, pair := range mapping.Values {
		entries = append(entries, Entry{
			Field: strings.TrimPrefix(pair.Value.GetPath(), "$."),
			Text:  pair.Value.GetToken().Value,
			node:  pair,
		})
	}
	return entries
}

// HasField reports whether the document sets field, a path such as "limits.memory" or "run[2]".
func (f *File) HasField(field string) bool { return f.findNode(field) != nil }

// FieldErrorf returns an *Error at the line of field, or at line 1 if the document
// does not set field. The reason is field, a colon and the formatted message.
func (f *File) FieldErrorf(field, format string, args ...any) error {
	line := 1
	if node := f.findNode(field); node != nil {
		line = getLine(node)
	}
	return &Error{File: f.path, Line: line, Reason: field + ": " + fmt.Sprintf(format, args...)}
}

// findNode returns the value of field in the first document, or nil.
func (f *File) findNode(field string) ast.Node {
	path, err := yaml.PathString("$." + field)
	if err != nil || len(f.documents) == 0 {
		return nil
	}
	node, err := path.FilterNode(f.documents[0])
	if err != nil {
		return nil
	}
	return node
}
