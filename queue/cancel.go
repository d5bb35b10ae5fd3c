package queue

import (
	"context"
	"errors"
	"time"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/job"
)

// stopTimeout is how long a worker has to store a job's partial output after it accepts a cancel request.
const stopTimeout = 5 * time.Second

// Cancel ends a queued or running job as canceled, and returns once the job has a result.
// A job that has already ended keeps its result.
func (c *Client) Cancel(ctx context.Context, id string) error {
	key, err := encodeRequiredID(id)
	if err != nil {
		return err
	}
	if ended, err := c.stopRunningJob(ctx, id, key); ended || err != nil {
		return err
	}
	_, queued, err := c.store.FindJob(ctx, key)
	if queued == nil {
		return err
	}
	_, err = c.store.CancelQueuedJob(ctx, queued, job.Canceled, jobstore.CanceledByCallerMessage)
	return err
}

// Abort ends a job with a result that has status and message and no output, and stops it if it is running.
// A job that has already ended keeps its result. If no job has the ID, that is also the result of a later submit.
//
// status is at most 32 lower-case letters and underscores, and not ok.
func (c *Client) Abort(ctx context.Context, id string, status job.Status, message string) error {
	key, err := encodeRequiredID(id)
	if err != nil {
		return err
	}
	if err := jobstore.ValidateCancellationStatus(status); err != nil {
		return err
	}
	_, queued, err := c.store.FindJob(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return c.store.CancelAbsentJob(ctx, key, status, message)
	}
	if queued != nil {
		_, err = c.store.CancelQueuedJob(ctx, queued, status, message)
	}
	return err
}

// stopRunningJob sends a cancel request to the job's worker, if any, and waits up to stopTimeout for the result.
func (c *Client) stopRunningJob(ctx context.Context, id, key string) (ended bool, err error) {
	h, err := c.newHandle(id, key, nil)
	if err != nil {
		return false, err
	}
	defer h.Close()
	if !c.store.SendWorkerRequest(ctx, key, jobstore.CancelRequest) {
		return false, ctx.Err()
	}
	select {
	case <-h.notifications:
		return true, nil
	case <-time.After(stopTimeout):
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}
