// Package callstore makes calls idempotent across replicas. It stores one record per request id. The record of
// a sandbox call points to its job, whose result stays in the queue. Any other record receives the call's outcome.
//
// It trusts NATS and the replicas' clocks, and trusts its callers to check permissions.
package callstore

import (
	"context"
	"errors"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/budget"
	"github.com/glovebox/glovebox/gateway/internal/inflight"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

const (
	// submitTimeout is how long a reader waits for the job of a claim. A retry can then submit it under the same id.
	submitTimeout         = 30 * time.Second
	maxSubmitPollInterval = 100 * time.Millisecond
)

// Config holds a Store's dependencies.
type Config struct {
	// Retention is the maximum age of a record.
	Retention time.Duration
	// Queues maps the name of each tool that runs jobs to its queue.
	Queues   map[string]*queue.Client
	Blobs    *storage.BlobStore
	Registry *inflight.Registry
	Memory   budget.Budget
}

// Store holds the call records.
type Store struct {
	config  Config
	client  *natsutil.Client
	records *storage.Table[Record]
}

// Claim is a record at one revision. It is the exclusive right to store the outcome of a request id.
type Claim struct {
	Record
	// IsJobIDReused means that an interrupted call has used Job.ID, and may still submit that job.
	IsJobIDReused bool

	key      string
	revision uint64
}

// Open provisions the calls stream.
func Open(ctx context.Context, backend *storage.Backend, config Config) (*Store, error) {
	records, err := backend.OpenTable[Record](ctx, "calls", config.Retention)
	if err != nil {
		return nil, err
	}
	return &Store{config: config, client: backend.Client(), records: records}, nil
}

// Get returns the record under key, with the state of its job. found is false if there is none. A read-only call that
// has neither a job nor an execution is returned as abandoned before its deadline, because it is safe to run again.
//
// Get waits while the call's job is being submitted, so a sandbox call that it returns as running cannot be lost.
func (s *Store) Get(ctx context.Context, key string) (claim Claim, found bool, err error) {
	submitDeadline := time.Now().Add(submitTimeout)
	for endedSubject, delay := "", time.Millisecond; ; delay = min(2*delay, maxSubmitPollInterval) {
		claim, err = s.readClaim(ctx, key)
		found = claim.revision != 0
		expectsJob := claim.Job != nil && s.config.Queues[claim.Tool] != nil
		switch {
		case err != nil || !found || claim.hasOutcome() || claim.HasJob() || !claim.ReadOnly && !expectsJob:
			return claim, found, err
		case claim.ControlSubject == endedSubject || time.Now().After(submitDeadline):
			claim.Deadline = time.Time{}
			return claim, true, nil
		case !s.config.Registry.IsExecuting(ctx, claim.ControlSubject):
			// The execution may have stored an outcome or submitted its job just before it ended.
			endedSubject = claim.ControlSubject
			continue
		case !expectsJob:
			return claim, true, nil
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return claim, true, ctx.Err()
		}
	}
}

func (s *Store) readClaim(ctx context.Context, key string) (claim Claim, err error) {
	claim.key = key
	claim.Record, claim.revision, err = s.records.Get(ctx, key)
	client := s.config.Queues[claim.Tool]
	if err != nil || claim.hasOutcome() || claim.Job == nil || client == nil {
		return claim, err
	}
	claim.JobResult, err = client.OpenResult(ctx, claim.Job.ID)
	claim.isJobPending = errors.Is(err, queue.ErrPending)
	if claim.isJobPending || errors.Is(err, queue.ErrNotFound) {
		return claim, nil
	}
	return claim, err
}

// CheckDuplicate returns ErrDuplicate or reply.ErrRequestIDReused if AcquireClaim would.
func (s *Store) CheckDuplicate(ctx context.Context, key, tool, argumentDigest string) error {
	existing, found, err := s.Get(ctx, key)
	if err != nil || !found {
		return err
	}
	return existing.checkRerun(tool, argumentDigest)
}

// AcquireClaim stores record under key. Of concurrent calls with the same key, exactly one succeeds.
func (s *Store) AcquireClaim(ctx context.Context, key string, record Record) (Claim, error) {
	ctx, cancel := context.WithTimeout(ctx, storage.RequestTimeout+submitTimeout)
	defer cancel()
	for claim := (Claim{Record: record, key: key}); ; {
		revision, err := s.records.Put(ctx, key, claim.Record, claim.revision)
		if !errors.Is(err, storage.ErrConflict) {
			claim.revision = revision
			return claim, err
		}
		existing, found, err := s.Get(ctx, key)
		if err == nil && found {
			err = existing.checkRerun(record.Tool, record.Digest)
		}
		if err != nil {
			return Claim{}, err
		}
		claim = Claim{Record: record, key: key, revision: existing.revision}
		if claim.IsJobIDReused = record.Job != nil && existing.Job != nil && existing.isAbandoned(); claim.IsJobIDReused {
			claim.Job = new(*record.Job)
			claim.Job.ID = existing.Job.ID
		}
	}
}

// RenewClaim writes the record again, which restarts its retention period. It writes nothing if the record has changed.
func (s *Store) RenewClaim(ctx context.Context, claim Claim) error {
	_, err := s.records.Put(ctx, claim.key, claim.Record, claim.revision)
	return ignoreConflict(err)
}

func ignoreConflict(err error) error {
	if errors.Is(err, storage.ErrConflict) {
		return nil
	}
	return err
}

// WaitForEnd waits up to timeout while the call that claim describes is running, and returns its
// latest record. It passes live output to onOutput, which may be nil.
func (s *Store) WaitForEnd(
	ctx context.Context, claim Claim, timeout time.Duration, onOutput job.OutputFunc,
) (Record, error) {
	record := claim.Record
	if timeout <= 0 || !record.IsRunning() {
		return record, nil
	}
	err := s.config.Registry.FollowExecution(ctx, record.ControlSubject, timeout, onOutput, func() (bool, error) {
		latest, found, err := s.Get(ctx, claim.key)
		if err == nil && found {
			record = latest.Record
		}
		return !found || !record.IsRunning(), err
	})
	if ctx.Err() != nil {
		return record, nil
	}
	return record, err
}
