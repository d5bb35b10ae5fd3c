package schema

import (
	"errors"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
	"github.com/glovebox/glovebox/gateway/internal/truncate"
)

// maxTreeDepth stops the recursion into a cyclic value.
const maxTreeDepth = 10_000

var (
	errTooLarge = errors.New("an object is above the size limit, even with its strings and arrays truncated")
	errTooDeep  = errors.New("the value is nested too deeply")
)

// treeBuilder converts a Go value to the tree that decoding its JSON would give, without undeclared fields.
// It omits the ends of strings and arrays once they cannot fit in maxBytes, but leaves enough for truncate.FitJSON
// to choose from. Its counters never exceed the encoded size, so it omits nothing from a value that fits.
type treeBuilder struct {
	maxBytes, minStringBytes int
	// stringBytes is the total length of the strings. structureBytes is the size of the tree
	// with every string truncated to minStringBytes.
	stringBytes, structureBytes int
	// requiredBytes is the part of structureBytes that no truncation can remove from the current array item or root.
	requiredBytes int
	depth         int
	truncated     bool
}

func buildTree(value any, schema *jsonschema.Schema, maxBytes int) (tree any, truncated bool, err error) {
	b := treeBuilder{maxBytes: maxBytes, minStringBytes: truncate.ComputeMinStringBytes(maxBytes)}
	tree, err = b.convertValue(value, schema, false)
	return tree, b.truncated, err
}

// computeAllowance returns the size that one more string or array may have, after usedBytes of others.
// It halves with each multiple of maxBytes, so n oversized values take about log(n) times maxBytes in all.
func (b *treeBuilder) computeAllowance(usedBytes int) int {
	return b.maxBytes >> max(0, usedBytes/max(1, b.maxBytes)-1)
}

func (b *treeBuilder) addStructureBytes(size int) error {
	b.structureBytes += size
	if b.requiredBytes += size; b.requiredBytes > b.maxBytes {
		return errTooLarge
	}
	return nil
}

func (b *treeBuilder) convertValue(value any, schema *jsonschema.Schema, expandRoot bool) (any, error) {
	shallow, err := jsoncodec.EncodeShallow(value, expandRoot)
	if err != nil {
		return nil, err
	}
	defer shallow.Release()
	return b.readValue(shallow, schema)
}

func (b *treeBuilder) readValue(shallow *jsoncodec.Shallow, schema *jsonschema.Schema) (any, error) {
	b.depth++
	defer func() { b.depth-- }()
	if b.depth > maxTreeDepth {
		return nil, errTooDeep
	}
	token, err := shallow.Decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if deferred, found := shallow.GetDeferred(); found {
		return b.convertDeferred(deferred, schema)
	}
	switch token.Kind() {
	case '{':
		return b.readObject(shallow, schema)
	case '[':
		return b.readArray(shallow, schema)
	case '"':
		return b.convertString(token.String())
	}
	scalar, err := jsoncodec.ConvertScalar(token)
	if err != nil {
		return nil, err
	}
	return scalar, b.addStructureBytes(jsoncodec.CountEncodedBytes(scalar))
}

func (b *treeBuilder) readObject(shallow *jsoncodec.Shallow, schema *jsonschema.Schema) (any, error) {
	fields := map[string]any{}
	for {
		token, err := shallow.Decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		if token.Kind() == '}' {
			return fields, b.addStructureBytes(len("{}"))
		}
		name := token.String()
		fieldSchema, isAllowed := getFieldSchema(schema, name)
		if !isAllowed {
			err = shallow.Decoder.SkipValue()
		} else if err = b.addStructureBytes(len(name) + len(`"":`)); err == nil {
			fields[name], err = b.readValue(shallow, fieldSchema)
		}
		if err != nil {
			return nil, err
		}
	}
}

func (b *treeBuilder) readArray(shallow *jsoncodec.Shallow, schema *jsonschema.Schema) (any, error) {
	decoder := &shallow.Decoder
	depth := decoder.StackDepth()
	items, err := b.collectItems(func(int) bool { return decoder.PeekKind() != ']' },
		func(i int) (any, error) { return b.readValue(shallow, getItemSchema(schema, i)) })
	for err == nil && decoder.StackDepth() >= depth {
		_, err = decoder.ReadToken()
	}
	return items, err
}

// collectItems converts the items of an array until it exceeds its allowance, or an item cannot fit.
func (b *treeBuilder) collectItems(hasItem func(int) bool, convertItem func(int) (any, error)) (any, error) {
	items := []any{}
	initialBytes, requiredBytes := b.structureBytes, b.requiredBytes
	for i := 0; hasItem(i); i++ {
		if b.structureBytes-initialBytes >= b.computeAllowance(b.structureBytes) {
			b.truncated = true
			break
		}
		b.requiredBytes = 0
		item, err := convertItem(i)
		if errors.Is(err, errTooLarge) {
			b.truncated = true
			break
		}
		if err != nil {
			return nil, err
		}
		items = append(items, item)
		b.structureBytes += min(i, len(","))
	}
	b.requiredBytes = requiredBytes
	return items, b.addStructureBytes(len("[]"))
}
