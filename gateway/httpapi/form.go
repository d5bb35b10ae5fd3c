package httpapi

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/job"
)

const maxFormParts = job.MaxFiles

// form accumulates the parts of a multipart form.
type form struct {
	inputSchema *jsonschema.Schema
	arguments   map[string]any
	uploads     job.Files
}

// readForm converts a multipart form to JSON arguments and uploaded files. The gateway
// validates those arguments in the same way as a JSON body.
func readForm(reader *multipart.Reader, buffer *bodyBuffer, inputSchema *jsonschema.Schema) ([]byte, job.Files, error) {
	f := form{inputSchema: inputSchema, arguments: map[string]any{}, uploads: job.Files{}}
	for range maxFormParts {
		part, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // A truncated form returns a wrapped io.EOF, which must not match.
			encoded, err := json.Marshal(f.arguments, encodeOptions)
			return encoded, f.uploads, err
		}
		if err != nil {
			return nil, nil, fmt.Errorf("malformed multipart form: %w", err)
		}
		content, err := buffer.readAll(part)
		if err != nil {
			return nil, nil, fmt.Errorf("malformed multipart form: read field %.80q: %w", part.FormName(), err)
		}
		if err := f.addPart(part, content); err != nil {
			return nil, nil, fmt.Errorf("form field %.80q: %w", part.FormName(), err)
		}
	}
	return nil, nil, fmt.Errorf("multipart form must have fewer than %d parts", maxFormParts)
}

// addPart stores content as an upload, an array element or an argument, depending on the field's schema.
func (f form) addPart(part *multipart.Part, content []byte) error {
	name := part.FormName()
	schema := f.inputSchema.Properties[name]
	// Part.FileName strips directories, so the header is parsed directly. The tool validates the path.
	_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
	acceptsUpload := schema == nil || hasType(schema, "object") && !hasType(schema, "string")
	if filename := disposition["filename"]; filename != "" && acceptsUpload {
		if _, isDuplicate := f.uploads[filename]; isDuplicate {
			return fmt.Errorf("duplicate file name %.80q", filename)
		}
		f.uploads[filename] = content
		return nil
	}
	previous, isDuplicate := f.arguments[name]
	if elements, isArray := previous.([]any); hasType(schema, "array") && (isArray || !isDuplicate) {
		element, err := parseFormValue(schema.Items, content)
		f.arguments[name] = append(elements, element)
		return err
	}
	if isDuplicate {
		return errors.New("is repeated, but the argument is not an array")
	}
	value, err := parseFormValue(schema, content)
	f.arguments[name] = value
	return err
}

// parseFormValue returns content as job.Bytes if schema is nil or allows a string, and as JSON otherwise.
func parseFormValue(schema *jsonschema.Schema, content []byte) (any, error) {
	switch {
	case hasType(schema, "string") && !hasType(schema, "object") && !utf8.Valid(content):
		return nil, errors.New("is not valid UTF-8; encode the text as UTF-8")
	case schema == nil || hasType(schema, "string") || schema.AnyOf != nil:
		return job.Bytes(content), nil
	case !jsontext.Value(content).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		// Only the syntax is checked here. The gateway handles duplicate names and invalid UTF-8.
		typeNames := slices.Concat(schema.Types, strings.Fields(schema.Type))
		return nil, fmt.Errorf("must be a JSON %s", strings.Join(typeNames, " or "))
	}
	return jsontext.Value(content), nil
}

func hasType(schema *jsonschema.Schema, typeName string) bool {
	return schema != nil && (schema.Type == typeName || slices.Contains(schema.Types, typeName))
}
