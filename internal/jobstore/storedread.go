package jobstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/glovebox/glovebox/internal/largebuffer"
	"github.com/glovebox/glovebox/job"
)

// Status returns the job's status.
func (r *StoredResult) Status() job.Status { return r.head.Status }

// Size returns the size of the result's message and object.
func (r *StoredResult) Size() int64 { return r.storageBytes }

// ListFiles returns the result's files, sorted by name.
func (r *StoredResult) ListFiles() []FileInfo { return r.files }

// CountReadBytes returns the size of the encoded head plus that of the stream prefixes that Read loads.
func (r *StoredResult) CountReadBytes(maxStreamBytes int64) int64 {
	total := r.headBytes
	for _, stream := range r.fields[len(r.files):] {
		total += min(stream.size, max(maxStreamBytes, 0))
	}
	return total
}

// Read returns the result with no Files, and with at most maxStreamBytes of each stream.
func (r *StoredResult) Read(ctx context.Context, maxStreamBytes int64) (result job.Result, truncated bool, err error) {
	readPrefix := func(field storedField) job.Bytes {
		size := min(field.size, max(maxStreamBytes, 0))
		var prefix job.Bytes
		if field.content != nil {
			prefix = field.content[:size:size]
		} else if err == nil {
			prefix = largebuffer.Make(int(size))[:size]
			_, err = io.ReadFull(r.object.NewReader(ctx, field.offset, size), prefix)
		}
		if size < field.size {
			truncated = true
			return trimIncompleteRune(prefix)
		}
		return prefix
	}
	streams := r.fields[len(r.files):]
	result = mapResultFields(r.head, func(placeholder job.Bytes) job.Bytes {
		stream := streams[0]
		if streams = streams[1:]; stream.size == 0 {
			return placeholder
		}
		return readPrefix(stream)
	})
	if err != nil {
		return job.Result{}, false, convertResultError(r.id, err)
	}
	if size := int64(len(result.BuildOutput)); size > 0 {
		result.BuildOutput = readPrefix(storedField{size: size, content: result.BuildOutput})
	}
	result.Files = nil
	return result, truncated, nil
}

// trimIncompleteRune removes a trailing partial UTF-8 sequence, which would make JSON encode text as base64.
func trimIncompleteRune(prefix []byte) []byte {
	for start := len(prefix) - 1; start >= max(0, len(prefix)-utf8.UTFMax+1); start-- {
		if utf8.RuneStart(prefix[start]) && !utf8.FullRune(prefix[start:]) {
			return prefix[:start:start]
		}
	}
	return prefix
}

// OpenFile returns a reader of the named file, or an error that matches fs.ErrNotExist.
func (r *StoredResult) OpenFile(ctx context.Context, name string) (io.ReadSeeker, error) {
	i, found := slices.BinarySearchFunc(r.files, name, func(file FileInfo, name string) int {
		return strings.Compare(file.Name, name)
	})
	switch {
	case !found:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	case r.object == nil:
		return bytes.NewReader(r.fields[i].content), nil
	}
	return fileReader{r.object.NewReader(ctx, r.fields[i].offset, r.fields[i].size), r.id}, nil
}

// fileReader converts the errors of an object's reader with convertResultError.
type fileReader struct {
	io.ReadSeeker
	id string
}

func (r fileReader) Read(buffer []byte) (int, error) {
	size, err := r.ReadSeeker.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = convertResultError(r.id, err)
	}
	return size, err
}
