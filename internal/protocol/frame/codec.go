package frame

import (
	"encoding/binary"
	"errors"
)

// Message is a structured frame payload: its fields in order, with integers as
// varints and a length before each string or list. The encoding uses no
// reflection, whose type tables each container's new guest would have to rebuild.
type Message interface{ visitFields(*codec) }

var errMalformedMessage = errors.New("decode message: payload is truncated or has trailing bytes")

// codec encodes or decodes the fields that a message visits, so that each
// message lists its fields once.
type codec struct {
	data     []byte
	decoding bool
	failed   bool
}

// Decode decodes a message from a frame's payload. The message does not alias payload.
func Decode[M any, P interface {
	*M
	Message
}](payload []byte) (M, error) {
	var message M
	decoder := codec{data: payload, decoding: true}
	P(&message).visitFields(&decoder)
	if decoder.failed || len(decoder.data) > 0 {
		return *new(M), errMalformedMessage
	}
	return message, nil
}

func visitInteger[N ~int | ~int32 | ~int64 | ~uint8 | ~uint32 | ~uint64 | ~uintptr](c *codec, field *N) {
	if !c.decoding {
		c.data = binary.AppendVarint(c.data, int64(*field))
		return
	}
	value, size := binary.Varint(c.data)
	if size <= 0 {
		c.failed = true
		return
	}
	*field = N(value)
	c.data = c.data[size:]
}

func visitBool(c *codec, field *bool) {
	value := 0
	if *field {
		value = 1
	}
	visitInteger(c, &value)
	if c.decoding {
		*field = value != 0
	}
}

// visitLength rejects a decoded length above the number of remaining bytes, which bounds allocations.
func visitLength(c *codec, length int) int {
	visitInteger(c, &length)
	if c.decoding && (length < 0 || length > len(c.data)) {
		c.failed = true
		return 0
	}
	return length
}

func visitString(c *codec, field *string) {
	length := visitLength(c, len(*field))
	if c.decoding {
		*field = string(c.data[:length])
		c.data = c.data[length:]
	} else {
		c.data = append(c.data, *field...)
	}
}

func visitList[T any](c *codec, items *[]T, visitItem func(*codec, *T)) {
	length := visitLength(c, len(*items))
	if c.decoding && length > 0 {
		*items = make([]T, length)
	}
	for i := range *items {
		visitItem(c, &(*items)[i])
	}
}

func visitOptional[T any](c *codec, field **T, visitValue func(*T, *codec)) {
	present := *field != nil
	visitBool(c, &present)
	if !present {
		return
	}
	if c.decoding {
		*field = new(T)
	}
	visitValue(*field, c)
}
