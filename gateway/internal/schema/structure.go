package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// maxQuotedArgumentBytes is the size of arguments above which checkStructure precedes the validator.
const maxQuotedArgumentBytes = 64 << 10

// checkStructure rejects an unknown field, and a string, array or object where schema requires another type.
// The validator rejects them too, but it copies the whole value into its error at each level of nesting.
func checkStructure(value any, schema *jsonschema.Schema) error {
	if schema == nil {
		return nil
	}
	var typeName string
	switch value.(type) {
	case string:
		typeName = "string"
	case []any:
		typeName = "array"
	case map[string]any:
		typeName = "object"
	default:
		return nil
	}
	if (schema.Type != "" || schema.Types != nil) && !hasType(schema, typeName) {
		expected := strings.Join(slices.Concat(schema.Types, strings.Fields(schema.Type)), ", ")
		return fmt.Errorf("type: the value has type %q, want %q", typeName, expected)
	}
	items, _ := value.([]any)
	for i, item := range items {
		if err := checkStructure(item, getItemSchema(schema, i)); err != nil {
			return fmt.Errorf("%d: %w", i, err)
		}
	}
	fields, _ := value.(map[string]any)
	for name, field := range fields {
		fieldSchema, isAllowed := getFieldSchema(schema, name)
		if !isAllowed {
			return fmt.Errorf("unknown fields [%.80q]", name)
		}
		if err := checkStructure(field, fieldSchema); err != nil {
			return fmt.Errorf("%.80s: %w", name, err)
		}
	}
	return nil
}
