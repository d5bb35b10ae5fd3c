package queue

import (
	"context"
	"fmt"
	"io"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/job"
)

// FileInfo has the Name and the Size of one file of a result.
type FileInfo = jobstore.FileInfo

// StoredResult is a job's result in the queue's storage, from which its streams and files are read on demand.
// It is safe for concurrent use, and needs no Close. Once the result has expired, a read can fail with ErrNotFound.
type StoredResult struct{ stored *jobstore.StoredResult }

// OpenResult is Result for a caller that needs only a part of the result. The client caches recently opened
// results, so the cost of opening one again does not depend on its size.
func (c *Client) OpenResult(ctx context.Context, id string) (*StoredResult, error) {
	key, err := encodeRequiredID(id)
	if err != nil {
		return nil, err
	}
	stored, err := c.store.OpenWorkerResult(ctx, id)
	if err != nil {
		return nil, err
	}
	if stored != nil {
		return &StoredResult{stored}, nil
	}
	record, _, err := c.getTerminalRecordOrExpire(ctx, key)
	if err != nil {
		return nil, err
	}
	if record == nil {
		return nil, fmt.Errorf("job %q: %w", id, ErrPending)
	}
	return c.openRecord(ctx, id, record)
}

func (c *Client) openRecord(ctx context.Context, id string, record *jobstore.TerminalRecord) (*StoredResult, error) {
	stored, err := c.store.OpenRecord(ctx, id, record)
	if err != nil {
		return nil, err
	}
	return &StoredResult{stored}, nil
}

// Status returns the job's status.
func (r *StoredResult) Status() job.Status { return r.stored.Status() }

// Size returns the number of bytes that the result takes in one replica of the queue's storage.
func (r *StoredResult) Size() int64 { return r.stored.Size() }

// CountReadBytes returns the number of bytes that Read loads. It sends no request.
func (r *StoredResult) CountReadBytes(maxStreamBytes int64) int64 {
	return r.stored.CountReadBytes(maxStreamBytes)
}

// Read returns the result without Files. It truncates BuildOutput and each Stdout and Stderr, including those
// of cases, to at most maxStreamBytes, and splits no UTF-8 sequence. The caller must not modify the memory that
// result refers to.
func (r *StoredResult) Read(ctx context.Context, maxStreamBytes int64) (result job.Result, truncated bool, err error) {
	return r.stored.Read(ctx, maxStreamBytes)
}

// ListFiles returns the result's files, sorted by name. The caller must not modify the slice.
func (r *StoredResult) ListFiles() []FileInfo { return r.stored.ListFiles() }

// OpenFile returns a reader of the named file, or an error that matches fs.ErrNotExist. The reader verifies
// what it returns, holds at most 3 MiB, retries during an outage, and needs no Close. ctx applies to its reads.
func (r *StoredResult) OpenFile(ctx context.Context, name string) (io.ReadSeeker, error) {
	return r.stored.OpenFile(ctx, name)
}
