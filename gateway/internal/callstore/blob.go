package callstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/budget"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/internal/largebuffer"
)

// encodeBlob returns the parts of the blob for a record with an Outcome: one line that is the record without
// FileContents, and then those contents, which are not copied.
func encodeBlob(record Record) ([][]byte, error) {
	contents := record.Outcome.FileContents
	record.Outcome = &outcome{Response: record.Outcome.Response}
	line, err := storage.EncodeRecord(record)
	return append([][]byte{append(line, '\n')}, contents...), err
}

// readBlob reads the first line of the record's blob. Its files are read on demand.
func (s *Store) readBlob(ctx context.Context, owner auth.Identity, record Record) (_ reply.Lazy, err error) {
	blob, err := s.config.Blobs.Open(ctx, record.BlobName)
	if err != nil {
		return reply.Lazy{}, fmt.Errorf("open outcome blob %s: %w", record.BlobName, err)
	}
	readBytes := min(blob.Size(), cmp.Or(record.HeaderBytes, blob.Size()))
	release, err := s.config.Memory.Responses.Reserve(ctx, owner, 2*readBytes+budget.DownloadBytes)
	if err != nil {
		return reply.Lazy{}, err
	}
	var response reply.Response
	var offset int64
	data, err := largebuffer.ReadAll(blob.NewReader(ctx, 0, readBytes), int(readBytes))
	if err == nil {
		response, offset, err = decodeBlob(data, blob.Size())
	}
	if err != nil {
		release()
		return reply.Lazy{}, fmt.Errorf("read outcome blob %s: %w", record.BlobName, err)
	}
	if offset == blob.Size() {
		return reply.NewLazy(response, nil, release), nil
	}
	return reply.NewLazy(response, func(ctx context.Context, name string) (io.ReadSeeker, error) {
		fileOffset := offset
		for _, file := range response.Files {
			if file.Name == name {
				return blob.NewReader(ctx, fileOffset, int64(file.Size)), nil
			}
			fileOffset += int64(file.Size)
		}
		return nil, fs.ErrNotExist
	}, release), nil
}

// decodeBlob decodes a prefix of a blob of blobBytes, and returns the offset of the first file's content.
// A blob with no line break is a whole record, which includes its FileContents.
func decodeBlob(prefix []byte, blobBytes int64) (_ reply.Response, offset int64, err error) {
	line, _, hasLineBreak := bytes.Cut(prefix, []byte("\n"))
	record, err := storage.DecodeRecord[Record](line)
	switch {
	case err != nil:
		return reply.Response{}, 0, err
	case record.Outcome == nil:
		return reply.Response{}, 0, errors.New("the blob's record has no outcome")
	case !hasLineBreak:
		return record.Outcome.restoreResponse(), blobBytes, nil
	}
	offset = int64(len(line)) + 1
	response := record.Outcome.Response
	if fileBytes := reply.CountContentBytes(response) - int64(len(response.Output)); offset+fileBytes != blobBytes {
		return reply.Response{}, 0, fmt.Errorf("the outcome's files have %d bytes, but the blob has %d after its first line",
			fileBytes, blobBytes-offset)
	}
	return response, offset, nil
}
