package schema

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
	"github.com/glovebox/glovebox/gateway/internal/truncate"
	"github.com/glovebox/glovebox/job"
)

// errInvalidOutput omits the validator's error, which quotes the output.
var errInvalidOutput = errors.New("the tool ran, but its output does not match the output schema and was discarded")

// Output filters and validates a tool's return value.
type Output struct {
	resolved *jsonschema.Resolved
}

// NewOutput resolves declared, or the schema of T if declared is nil.
func NewOutput[T any](declared *jsonschema.Schema) (*Output, error) {
	resolved, err := resolveSchema[T](declared)
	if err != nil {
		return nil, fmt.Errorf("output schema: %w", err)
	}
	return &Output{resolved: resolved}, nil
}

// Schema returns the resolved schema.
func (o *Output) Schema() *jsonschema.Schema { return o.resolved.Schema() }

// EncodeOutput removes the undeclared fields of output, truncates it to an encoded size of at most maxSize,
// validates the result and encodes it. Its errors contain no part of output.
//
// Its cost depends on the smaller of maxSize and the size of output, except that
// a value with its own marshal method is always encoded in full.
func (o *Output) EncodeOutput(output any, maxSize job.Size) (encoded []byte, truncated bool, err error) {
	tree, truncatedEarly, err := buildTree(output, o.Schema(), int(maxSize))
	if err != nil && !errors.Is(err, errTooLarge) {
		return nil, false, errInvalidOutput
	}
	fits := false
	if err == nil {
		tree, truncated, fits = truncate.FitJSON(tree, int(maxSize))
	}
	truncated = truncated || truncatedEarly
	switch {
	case fits && o.resolved.Validate(tree) == nil:
		return jsoncodec.EncodeTree(tree), truncated, nil
	case fits && !truncated:
		return nil, false, errInvalidOutput
	}
	return nil, false, fmt.Errorf(
		"the tool ran, but its output cannot be truncated to %v and match the output schema, and was discarded", maxSize)
}

// getFieldSchema returns the schema of the named field of an object, which may be nil, and whether it is allowed.
func getFieldSchema(object *jsonschema.Schema, name string) (field *jsonschema.Schema, isAllowed bool) {
	if object == nil {
		return nil, true
	}
	if declared := object.Properties[name]; declared != nil {
		return declared, true
	}
	return object.AdditionalProperties, !isFalseSchema(object.AdditionalProperties)
}

// getItemSchema returns the schema that the items keyword gives to an array's item, or nil.
func getItemSchema(array *jsonschema.Schema, index int) *jsonschema.Schema {
	if array == nil || index < len(array.PrefixItems) {
		return nil
	}
	return array.Items
}

// isFalseSchema reports whether schema contains {"not": {}}, which no value matches.
func isFalseSchema(schema *jsonschema.Schema) bool {
	return schema != nil && schema.Not != nil && reflect.ValueOf(*schema.Not).IsZero()
}
