// Package jsoncodec decodes untrusted JSON and produces the canonical encoding
// that argument digests and stored records use. That encoding must not change.
//
// Arguments can hold a 100 MiB file, so each function makes one pass over its input.
package jsoncodec

import (
	"cmp"
	jsonv1 "encoding/json" //nolint:depguard // Only it has the options that stored digests and tools' types require.
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	// unmarshalOptions are the semantics of encoding/json, without its separate syntax validation pass.
	unmarshalOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))
	// marshalOptions are the semantics of encoding/json, except that <, > and & are not escaped,
	// because models and approvers read the encoded text.
	marshalOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false))
	decodeOptions  = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

	errWrongType = errors.New("wrong type")
)

// Unmarshal decodes data into target as encoding/json does. An error for a
// value that does not fit its Go type starts with the dotted path of the field.
func Unmarshal(data []byte, target any) error {
	err := json.Unmarshal(data, target, unmarshalOptions)
	if semanticErr, ok := errors.AsType[*json.SemanticError](err); ok {
		path := strings.Join(slices.Collect(semanticErr.JSONPointer.Tokens()), ".")
		return fmt.Errorf("%s: invalid value: %w", path, cmp.Or(semanticErr.Err, errWrongType))
	}
	return err
}

// Encode returns the canonical encoding of value: compact, with sorted map keys.
func Encode(value any) ([]byte, error) { return json.Marshal(value, marshalOptions) }
