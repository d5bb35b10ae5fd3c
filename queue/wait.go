package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/job"
)

// Result returns the job's result, or ErrPending, or ErrNotFound.
func (c *Client) Result(ctx context.Context, id string) (job.Result, error) {
	key, err := encodeRequiredID(id)
	if err != nil {
		return job.Result{}, err
	}
	record, _, err := c.getTerminalRecordOrExpire(ctx, key)
	if err != nil {
		return job.Result{}, err
	}
	if record == nil {
		return job.Result{}, fmt.Errorf("job %q: %w", id, ErrPending)
	}
	return c.store.LoadResult(ctx, id, record)
}

// Wait blocks until the job has a result and returns it, or returns ErrNotFound. Any client may wait for any job.
// The end of ctx does not cancel the job.
func (c *Client) Wait(ctx context.Context, id string, options ...Option) (job.Result, error) {
	h, err := c.Attach(ctx, id, options...)
	if err != nil {
		return job.Result{}, err
	}
	defer h.Close()
	return h.waitForResult(ctx)
}

// encodeRequiredID validates an ID that must not be empty, and returns its subject key.
func encodeRequiredID(id string) (key string, err error) {
	if id == "" {
		return "", job.Invalidf("id", "is required")
	}
	return jobstore.EncodeKey(id), job.ValidateID(id)
}

// getTerminalRecordOrExpire returns the job's terminal record, or else its queue deadline.
// It expires the job if that deadline has passed.
func (c *Client) getTerminalRecordOrExpire(
	ctx context.Context, key string,
) (*jobstore.TerminalRecord, time.Time, error) {
	record, queued, err := c.store.FindJob(ctx, key)
	if queued == nil {
		return record, time.Time{}, err
	}
	return c.store.ExpireJobIfOverdue(ctx, queued)
}
