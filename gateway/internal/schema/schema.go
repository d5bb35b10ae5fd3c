// Package schema infers and resolves the JSON Schemas of tools, and validates
// arguments and output against them.
//
// It trusts the schemas and formats. It trusts neither arguments nor output.
package schema

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/job"
)

// InferSchema returns the schema of T.
func InferSchema[T any]() (*jsonschema.Schema, error) {
	return jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[job.Bytes]():         newBytesSchema(),
		reflect.TypeFor[job.Files]():         {Type: "object", AdditionalProperties: newBytesSchema()},
		reflect.TypeFor[[]byte]():            {Types: []string{"null", "string"}, ContentEncoding: "base64"},
		reflect.TypeFor[jsontext.Value]():    {},
		reflect.TypeFor[jsonschema.Schema](): {Type: "object", AdditionalProperties: &jsonschema.Schema{}},
	}})
}

// newBytesSchema returns the schema of job.Bytes. It avoids anyOf, with which the
// validator copies the whole value into an error for the alternative that does not match.
func newBytesSchema() *jsonschema.Schema {
	return &jsonschema.Schema{
		Types:      []string{"string", "object"},
		Properties: map[string]*jsonschema.Schema{"base64": {Type: "string"}},
		Required:   []string{"base64"},
	}
}

// resolveSchema resolves a copy of declared, or the schema of T if declared is nil.
func resolveSchema[T any](declared *jsonschema.Schema) (*jsonschema.Resolved, error) {
	schema := declared.CloneSchemas()
	if declared == nil {
		var err error
		if schema, err = InferSchema[T](); err != nil {
			return nil, err
		}
	}
	if schema.Type != "object" {
		return nil, fmt.Errorf(`type must be "object", got %q`, schema.Type)
	}
	if err := forbidUndeclaredFields(schema); err != nil {
		return nil, err
	}
	return schema.Resolve(nil)
}

// forbidUndeclaredFields sets additionalProperties to false in every object schema that does not set it.
func forbidUndeclaredFields(schema *jsonschema.Schema) error {
	if schema == nil {
		return nil
	}
	if schema.Ref != "" || schema.DynamicRef != "" || schema.AllOf != nil || schema.PatternProperties != nil {
		return errors.New("$ref, allOf and patternProperties are not supported, " +
			"because they declare fields indirectly; list the fields under properties")
	}
	children := slices.Collect(maps.Values(schema.Properties))
	children = append(children, schema.PrefixItems...)
	children = append(children, schema.Items, schema.AdditionalProperties)
	isObject := schema.Properties != nil || hasType(schema, "object")
	if !isObject {
		// In an object schema, anyOf and oneOf only constrain fields that the object declares.
		children = slices.Concat(children, schema.AnyOf, schema.OneOf)
	} else if schema.AdditionalProperties == nil {
		schema.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	for _, child := range children {
		if err := forbidUndeclaredFields(child); err != nil {
			return err
		}
	}
	return nil
}

func hasType(schema *jsonschema.Schema, typeName string) bool {
	return schema.Type == typeName || slices.Contains(schema.Types, typeName)
}
