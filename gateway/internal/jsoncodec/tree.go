package jsoncodec

import (
	"encoding/json/jsontext"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/glovebox/glovebox/internal/largebuffer"
)

// The canonical encoding escapes these two characters, which end a line in JavaScript.
const lineSeparator, paragraphSeparator = "\u2028", "\u2029"

// EncodeTree is Encode for a tree, which is a value of the form that Decode returns: maps, slices, valid UTF-8,
// finite numbers, booleans and nil. It allocates the result once, at its exact size.
func EncodeTree(tree any) []byte { return appendTree(largebuffer.Make(CountEncodedBytes(tree)), tree) }

func appendTree(encoded []byte, tree any) []byte {
	switch tree := tree.(type) {
	case string:
		return appendString(encoded, tree)
	case []any:
		encoded = append(encoded, '[')
		for i, item := range tree {
			if i > 0 {
				encoded = append(encoded, ',')
			}
			encoded = appendTree(encoded, item)
		}
		return append(encoded, ']')
	case map[string]any:
		encoded = append(encoded, '{')
		for i, name := range slices.Sorted(maps.Keys(tree)) {
			if i > 0 {
				encoded = append(encoded, ',')
			}
			encoded = appendTree(append(appendString(encoded, name), ':'), tree[name])
		}
		return append(encoded, '}')
	}
	return appendScalar(encoded, tree)
}

func appendScalar(encoded []byte, scalar any) []byte {
	switch scalar := scalar.(type) {
	case int64:
		return strconv.AppendInt(encoded, scalar, 10)
	case uint64:
		return strconv.AppendUint(encoded, scalar, 10)
	case float64:
		return jsontext.AppendFloat(encoded, scalar, 64)
	case bool:
		return strconv.AppendBool(encoded, scalar)
	}
	return append(encoded, "null"...)
}

func appendString(encoded []byte, text string) []byte {
	if !strings.Contains(text, lineSeparator) && !strings.Contains(text, paragraphSeparator) {
		encoded, _ = jsontext.AppendQuote(encoded, text) // It fails only for invalid UTF-8.
		return encoded
	}
	encoded = append(encoded, '"')
	for _, character := range text {
		switch {
		case character == '\u2028' || character == '\u2029':
			encoded = strconv.AppendInt(append(encoded, `\u`...), int64(character), 16)
		case character < utf8.RuneSelf && encodedWidths[character] > 1:
			var buffer [8]byte
			quoted, _ := jsontext.AppendQuote(buffer[:0], []byte{byte(character)})
			encoded = append(encoded, quoted[1:len(quoted)-1]...)
		default:
			encoded = utf8.AppendRune(encoded, character)
		}
	}
	return append(encoded, '"')
}

// encodedWidths has the encoded size of each byte of a string, except in the two separators.
var encodedWidths = func() (widths [256]uint8) {
	for i := range widths {
		widths[i] = 1
		if i < utf8.RuneSelf {
			quoted, _ := jsontext.AppendQuote(nil, []byte{byte(i)})
			widths[i] = uint8(len(quoted) - len(`""`))
		}
	}
	return widths
}()

// FitString returns the longest prefix of text that ends at a rune boundary and whose encoding, without quotes,
// takes at most maxBytes. It also returns that size. text must be valid UTF-8.
func FitString(text string, maxBytes int) (prefix string, encodedBytes int) {
	for offset := 0; offset < len(text); {
		size, width := 1, int(encodedWidths[text[offset]])
		if text[offset] >= utf8.RuneSelf {
			_, size = utf8.DecodeRuneInString(text[offset:])
			width = size
			if character := text[offset : offset+size]; character == lineSeparator || character == paragraphSeparator {
				width = len(`\u2028`)
			}
		}
		if encodedBytes+width > maxBytes {
			return text[:offset], encodedBytes
		}
		offset += size
		encodedBytes += width
	}
	return text, encodedBytes
}

// CountEncodedBytes returns the size of EncodeTree(tree).
func CountEncodedBytes(tree any) (size int) {
	switch tree := tree.(type) {
	case string:
		return CountQuotedBytes(tree)
	case []any:
		for _, item := range tree {
			size += CountEncodedBytes(item)
		}
		return size + len("[]") + max(len(tree)-1, 0)
	case map[string]any:
		for name, field := range tree {
			size += CountQuotedBytes(name) + len(":") + CountEncodedBytes(field)
		}
		return size + len("{}") + max(len(tree)-1, 0)
	}
	var buffer [32]byte
	return len(appendScalar(buffer[:0], tree))
}

// CountQuotedBytes returns the encoded size of text, which must be valid UTF-8.
func CountQuotedBytes(text string) int {
	_, size := FitString(text, math.MaxInt)
	return size + len(`""`)
}
