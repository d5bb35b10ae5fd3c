package queue

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/job"
)

var errHandleClosed = errors.New("the job's handle is closed")

// Handle follows one job until it has a result. It holds a few KiB and no goroutine. The caller must call Close.
// Calls of Wait must not overlap.
type Handle struct {
	client  *Client
	id, key string
	// digest is that of the submitted job, or "" if the handle did not submit it.
	digest        string
	subscriptions []*nats.Subscription
	notifications chan *nats.Msg
	// outputChunks and receiver are nil unless the caller passed WithOutput.
	outputChunks chan *nats.Msg
	receiver     *outputReceiver
	// pollResults receives what the client's tracker finds by polling.
	pollResults chan pollResult
	// tracked is nil if the job had ended before the handle was returned.
	tracked *trackedJob
	// record is nil until the job is known to have ended.
	record *jobstore.TerminalRecord
	closed atomic.Bool
}

// Start submits j as Submit does, and returns a handle that follows it. It keeps no reference to j's bytes.
// ctx applies only to the submit.
func (c *Client) Start(ctx context.Context, j job.Job, options ...Option) (*Handle, error) {
	s, err := c.prepareSubmission(ctx, j, options)
	if err != nil {
		return nil, err
	}
	return c.startSubmission(ctx, s)
}

func (c *Client) startSubmission(ctx context.Context, s *submission) (*Handle, error) {
	h, err := c.newHandle(s.id, s.key, s.onOutput)
	if err != nil {
		return nil, err
	}
	var entry queueEntry
	if h.record, entry, err = c.enqueueJob(ctx, s); err != nil {
		h.Close()
		return nil, err
	}
	h.digest = s.getDigest()
	h.trackUnlessEnded(entry)
	return h, nil
}

// Attach returns a handle that follows an existing job, or ErrNotFound. Any client may attach to any job.
func (c *Client) Attach(ctx context.Context, id string, options ...Option) (*Handle, error) {
	key, err := encodeRequiredID(id)
	if err != nil {
		return nil, err
	}
	applied := applyOptions(options)
	if err := applied.validate(); err != nil {
		return nil, err
	}
	h, err := c.newHandle(id, key, applied.onOutput)
	if err != nil {
		return nil, err
	}
	var entry queueEntry
	record, queued, err := c.store.FindJob(ctx, key)
	if queued != nil {
		entry = c.newQueueEntry(queued, applied.tenant)
		record, _, err = c.store.ExpireJobIfOverdue(ctx, queued)
	}
	if err != nil {
		h.Close()
		return nil, err
	}
	h.record = record
	h.trackUnlessEnded(entry)
	return h, nil
}

// newHandle subscribes to the job's terminal record, and to its live output unless onOutput is nil.
func (c *Client) newHandle(id, key string, onOutput job.OutputFunc) (*Handle, error) {
	h := &Handle{client: c, id: id, key: key, notifications: make(chan *nats.Msg, 1)}
	err := h.addSubscription(c.store.Names.FormatDoneSubject(key), h.notifications)
	if err == nil && onOutput != nil {
		h.outputChunks = make(chan *nats.Msg, maxBufferedChunks)
		h.receiver = &outputReceiver{onOutput: onOutput}
		err = h.addSubscription(c.store.Names.FormatOutputSubject(key), h.outputChunks)
	}
	if err != nil {
		h.Close()
		return nil, fmt.Errorf("subscribe to the result of job %q: %w", id, err)
	}
	return h, nil
}

func (h *Handle) addSubscription(subject string, messages chan *nats.Msg) error {
	subscription, err := h.client.Conn().ChanSubscribe(subject, messages)
	if err == nil {
		h.subscriptions = append(h.subscriptions, subscription)
	}
	return err
}

func (h *Handle) trackUnlessEnded(entry queueEntry) {
	if h.record == nil {
		h.pollResults = make(chan pollResult, 1)
		h.tracked = h.client.tracker.addJob(h, entry)
		h.client.tracker.offerLane(entry.laneKey)
	}
}

// Wait blocks until the job has a result, and loads no large body. It passes live output to the function of
// WithOutput, but not the remainder that only the result has. The end of ctx does not cancel the job, and Wait
// may be called again after any error.
func (h *Handle) Wait(ctx context.Context) (*StoredResult, error) {
	if err := h.waitForRecord(ctx); err != nil {
		return nil, err
	}
	return h.client.openRecord(ctx, h.id, h.record)
}

// waitForResult is Wait for the whole result. It also forwards the output that was not received live.
func (h *Handle) waitForResult(ctx context.Context) (job.Result, error) {
	if err := h.waitForRecord(ctx); err != nil {
		return job.Result{}, err
	}
	result, err := h.client.store.LoadResult(ctx, h.id, h.record)
	if err == nil && h.receiver != nil {
		h.receiver.forwardRemainder(result)
	}
	return result, err
}

// waitForRecord blocks until h.record is set, and forwards the live output that precedes it.
func (h *Handle) waitForRecord(ctx context.Context) (err error) {
	if h.closed.Load() {
		return errHandleClosed
	}
	for h.record == nil {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case chunk := <-h.outputChunks:
			h.receiver.forwardChunk(chunk)
		case notification := <-h.notifications:
			h.record, err = h.resolveNotification(ctx, notification)
		case polled := <-h.pollResults:
			h.record, err = polled.record, polled.err
		}
		if err != nil {
			return err
		}
	}
	h.client.tracker.removeJob(h.tracked)
	if h.digest != "" && !h.record.MatchesDigest(h.digest) {
		return newConflictError(h.id)
	}
	for range len(h.outputChunks) {
		h.receiver.forwardChunk(<-h.outputChunks)
	}
	return nil
}

// resolveNotification returns the job's terminal record. A cancellation is looked up, since a result may precede it.
func (h *Handle) resolveNotification(ctx context.Context, notification *nats.Msg) (*jobstore.TerminalRecord, error) {
	store := h.client.store
	if notification.Header.Get(jetstream.SubjectHeader) == store.Names.FormatResultSubject(h.key) {
		return &jobstore.TerminalRecord{Header: notification.Header, Body: notification.Data}, nil
	}
	return store.GetTerminalRecord(ctx, h.key)
}

// Close releases the handle. The job, and a StoredResult that Wait has returned, are not affected.
// Repeated calls have no effect.
func (h *Handle) Close() {
	if h.closed.Swap(true) {
		return
	}
	for _, subscription := range h.subscriptions {
		_ = subscription.Unsubscribe() // Unsubscribe fails only on a closed connection.
	}
	h.client.tracker.removeJob(h.tracked)
	h.sendPollResult(pollResult{err: errHandleClosed})
}

// sendPollResult never blocks. If an earlier value has not been received, it drops polled.
func (h *Handle) sendPollResult(polled pollResult) {
	select {
	case h.pollResults <- polled:
	default:
	}
}
