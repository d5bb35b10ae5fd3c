package jsoncodec

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/glovebox/glovebox/internal/largebuffer"
)

// minSharedStringBytes is the length from which a decoded string refers to the input.
const minSharedStringBytes = 64

// ErrTooManyValues means that the input of Decode has more than maxValues values.
var ErrTooManyValues = errors.New("too many JSON values")

// boundedDecoder limits the number of values that are decoded.
type boundedDecoder struct {
	*jsontext.Decoder
	data            []byte
	remainingValues int
}

// Decode parses one JSON value into at most maxValues maps, slices and scalars.
// For a duplicate key, it keeps the last value. Long strings share the memory
// of data, so the caller must not modify data while it uses them.
func Decode(data []byte, maxValues int) (any, error) {
	decoder := &boundedDecoder{
		Decoder: jsontext.NewDecoder(bytes.NewBuffer(data), decodeOptions), data: data, remainingValues: maxValues,
	}
	value, err := decoder.decodeValue()
	if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf("%w at byte %d", syntaxErr.Err, syntaxErr.ByteOffset+1)
	}
	if err != nil {
		return nil, err
	}
	valueBytes := decoder.InputOffset()
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("trailing data after the top-level value, which ends at byte %d", valueBytes)
	}
	return value, nil
}

// decodeValue is recursive. The nesting limit of jsontext.Decoder bounds its depth.
func (d *boundedDecoder) decodeValue() (any, error) {
	d.remainingValues--
	if d.remainingValues < 0 {
		return nil, ErrTooManyValues
	}
	if d.PeekKind() == '"' {
		return d.decodeString()
	}
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return d.decodeObject()
	case '[':
		return d.decodeArray()
	default:
		return ConvertScalar(token)
	}
}

// decodeString copies a long string only if it has an escape sequence or invalid UTF-8, and then once.
func (d *boundedDecoder) decodeString() (string, error) {
	quoted, err := d.ReadValue()
	if err != nil {
		return "", err
	}
	end := int(d.InputOffset())
	text := d.data[end-len(quoted)+1 : end-1]
	if bytes.IndexByte(text, '\\') >= 0 || !utf8.Valid(text) {
		// The only possible error is for invalid UTF-8, which is replaced.
		text, _ = jsontext.AppendUnquote(largebuffer.Make(len(quoted)), quoted)
	} else if len(text) < minSharedStringBytes {
		return string(text), nil
	}
	return unsafe.String(unsafe.SliceData(text), len(text)), nil
}

// ConvertScalar returns the value that Decode gives for a token other than a delimiter.
func ConvertScalar(token jsontext.Token) (any, error) {
	switch token.Kind() {
	case '"':
		return token.String(), nil
	case '0':
		return parseNumber(token.String())
	case 'n':
		return nil, nil
	default:
		return token.Bool(), nil
	}
}

func (d *boundedDecoder) decodeObject() (map[string]any, error) {
	fields := map[string]any{}
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '}' {
			return fields, err
		}
		name := token.String() // The next read invalidates token.
		if fields[name], err = d.decodeValue(); err != nil {
			return nil, err
		}
	}
}

func (d *boundedDecoder) decodeArray() ([]any, error) {
	items := []any{}
	for d.PeekKind() != ']' {
		item, err := d.decodeValue()
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := d.ReadToken()
	return items, err
}

// parseNumber keeps 64-bit integers exact. Its results for 1, 1.0 and 1e0 have the same encoding.
func parseNumber(literal string) (any, error) {
	if !strings.ContainsAny(literal, ".eE") { // A failed parse allocates its error.
		if number, err := strconv.ParseInt(literal, 10, 64); err == nil {
			return number, nil
		}
		if number, err := strconv.ParseUint(literal, 10, 64); err == nil {
			return number, nil
		}
	}
	number, err := strconv.ParseFloat(literal, 64)
	if err != nil {
		return nil, fmt.Errorf("number %.40q is outside the range of float64", literal)
	}
	return number, nil
}
