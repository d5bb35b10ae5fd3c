package schema

import (
	"encoding/base64"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
	"github.com/glovebox/glovebox/gateway/internal/truncate"
	"github.com/glovebox/glovebox/job"
)

// convertDeferred converts a value that jsoncodec.EncodeShallow did not encode.
func (b *treeBuilder) convertDeferred(value reflect.Value, schema *jsonschema.Schema) (any, error) {
	switch typed := value.Interface().(type) {
	case job.Bytes:
		return b.convertJobBytes(typed, schema)
	case job.Files:
		for name := range typed {
			if !utf8.ValidString(name) {
				return nil, errInvalidOutput // Files.MarshalJSONTo does not replace invalid UTF-8.
			}
		}
		value = reflect.ValueOf(map[string]job.Bytes(typed))
	}
	switch {
	case value.Kind() == reflect.String:
		return b.convertString(value.String())
	case jsoncodec.IsByteSlice(value):
		return b.convertToBase64(value.Bytes())
	case value.Kind() == reflect.Slice:
		return b.collectItems(func(i int) bool { return i < value.Len() }, func(i int) (any, error) {
			return b.convertValue(value.Index(i).Addr().Interface(), getItemSchema(schema, i), false)
		})
	}
	return b.convertMap(value, schema)
}

// convertMap avoids encoding and sorting the keys of a map that has too many of them.
func (b *treeBuilder) convertMap(value reflect.Value, schema *jsonschema.Schema) (any, error) {
	if value.Len() <= b.maxBytes/len(`"":0,`) {
		return b.convertValue(value.Interface(), schema, true)
	}
	if schema == nil || !isFalseSchema(schema.AdditionalProperties) {
		return nil, errTooLarge
	}
	// Only the declared keys remain. Package json determines the name of any key but a plain string.
	if value.Type().Key() == reflect.TypeFor[string]() {
		declared := reflect.MakeMap(value.Type())
		for name := range schema.Properties {
			declared.SetMapIndex(reflect.ValueOf(name), value.MapIndex(reflect.ValueOf(name)))
		}
		value = declared
	}
	return b.convertValue(value.Interface(), schema, true)
}

// getStringAllowance returns the length at which to truncate the next string. That is a little
// more than can fit, so that truncate.FitJSON makes the final cut.
func (b *treeBuilder) getStringAllowance() int {
	return max(b.minStringBytes, b.computeAllowance(b.stringBytes))&^3 + 2*utf8.UTFMax
}

func (b *treeBuilder) convertString(text string) (any, error) {
	prefix := truncate.ShortenString(text, b.getStringAllowance())
	b.truncated = b.truncated || len(prefix) < len(text)
	if !utf8.ValidString(prefix) {
		prefix = strings.Map(func(character rune) rune { return character }, prefix) // Each invalid byte becomes U+FFFD.
	}
	b.stringBytes += len(prefix)
	return prefix, b.addStructureBytes(min(len(prefix), b.minStringBytes) + len(`""`))
}

func (b *treeBuilder) convertToBase64(data []byte) (any, error) {
	// Each 3 bytes give 4 characters. The extra group makes convertString report a truncation.
	return b.convertString(base64.StdEncoding.EncodeToString(data[:min(len(data), b.getStringAllowance()/4*3+3)]))
}

// convertJobBytes does what job.Bytes.MarshalJSONTo does, but only the part that can fit decides the form.
func (b *treeBuilder) convertJobBytes(data job.Bytes, schema *jsonschema.Schema) (any, error) {
	allowance := b.getStringAllowance()
	text := string(data[:min(len(data), allowance+1)])
	if utf8.ValidString(truncate.ShortenString(text, allowance)) {
		return b.convertString(text)
	}
	return b.convertValue(map[string][]byte{"base64": data}, schema, true)
}
