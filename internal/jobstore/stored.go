package jobstore

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/job"
)

// FileInfo describes one file of a result.
type FileInfo struct {
	Name string
	Size int64
}

// StoredResult is a validated result whose byte fields are read on demand. It is immutable.
type StoredResult struct {
	id string
	// head is the result with no Files, and with empty packed fields.
	head      job.Result
	headBytes int64
	files     []FileInfo
	// fields has the packed fields in order: one for each element of files, and then the streams.
	fields []storedField
	// object is nil if every field has its content in memory.
	object       *natsutil.Object
	storageBytes int64
}

// storedField is a range of the result's object, or else content.
type storedField struct {
	offset, size int64
	content      job.Bytes
}

// loadHead is LoadResult for a caller that reads the result in parts.
// Of a packed object, it loads only the first two lines.
func (s *Store) loadHead(ctx context.Context, id string, record *TerminalRecord) (*StoredResult, error) {
	stored := &StoredResult{id: id, storageBytes: int64(len(record.Body))}
	for name, values := range record.Header {
		for _, value := range values {
			stored.storageBytes += int64(len(name) + len(value))
		}
	}
	if objectName := record.Header.Get(HeaderObject); objectName != "" && !record.Canceled {
		if err := s.openObject(ctx, stored, record); err != nil {
			return nil, convertResultError(id, err)
		}
		if stored.object != nil {
			// No reader will take the writer's copy now.
			s.bodyCache.takeBody(bodyKey{s.Outputs.Name(), objectName})
			return stored, nil
		}
	}
	result, err := s.LoadResult(ctx, id, record)
	if err != nil {
		return nil, err
	}
	stored.headBytes = stored.storageBytes
	stored.setHead(result, func(content job.Bytes) storedField {
		stored.headBytes -= int64(len(content)) // No encoding is shorter than its content.
		return storedField{size: int64(len(content)), content: content}
	})
	return stored, nil
}

// openObject adds the size of record's object to stored. If the object is packed, it also loads the head.
func (s *Store) openObject(ctx context.Context, stored *StoredResult, record *TerminalRecord) error {
	if err := validateVersion(record.Header); err != nil {
		return err
	}
	object, err := s.Outputs.Open(ctx, record.Header.Get(HeaderObject))
	if err != nil {
		return convertTooLargeError(err)
	}
	stored.storageBytes += object.Size()
	if record.Header.Get(HeaderEncoding) != EncodingPacked {
		return nil
	}
	stored.object = object
	return stored.loadPackedHead(ctx)
}

// loadPackedHead reads and validates the first two lines of r.object. maxObjectBytes bounds their length.
func (r *StoredResult) loadPackedHead(ctx context.Context) error {
	reader := bufio.NewReader(r.object.NewReader(ctx, 0, r.object.Size()))
	var lines [2][]byte
	for i := range lines {
		line, err := reader.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		lines[i] = line
		r.headBytes += int64(len(line))
	}
	result, err := decodeResultJSON(lines[1])
	if err != nil {
		return err
	}
	if err := result.Validate(); err != nil {
		return err
	}
	var sizes []int64
	sizesMatch := json.Unmarshal(lines[0], &sizes) == nil
	offset := r.headBytes
	r.setHead(result, func(job.Bytes) storedField {
		if len(sizes) == 0 || sizes[0] < 0 || sizes[0] > r.object.Size()-offset {
			sizesMatch = false
			return storedField{}
		}
		field := storedField{offset: offset, size: sizes[0]}
		offset += field.size
		sizes = sizes[1:]
		return field
	})
	if !sizesMatch || len(sizes) > 0 || offset != r.object.Size() {
		return errPackedSizeMismatch
	}
	if size := job.Size(r.head.OutputBytes() + offset - r.headBytes); size > job.MaxResultBytes {
		return job.Invalidf("result", "output size %v is above the limit of %v", size, job.MaxResultBytes)
	}
	return nil
}

// setHead sets head, files and fields from result. It calls newField for each packed field, in order.
func (r *StoredResult) setHead(result job.Result, newField func(job.Bytes) storedField) {
	r.fields = make([]storedField, 0, len(result.Files)+2*(1+len(result.Cases)))
	r.head = mapResultFields(result, func(content job.Bytes) job.Bytes {
		r.fields = append(r.fields, newField(content))
		return bytes.Clone(content[:0]) // This preserves nil.
	})
	r.head.Files = nil
	for i, name := range slices.Sorted(maps.Keys(result.Files)) {
		r.files = append(r.files, FileInfo{Name: name, Size: r.fields[i].size})
	}
}
