package schema

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
)

// maxArgumentValues bounds memory, which a byte limit does not: "{}," takes 20 times its size when decoded.
const maxArgumentValues = 1_000_000

// maxConcurrentValues is the most values that arguments may have without holding manyValuesLock.
const maxConcurrentValues = 25_000

// manyValuesLock lets the process hold one large tree at a time. A value can take 350 bytes
// for 5 bytes of input, so a memory budget that counts input bytes would not cover several.
var manyValuesLock sync.Mutex

// validationErrorReplacer shortens the validator's messages for callers.
var validationErrorReplacer = strings.NewReplacer(
	"validating root: ", "",
	"validating /properties/", "",
	"unexpected additional properties", "unknown fields",
	"required: missing properties:", "missing fields",
	"<invalid reflect.Value>", "null",
	"anyOf: did not validate against any of [<anonymous schema> <anonymous schema>]:\n", "matches neither schema: ",
	"\n", "; ",
	"/additionalProperties", "/*",
)

// Format validates a string argument. It must do no I/O. Its error is returned to the caller.
type Format func(value string) error

// Input validates a tool's arguments.
type Input struct {
	resolved      *jsonschema.Resolved
	formatsByPath map[string]Format
}

// NewInput resolves declared, or the schema of T if declared is nil. Each key of
// formatsByPath must be the dotted path of a string, so that a misspelled path cannot disable its format.
func NewInput[T any](declared *jsonschema.Schema, formatsByPath map[string]Format) (*Input, error) {
	resolved, err := resolveSchema[T](declared)
	if err != nil {
		return nil, fmt.Errorf("input schema: %w", err)
	}
	for path := range formatsByPath {
		if !isStringPath(resolved.Schema(), strings.Split(path, ".")) {
			return nil, fmt.Errorf("format for %q does not refer to a string in the input schema", path)
		}
	}
	return &Input{resolved: resolved, formatsByPath: formatsByPath}, nil
}

// Schema returns the resolved schema.
func (in *Input) Schema() *jsonschema.Schema { return in.resolved.Schema() }

// CanonicalizeArguments validates arguments and returns their canonical encoding.
// The tool, the digest and the approver all use that encoding, so the checks and
// the tool cannot interpret a duplicate key differently.
func (in *Input) CanonicalizeArguments(arguments []byte) ([]byte, error) {
	arguments = bytes.TrimSpace(bytes.TrimPrefix(arguments, []byte("\ufeff")))
	if len(arguments) == 0 || string(arguments) == "null" {
		arguments = []byte("{}")
	}
	if !utf8.Valid(arguments) {
		return nil, errors.New(`the arguments are not valid UTF-8; encode binary data as {"base64": "..."}`)
	}
	value, err := jsoncodec.Decode(arguments, maxConcurrentValues)
	if errors.Is(err, jsoncodec.ErrTooManyValues) {
		manyValuesLock.Lock()
		defer manyValuesLock.Unlock()
		value, err = jsoncodec.Decode(arguments, maxArgumentValues)
	}
	if errors.Is(err, jsoncodec.ErrTooManyValues) {
		return nil, fmt.Errorf("the arguments contain more than %d values; send large data as one string or as a file",
			maxArgumentValues)
	}
	if err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	if fields, ok := value.(map[string]any); ok {
		in.removeNullOptionalFields(fields)
	}
	if len(arguments) > maxQuotedArgumentBytes {
		if err := checkStructure(value, in.Schema()); err != nil {
			return nil, err
		}
	}
	if err := in.resolved.Validate(value); err != nil {
		return nil, errors.New(validationErrorReplacer.Replace(err.Error()))
	}
	for _, path := range slices.Sorted(maps.Keys(in.formatsByPath)) {
		if err := checkFormat(value, strings.Split(path, "."), in.formatsByPath[path]); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return jsoncodec.EncodeTree(value), nil
}

// removeNullOptionalFields treats null as absent in optional, non-nullable fields, because models send it that way.
func (in *Input) removeNullOptionalFields(fields map[string]any) {
	schema := in.Schema()
	maps.DeleteFunc(fields, func(name string, field any) bool {
		declared := schema.Properties[name]
		return field == nil && declared != nil && !hasType(declared, "null") && !slices.Contains(schema.Required, name)
	})
}

// checkFormat applies format to each string at path in value. It descends into every array item.
func checkFormat(value any, path []string, format Format) error {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := checkFormat(item, path, format); err != nil {
				return err
			}
		}
	case map[string]any:
		if len(path) > 0 {
			return checkFormat(value[path[0]], path[1:], format)
		}
	case string:
		return format(strings.Clone(value)) // value can share the memory of the caller's arguments.
	}
	return nil
}

// isStringPath reports whether schema declares a string, and not also an object, at path.
func isStringPath(schema *jsonschema.Schema, path []string) bool {
	switch {
	case schema == nil:
		return false
	case schema.Items != nil:
		return isStringPath(schema.Items, path)
	case len(path) > 0:
		return isStringPath(schema.Properties[path[0]], path[1:])
	}
	return hasType(schema, "string") && !hasType(schema, "object")
}
