package httpapi

import (
	"bytes"
	"io"
	"slices"

	"github.com/glovebox/glovebox/internal/largebuffer"
)

const (
	// bodyReadBytes is the size of each read of a large body. A multipart.Reader would read 4 KiB at a time.
	bodyReadBytes = 256 << 10
	// preallocationThreshold is how much of a value must arrive before Content-Length is allocated.
	preallocationThreshold = 1 << 20
)

// bodyBuffer holds the large values of one request body in a single allocation.
type bodyBuffer struct {
	// contentLength is negative if it is unknown.
	contentLength int
	// unused is the empty remainder of the allocation. It is nil until the first large value.
	unused []byte
}

// readAll is io.ReadAll for the body or for one of its parts.
func (b *bodyBuffer) readAll(reader io.Reader) ([]byte, error) {
	if b.contentLength < 0 {
		return io.ReadAll(reader)
	}
	prefix, err := io.ReadAll(io.LimitReader(reader, preallocationThreshold))
	if err != nil || len(prefix) < preallocationThreshold {
		return prefix, err
	}
	if b.unused == nil {
		b.unused = largebuffer.Make(b.contentLength + bytes.MinRead)
	}
	buffer := bytes.NewBuffer(append(b.unused, prefix...))
	_, err = buffer.ReadFrom(reader)
	b.unused = buffer.AvailableBuffer()
	return slices.Clip(buffer.Bytes()), err
}
