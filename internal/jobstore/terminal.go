package jobstore

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
)

// TerminalRecord is the stored end state of a job: a worker's result, or a cancellation.
// Only the first one is valid, so every writer makes a conditional write.
type TerminalRecord struct {
	Canceled bool
	Header   nats.Header
	Body     []byte
}

// MatchesDigest reports whether r can belong to a job with that digest. A cancellation may have no digest.
func (r *TerminalRecord) MatchesDigest(digest string) bool {
	storedDigest := r.Header.Get(HeaderDigest)
	return storedDigest == digest || r.Canceled && storedDigest == ""
}

// GetTerminalRecord returns the job's terminal record, or nil if it has none. It retries during an outage.
func (s *Store) GetTerminalRecord(ctx context.Context, key string) (*TerminalRecord, error) {
	return s.NATS.RetryValue(ctx, func() (*TerminalRecord, error) { return s.GetTerminalRecordOnce(ctx, key) })
}

// GetTerminalRecordOnce is GetTerminalRecord without retries.
func (s *Store) GetTerminalRecordOnce(ctx context.Context, key string) (*TerminalRecord, error) {
	msg, err := s.NATS.GetLastMessage(ctx, s.Results, s.Names.formatTerminalFilter(key))
	if msg == nil {
		return nil, err
	}
	if msg.Subject == s.Names.formatCancelSubject(key) {
		// A cancellation that was written unconditionally must not override an earlier result.
		resultMsg, err := s.NATS.GetLastMessage(ctx, s.Results, s.Names.FormatResultSubject(key))
		if err != nil {
			return nil, err
		}
		if resultMsg == nil {
			return &TerminalRecord{Canceled: true, Header: msg.Header}, nil
		}
		msg = resultMsg
	}
	return &TerminalRecord{Header: msg.Header, Body: msg.Data}, nil
}

// SetResultTTL gives result the TTL that jobHeader requests, rounded up to whole seconds. It has no effect if
// that is invalid or no shorter than the retention of s.Results, or if s.Results allows no per-message TTL.
func (s *Store) SetResultTTL(result *nats.Msg, jobHeader nats.Header) {
	text := jobHeader.Get(HeaderResultTTL)
	if text == "" {
		return
	}
	maxAge := s.Results.CachedInfo().Config.MaxAge
	ttl, _ := time.ParseDuration(text) // An invalid value gives 0, and one that overflows below is negative.
	ttl = (ttl + time.Second - 1).Truncate(time.Second)
	if s.AllowsResultTTL() && ttl > 0 && (maxAge == 0 || ttl < maxAge) {
		result.Header.Set(jetstream.MsgTTLHeader, ttl.String())
	}
}

// PutTerminalRecord stores msg unless the job already has a terminal record. It returns the first one stored.
func (s *Store) PutTerminalRecord(ctx context.Context, key string, msg *nats.Msg) (*TerminalRecord, error) {
	return s.NATS.RetryValue(ctx, func() (*TerminalRecord, error) {
		_, err := s.publishIfAbsent(ctx, msg, s.Names.formatTerminalFilter(key))
		if err == nil {
			canceled := msg.Subject == s.Names.formatCancelSubject(key)
			return &TerminalRecord{Canceled: canceled, Header: msg.Header, Body: msg.Data}, nil
		}
		if !natsutil.IsSequenceConflict(err) {
			return nil, err
		}
		existing, err := s.GetTerminalRecordOnce(ctx, key)
		if existing == nil && err == nil {
			// The conflicting write is not readable yet.
			return nil, natsutil.ErrTransient
		}
		return existing, err
	})
}

// publishIfAbsent stores msg, or fails with a sequence conflict if a stored subject matches subjectFilter.
func (s *Store) publishIfAbsent(ctx context.Context, msg *nats.Msg, subjectFilter string) (sequence uint64, err error) {
	ack, err := s.NATS.PublishMessage(ctx, msg, jetstream.WithExpectLastSequenceForSubject(0, subjectFilter))
	if err != nil {
		return 0, WrapFullError(err)
	}
	return ack.Sequence, nil
}

// FindJob returns the job's terminal record if it has one, else its queued message, else ErrNotFound.
func (s *Store) FindJob(
	ctx context.Context, key string,
) (record *TerminalRecord, queued *jetstream.RawStreamMsg, err error) {
	err = s.NATS.Retry(ctx, func() (err error) {
		if record, err = s.GetTerminalRecordOnce(ctx, key); record != nil || err != nil {
			return err
		}
		if queued, err = s.NATS.GetLastMessage(ctx, s.Jobs, s.Names.FormatJobSubject("*", key)); err != nil {
			return err
		}
		// The job may have ended between the two reads. Then queued is a later submit of the same ID, and is ignored.
		if record, err = s.GetTerminalRecordOnce(ctx, key); record != nil || err != nil {
			queued = nil
			return err
		}
		if queued == nil {
			return fmt.Errorf("job %q: %w", DecodeKey(key), ErrNotFound)
		}
		return nil
	})
	return record, queued, err
}
