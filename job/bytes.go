package job

import (
	jsonv1 "encoding/json" //nolint:depguard // Only this package defines the options that override v1 behavior.
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"unicode/utf8"
)

// Bytes is encoded as a JSON string if it is valid UTF-8, and as {"base64": "..."} otherwise.
//
// Both versions of encoding/json call MarshalJSONTo and UnmarshalJSONFrom, which
// scan a large value once. MarshalJSON and UnmarshalJSON are for other JSON libraries.
type Bytes []byte

// base64Object is the JSON form of Bytes that are not valid UTF-8.
type base64Object struct {
	Base64 []byte `json:"base64"`
}

// strictOptions overrides the defaults of encoding/json v1, which drops duplicate
// names, replaces invalid UTF-8, and accepts an array of numbers as a []byte.
var strictOptions = json.JoinOptions(
	jsontext.AllowDuplicateNames(false),
	jsontext.AllowInvalidUTF8(false),
	jsonv1.FormatBytesWithLegacySemantics(false),
)

var (
	errInvalidBytes = errors.New(`must be a string, or {"base64": "..."} with standard base64`)
	errNullContent  = errors.New(`is null; use "" for an empty file`)
)

// MarshalJSON implements json.Marshaler.
func (b Bytes) MarshalJSON() ([]byte, error) { return json.Marshal(b) }

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bytes) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, b) }

// MarshalJSONTo implements json.MarshalerTo.
func (b Bytes) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if utf8.Valid(b) {
		return encoder.WriteToken(jsontext.String(string(b)))
	}
	return json.MarshalEncode(encoder, base64Object{b})
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (b *Bytes) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '{' {
		return b.decodeBase64Object(decoder)
	}
	value, err := decoder.ReadValue()
	switch {
	case err != nil || value.Kind() == 'n':
		return err
	case value.Kind() != '"':
		return errInvalidBytes
	}
	*b, err = jsontext.AppendUnquote(make([]byte, 0, len(value)), value)
	return err
}

func (b *Bytes) decodeBase64Object(decoder *jsontext.Decoder) error {
	var object base64Object
	// The base64 command wraps its output, so line breaks must be accepted.
	allowLineBreaks := jsonv1.ParseBytesWithLooseRFC4648(true)
	err := json.UnmarshalDecode(decoder, &object, strictOptions, json.RejectUnknownMembers(true), allowLineBreaks)
	if _, isSyntaxError := errors.AsType[*jsontext.SyntacticError](err); isSyntaxError {
		return err
	}
	*b = object.Base64
	if err != nil || *b == nil {
		return errInvalidBytes
	}
	return nil
}

// Files maps relative, slash-separated paths to file contents.
type Files map[string]Bytes

// Size returns the total size of the contents, in bytes.
func (f Files) Size() int64 {
	var total int64
	for _, content := range f {
		total += int64(len(content))
	}
	return total
}

// MarshalJSON implements json.Marshaler. A nil map is encoded as {}, not as null.
func (f Files) MarshalJSON() ([]byte, error) { return json.Marshal(f) }

// MarshalJSONTo implements json.MarshalerTo. Paths are written in sorted order.
func (f Files) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, map[string]Bytes(f),
		strictOptions, json.Deterministic(true), json.FormatNilMapAsNull(false))
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Files) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, f) }

// UnmarshalJSONFrom implements json.UnmarshalerFrom. It rejects a duplicate path
// regardless of the decoder's options.
func (f *Files) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return json.UnmarshalDecode(decoder, (*boundedFiles)(f), strictOptions)
}

// boundedFiles stops decoding as soon as the file count exceeds MaxFiles.
type boundedFiles Files

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (f *boundedFiles) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '{' {
		// The default map decoder accepts null and rejects every other kind.
		return json.UnmarshalDecode(decoder, (*map[string]Bytes)(f))
	}
	*f = boundedFiles{}
	return decodeElements(decoder, MaxFiles, "files", func() error {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		var content Bytes
		if err := json.UnmarshalDecode(decoder, &content); err != nil {
			return err
		}
		if content == nil {
			return &json.SemanticError{JSONPointer: decoder.StackPointer(), Err: errNullContent}
		}
		(*f)[name] = content
		return nil
	})
}
