package callstore

import (
	"bytes"
	"testing"

	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/internal/testutil"
)

func newFinishedRecord() Record {
	return Record{Tool: "echo", Outcome: newOutcome(reply.Response{
		Message: "a\nb", Output: []byte("{\n}"),
		Files: []reply.File{
			{Name: "a", Size: 2, Content: []byte("\n\xff")}, {Name: "b", Content: []byte{}},
			{Name: "c", Size: 1, Content: []byte("c")},
		},
	})}
}

func TestDecodeBlob_ReadsVersion1Layout(t *testing.T) {
	expected := newFinishedRecord().Outcome.Response
	expected.Output = []byte("{}")
	blob := testutil.Must(storage.EncodeRecord(newFinishedRecord()))
	actual, offset, err := decodeBlob(blob, int64(len(blob)))
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, actual, expected)
	testutil.AssertEqual(t, offset, int64(len(blob)))
}

func TestDecodeBlob_LocatesFilesAndChecksTheirSize(t *testing.T) {
	parts := testutil.Must(encodeBlob(newFinishedRecord()))
	blob := bytes.Join(parts, nil)
	_, offset, err := decodeBlob(parts[0], int64(len(blob)))
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, string(blob[offset:]), "\n\xffc")
	_, _, err = decodeBlob(parts[0], int64(len(blob))-1)
	testutil.AssertErrorContains(t, err, "files have 3 bytes, but the blob has 2")
}
