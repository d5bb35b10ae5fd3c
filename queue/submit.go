package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
	"uuid"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/job"
)

// cancelTimeout bounds the Cancel call that Run makes after its context has ended.
const cancelTimeout = 3 * time.Second

// submission is a validated job that has an ID and canonical profile names.
type submission struct {
	// job is cleared once it is encoded, so that its content is not retained while the caller waits.
	job     job.Job
	id, key string
	// getDigest returns the job's digest, which is computed once.
	getDigest func() string
	// generatedID means that the client generated id, so the caller does not know it.
	generatedID bool
	callOptions
}

// Run submits j and waits for its result. A rejected job gets an invalid_args result; an error means that
// the queue failed or ctx ended.
//
// If ctx ends first, a job with no ID is canceled, because its result could not be retrieved.
// A job with an ID continues: retrieve its result with Wait, or stop it with Cancel.
func (c *Client) Run(ctx context.Context, j job.Job, options ...Option) (job.Result, error) {
	s, err := c.prepareSubmission(ctx, j, options)
	var result job.Result
	if err == nil {
		result, err = c.runSubmission(ctx, s)
	}
	if invalid, ok := errors.AsType[*job.InvalidError](err); ok {
		return job.NewNotRunResult(s.id, job.InvalidArgs, invalid.Error()), nil
	}
	if err != nil && ctx.Err() != nil && s.generatedID {
		cleanupCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		_ = c.Cancel(cleanupCtx, s.id) // If Cancel fails, the job still ends at its own limits.
	}
	return result, err
}

func (c *Client) runSubmission(ctx context.Context, s *submission) (job.Result, error) {
	h, err := c.startSubmission(ctx, s)
	if err != nil {
		return job.Result{}, err
	}
	defer h.Close()
	return h.waitForResult(ctx)
}

// Submit stores j and returns its ID. After it succeeds, the job gets exactly one result.
// Submitting the same job with the same ID again has no effect.
//
// The error is a *job.InvalidError if the job is rejected, and ErrFull if the queue is full.
func (c *Client) Submit(ctx context.Context, j job.Job, options ...Option) (id string, err error) {
	s, err := c.prepareSubmission(ctx, j, options)
	if err != nil {
		return "", err
	}
	record, _, err := c.enqueueJob(ctx, s)
	if err == nil && record == nil && !s.uniqueID {
		// Another job with this ID may have ended just before j was stored.
		if record, err = c.store.GetTerminalRecord(ctx, s.key); err == nil {
			err = s.checkConflict(record)
		}
	}
	return s.id, err
}

// checkConflict fails if record, which may be nil, belongs to a job with different content.
func (s *submission) checkConflict(record *jobstore.TerminalRecord) error {
	if record != nil && !record.MatchesDigest(s.getDigest()) {
		return newConflictError(s.id)
	}
	return nil
}

// prepareSubmission validates j. With an error, the submission still has the ID unless that is invalid.
func (c *Client) prepareSubmission(ctx context.Context, j job.Job, options []Option) (*submission, error) {
	if err := job.ValidateID(j.ID); err != nil {
		return &submission{}, err
	}
	s := &submission{job: j, id: j.ID, callOptions: applyOptions(options)}
	if j.ID == "" {
		s.id = uuid.New().String()
		s.job.ID = s.id
		s.generatedID, s.uniqueID = true, true
	}
	if err := j.Validate(); err != nil {
		return s, err
	}
	if err := s.validate(); err != nil {
		return s, err
	}
	var err error
	if s.job.Profile, err = c.store.ResolveProfile(ctx, j.Profile); err != nil {
		return s, err
	}
	if j.Checker != nil {
		s.job.Checker = new(*j.Checker)
		if s.job.Checker.Profile, err = c.store.ResolveProfile(ctx, j.Checker.Profile); err != nil {
			return s, job.PrefixField("checker.", err)
		}
	}
	s.key = jobstore.EncodeKey(s.id)
	s.getDigest = sync.OnceValue(s.job.Digest)
	return s, ctx.Err()
}

// enqueueJob stores the job unless its ID is in use. It returns the terminal record of that ID if there is one,
// and otherwise the job's entry.
func (c *Client) enqueueJob(
	ctx context.Context, s *submission,
) (record *jobstore.TerminalRecord, entry queueEntry, err error) {
	if isNewKey := c.store.RecordKey(s.key); !isNewKey && !s.uniqueID {
		if record, err = c.store.GetTerminalRecord(ctx, s.key); record != nil || err != nil {
			return record, entry, cmp.Or(err, s.checkConflict(record))
		}
	}
	entry.laneKey = laneKey{s.job.Profile, s.tenant}
	msg, err := c.buildJobMessage(ctx, s)
	if err != nil {
		return nil, entry, err
	}
	objectName := msg.Header.Get(jobstore.HeaderObject)
	objectUnreferenced := false
	err = c.store.NATS.Retry(ctx, func() (err error) {
		entry.sequence, err = c.store.PublishJob(ctx, s.key, msg)
		entry.deadline = c.store.Now().Add(cmp.Or(s.queueTimeout, DefaultQueueTimeout))
		if !natsutil.IsSequenceConflict(err) {
			objectUnreferenced = errors.Is(err, ErrFull)
			return err
		}
		var queued *jetstream.RawStreamMsg
		if record, queued, err = c.store.FindJob(ctx, s.key); errors.Is(err, ErrNotFound) {
			return natsutil.ErrTransient
		} else if err != nil {
			return err
		}
		// The conflicting message is msg itself if the acknowledgement of an earlier attempt was lost.
		objectUnreferenced = queued == nil || queued.Header.Get(jobstore.HeaderObject) != objectName
		if queued == nil {
			return nil
		}
		if c.store.GetJobDigest(ctx, queued) != s.getDigest() {
			return newConflictError(s.id)
		}
		entry = c.newQueueEntry(queued, s.tenant)
		return nil
	})
	if objectUnreferenced {
		_ = c.store.Inputs.Delete(ctx, objectName) // If Delete fails, the object expires with the bucket's TTL.
	}
	if err != nil {
		return nil, entry, fmt.Errorf("submit: %w", err)
	}
	return record, entry, s.checkConflict(record)
}

func (c *Client) buildJobMessage(ctx context.Context, s *submission) (*nats.Msg, error) {
	var hashing sync.WaitGroup
	defer hashing.Wait()
	if s.job.InputBytes() > jobstore.ConcurrentDigestBytes {
		hashing.Go(func() { s.getDigest() })
	}
	msg := jobstore.NewMessage(c.store.Names.FormatJobSubject(s.job.Profile, s.key), "")
	msg.Header.Set(jobstore.HeaderAccept, jobstore.EncodingPacked)
	s.setHeaders(msg.Header)
	jobstore.InjectTrace(ctx, msg.Header)
	err := c.store.AttachJob(ctx, msg, s.job)
	msg.Header.Set(jobstore.HeaderDigest, s.getDigest())
	s.job = job.Job{}
	return msg, err
}
