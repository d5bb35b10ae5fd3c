package jsoncodec

import (
	"bytes"
	"encoding"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/glovebox/glovebox/job"
)

const (
	// maxInlineBytes is the length up to which EncodeShallow encodes a string or a byte slice.
	maxInlineBytes = 256
	// maxPooledBytes is the largest buffer that is kept for reuse.
	maxPooledBytes = 64 << 10
)

// Shallow is the encoding of a value, with a placeholder for each part that can be arbitrarily large: a long string
// or byte slice, any other slice, and a map. Package json still applies its rules for structs and methods.
type Shallow struct {
	// Decoder reads the encoding.
	Decoder jsontext.Decoder

	buffer  bytes.Buffer
	encoder jsontext.Encoder
	options json.Options
	// expandRoot is the argument of EncodeShallow.
	expandRoot bool
	// deferred maps the end offset of each placeholder to the value that it replaces.
	deferred map[int64]reflect.Value
	// method is the position of the value whose MarshalJSONTo method may be running, if inMethod is true.
	method   position
	inMethod bool
}

// position is a nesting depth, and the number of tokens that precede a value at that depth.
type position struct {
	depth  int
	length int64
}

var shallowPool = sync.Pool{New: func() any {
	s := &Shallow{deferred: map[int64]reflect.Value{}}
	s.options = json.JoinOptions(marshalOptions, json.WithMarshalers(json.MarshalToFunc(s.deferValue)))
	return s
}}

// EncodeShallow returns the shallow encoding of value. If expandRoot is true, value itself gets no placeholder.
// The caller must call Release, unless there is an error.
func EncodeShallow(value any, expandRoot bool) (*Shallow, error) {
	s, _ := shallowPool.Get().(*Shallow)
	s.expandRoot = expandRoot
	s.encoder.Reset(&s.buffer, s.options)
	if err := json.MarshalEncode(&s.encoder, value); err != nil {
		return nil, err
	}
	s.Decoder.Reset(&s.buffer, decodeOptions)
	return s, nil
}

// GetDeferred returns the value for which the decoder's last token is the placeholder, if it is one.
// That is a string, a map or a slice, whose type is job.Bytes, job.Files or has no marshal method.
func (s *Shallow) GetDeferred() (value reflect.Value, found bool) {
	value, found = s.deferred[s.Decoder.InputOffset()]
	return value, found
}

// Release makes s available for reuse.
func (s *Shallow) Release() {
	if s.buffer.Cap() <= maxPooledBytes {
		s.buffer.Reset()
		clear(s.deferred)
		s.inMethod = false
		shallowPool.Put(s)
	}
}

// deferValue is called with a pointer to each value. It writes a placeholder, or leaves the value to package json.
func (s *Shallow) deferValue(encoder *jsontext.Encoder, pointer any) error {
	if encoder != &s.encoder || s.isInMethod() {
		return errors.ErrUnsupported
	}
	depth := encoder.StackDepth()
	parentKind, length := encoder.StackIndex(depth)
	value := reflect.ValueOf(pointer).Elem()
	switch pointer.(type) {
	case *job.Bytes, *job.Files:
	case json.MarshalerTo:
		// The method can pass other options to nested calls, and can reuse the memory that it passes.
		s.method, s.inMethod = position{depth, length}, true
		return errors.ErrUnsupported
	case json.Marshaler, encoding.TextMarshaler, encoding.TextAppender:
		return errors.ErrUnsupported
	}
	if isName := parentKind == '{' && length%2 == 0; isName || depth == 0 && s.expandRoot || !isDeferrable(value) {
		return errors.ErrUnsupported
	}
	if hasStringTag, _ := json.GetOption(encoder.Options(), json.StringifyNumbers); hasStringTag {
		return errors.ErrUnsupported
	}
	if err := encoder.WriteToken(jsontext.Null); err != nil {
		return err
	}
	end := encoder.OutputOffset()
	if depth == 0 {
		end = int64(len("null")) // The encoder ends a top-level value with a newline.
	}
	// The interface holds a copy, because package json reuses the variable for the next entry of a map.
	s.deferred[end] = reflect.ValueOf(value.Interface())
	return nil
}

// isInMethod reports whether the next value is part of the one at s.method.
func (s *Shallow) isInMethod() bool {
	depth := s.encoder.StackDepth()
	if s.inMethod && depth == s.method.depth {
		_, length := s.encoder.StackIndex(depth)
		s.inMethod = length == s.method.length
	}
	s.inMethod = s.inMethod && depth >= s.method.depth
	return s.inMethod
}

func isDeferrable(value reflect.Value) bool {
	switch kind := value.Kind(); {
	case kind == reflect.String || IsByteSlice(value):
		return value.Len() > maxInlineBytes
	case kind == reflect.Slice || kind == reflect.Map:
		return value.Len() > 0
	}
	return false
}

var marshalerTypes = []reflect.Type{
	reflect.TypeFor[json.MarshalerTo](), reflect.TypeFor[json.Marshaler](),
	reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextAppender](),
}

// IsByteSlice reports whether value is a slice of bytes that have no marshal method of their own.
func IsByteSlice(value reflect.Value) bool {
	return value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Uint8 &&
		!slices.ContainsFunc(marshalerTypes, reflect.PointerTo(value.Type().Elem()).Implements)
}
