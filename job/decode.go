package job

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Decode parses one job from JSON and validates it. On failure the error is an
// *InvalidError, and the returned job has only its ID, if that could be parsed.
func Decode(data []byte) (Job, error) {
	j, err := DecodeUnvalidated(data)
	if err != nil {
		return j, err
	}
	if err := j.Validate(); err != nil {
		return newIDOnlyJob(data), err
	}
	return j, nil
}

// DecodeUnvalidated is Decode without Validate, for a caller that validates later.
func DecodeUnvalidated(data []byte) (Job, error) {
	var j Job
	err := json.Unmarshal(data, &j,
		json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true), boundedSliceOptions)
	if err != nil {
		return newIDOnlyJob(data), translateDecodeError(err, data)
	}
	return j, nil
}

// newIDOnlyJob returns a job with the ID in data, if it has a valid one. It
// tolerates duplicate names and invalid UTF-8, for which Decode rejects a job.
func newIDOnlyJob(data []byte) Job {
	var partial struct{ ID string }
	err := json.Unmarshal(data, &partial,
		json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil || ValidateID(partial.ID) != nil {
		return Job{}
	}
	return Job{ID: partial.ID}
}

// boundedSliceOptions stops decoding as soon as a slice exceeds its maximum length.
// The 3 bytes "{}," decode to a Case 50 times that size, so a limit on the input
// size alone does not bound memory.
var boundedSliceOptions = json.WithUnmarshalers(json.JoinUnmarshalers(
	newBoundedSliceUnmarshaler[Case](MaxCases, "cases"),
	newBoundedSliceUnmarshaler[string](MaxArgs, "arguments"),
))

func newBoundedSliceUnmarshaler[T any](maxCount int, pluralName string) *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, slice *[]T) error {
		if decoder.PeekKind() != '[' {
			return errors.ErrUnsupported // The default slice decoder accepts null and rejects every other kind.
		}
		*slice = []T{}
		return decodeElements(decoder, maxCount, pluralName, func() error {
			*slice = append(*slice, *new(T))
			return json.UnmarshalDecode(decoder, &(*slice)[len(*slice)-1])
		})
	})
}

// decodeElements calls decodeElement for each element of the next array or object.
// It fails if there are more than maxCount; pluralName names them in the error.
func decodeElements(decoder *jsontext.Decoder, maxCount int, pluralName string, decodeElement func() error) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	containerPointer := decoder.StackPointer()
	for count := 0; decoder.PeekKind() != ']' && decoder.PeekKind() != '}'; count++ {
		if count == maxCount {
			err := fmt.Errorf("above the limit of %d %s", maxCount, pluralName)
			return &json.SemanticError{JSONPointer: containerPointer, Err: err}
		}
		if err := decodeElement(); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// translateDecodeError converts a JSON error to an *InvalidError that has no Go type names.
func translateDecodeError(err error, data []byte) error {
	if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return translateSyntaxError(syntaxErr, data)
	}
	semanticErr, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return Invalidf("job", "%.200v", err)
	}
	pointer := semanticErr.JSONPointer
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return newErrorAtPointer(pointer.Parent(), "unknown field "+quoteTruncated(pointer.LastToken()))
	case errors.Is(err, errInvalidBytes):
		pointer = jsontext.Pointer(strings.TrimSuffix(string(pointer), "/base64"))
		return newErrorAtPointer(pointer, errInvalidBytes.Error())
	case semanticErr.Err != nil && !errors.Is(err, strconv.ErrSyntax):
		return newErrorAtPointer(pointer, fmt.Sprintf("%.200v", semanticErr.Err))
	}
	return newErrorAtPointer(pointer, "must be "+describeJSONType(semanticErr.GoType))
}

func translateSyntaxError(syntaxErr *jsontext.SyntacticError, data []byte) error {
	switch {
	case !utf8.Valid(data):
		return Invalidf("job", `is not UTF-8; encode it as UTF-8, and binary data as {"base64": "..."}`)
	case errors.Is(syntaxErr, jsontext.ErrDuplicateName):
		pointer := syntaxErr.JSONPointer
		return newErrorAtPointer(pointer.Parent(), "duplicate key "+quoteTruncated(pointer.LastToken()))
	case errors.Is(syntaxErr, io.ErrUnexpectedEOF):
		return Invalidf("job", "is not valid JSON: unexpected end of input before the closing brace")
	case jsontext.Value(data[:syntaxErr.ByteOffset]).IsValid():
		return Invalidf("job", "has trailing data after the closing brace, at byte %d", syntaxErr.ByteOffset+1)
	}
	return Invalidf("job", "is not valid JSON: %.200v at byte %d", syntaxErr.Err, syntaxErr.ByteOffset+1)
}

// newErrorAtPointer returns an *InvalidError that names the field at pointer in the
// format that Validate uses: cases[2].limits.memory, or files: "name".
func newErrorAtPointer(pointer jsontext.Pointer, reason string) error {
	field := ""
	for token := range pointer.Tokens() {
		if field == ".files" || field == ".checker.files" {
			return Invalidf(field[1:], "%s %s", quoteTruncated(token), reason)
		}
		if _, err := strconv.Atoi(token); err == nil {
			field += "[" + token + "]"
		} else {
			field += "." + token
		}
	}
	if field == "" {
		field = "job"
	}
	return Invalidf(fmt.Sprintf("%.80s", strings.TrimPrefix(field, ".")), "%s", reason)
}

// describeJSONType returns the JSON type that decodes into goType, for an error message.
func describeJSONType(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	default:
		return "an integer"
	}
}
