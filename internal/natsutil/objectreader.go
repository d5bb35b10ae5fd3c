package natsutil

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"
)

// maxReadAheadChunks is the number of chunks that a sequential reader fetches concurrently, and holds.
const maxReadAheadChunks = 3

// NewReader returns a reader of length bytes from offset. If that range is outside the object, Read fails.
//
// The reader fetches only chunks in the range, and returns no byte before its chunk is verified. It holds at most
// maxReadAheadChunks chunks, and needs no Close. Each fetch retries during an outage, so only ctx limits the total
// time. An error of Read wraps jetstream.ErrObjectNotFound if the object has been deleted or has expired,
// and jetstream.ErrDigestMismatch if a chunk is corrupt.
func (o *Object) NewReader(ctx context.Context, offset, length int64) io.ReadSeeker {
	section := io.NewSectionReader(&rangeReader{ctx: ctx, object: o, start: offset, length: length}, 0, length)
	return struct{ io.ReadSeeker }{section} // This hides ReadAt, whose callers may be concurrent.
}

// rangeReader is the io.ReaderAt behind one io.SectionReader. It is not safe for concurrent use.
type rangeReader struct {
	ctx           context.Context //nolint:containedctx // Read has no context parameter.
	object        *Object
	start, length int64

	// window holds consecutive chunks. firstChunk is the index of the first of them.
	window     [][]byte
	firstChunk int
	// The current run of sequential reads began at the object offset runStart, and has reached runEnd.
	runStart, runEnd int64
}

// ReadAt implements io.ReaderAt.
func (r *rangeReader) ReadAt(buffer []byte, rangeOffset int64) (size int, err error) {
	if objectSize := r.object.Size(); r.start < 0 || r.length < 0 || r.length > objectSize-r.start {
		return 0, fmt.Errorf("offset %d and length %d are outside the object of %d bytes", r.start, r.length, objectSize)
	}
	if offset := r.start + rangeOffset; offset != r.runEnd {
		r.runStart, r.runEnd = offset, offset
	}
	for size < len(buffer) {
		i := r.object.index.findChunk(r.runEnd)
		if i < r.firstChunk || i >= r.firstChunk+len(r.window) {
			if err := r.loadWindow(i); err != nil {
				return size, r.object.bucket.wrapDownloadError(err)
			}
		}
		copied := copy(buffer[size:], r.window[i-r.firstChunk][r.runEnd-r.object.index.getStartOffset(i):])
		size += copied
		r.runEnd += int64(copied)
	}
	if r.runEnd == r.start+r.length {
		r.window = nil
	}
	return size, nil
}

// loadWindow replaces the window with one that starts at firstChunk. It reads ahead by at most the length
// of the current run, so a short read after a Seek fetches nothing extra.
func (r *rangeReader) loadWindow(firstChunk int) error {
	index, end := r.object.index, r.start+r.length
	lastChunk := index.findChunk(min(end-1, r.runEnd+(r.runEnd-r.runStart)))
	r.window = nil
	window := make([][]byte, min(lastChunk-firstChunk+1, maxReadAheadChunks))
	group, ctx := errgroup.WithContext(r.ctx)
	for slot := range window {
		i := firstChunk + slot
		// The first chunk of a run may be all that the caller reads, and then only in part.
		isPartial := r.runEnd == r.runStart || index[i].endOffset > end
		group.Go(func() (err error) {
			window[slot], err = r.object.loadChunk(ctx, i, isPartial)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	r.window, r.firstChunk = window, firstChunk
	return nil
}
