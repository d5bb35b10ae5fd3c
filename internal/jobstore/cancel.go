package jobstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/job"
)

const (
	// CancelRequest is the body of a request that stops a running job. Any other body is a liveness probe.
	CancelRequest = "cancel"
	// CanceledByCallerMessage is the message of a cancellation that gives no other reason.
	CanceledByCallerMessage = "The job was canceled by the caller."
	// WorkerReplyTimeout bounds the wait for a worker's reply to a request.
	WorkerReplyTimeout = 2 * time.Second
	// maxCancellationMessageRunes is the length at which a cancellation's message is cut, because it is a header.
	maxCancellationMessageRunes = 2000
)

var cancellationStatusPattern = regexp.MustCompile(`^[a-z_]{1,32}$`)

// SendWorkerRequest sends body to the worker that is running the job, and reports whether a worker replied.
func (s *Store) SendWorkerRequest(ctx context.Context, key, body string) (replied bool) {
	ctx, cancel := context.WithTimeout(ctx, WorkerReplyTimeout)
	defer cancel()
	_, err := s.Conn().RequestWithContext(ctx, s.Names.FormatRunningSubject(key), []byte(body))
	return err == nil
}

// ValidateCancellationStatus returns a *job.InvalidError unless a cancellation may have status.
func ValidateCancellationStatus(status job.Status) error {
	if status == job.OK || !cancellationStatusPattern.MatchString(string(status)) {
		return job.Invalidf("status", "must be 1 to 32 lower-case letters and underscores, and not ok, got %.40q", status)
	}
	return nil
}

// NewCanceledResult returns the result that a cancellation represents. Its status may be unknown to package job.
func (r *TerminalRecord) NewCanceledResult(id string) job.Result {
	status := job.Status(r.Header.Get(HeaderStatus))
	if ValidateCancellationStatus(status) != nil {
		status = job.Canceled
	}
	return job.NewNotRunResult(id, status, cmp.Or(r.Header.Get(HeaderMessage), CanceledByCallerMessage))
}

// CancelQueuedJob stores a cancellation with status and message, and deletes the job and its input.
// It needs no worker. It returns the job's first terminal record, which may be a result.
func (s *Store) CancelQueuedJob(
	ctx context.Context, queued *jetstream.RawStreamMsg, status job.Status, message string,
) (*TerminalRecord, error) {
	_, key := s.Names.ParseJobSubject(queued.Subject)
	record, err := s.putCancellation(ctx, key, s.GetJobDigest(ctx, queued), status, message)
	if err == nil {
		s.removeEndedJob(ctx, key, queued)
	}
	return record, err
}

// CancelAbsentJob stores a cancellation for a key that was not in the queue. It matches a job of any digest.
func (s *Store) CancelAbsentJob(ctx context.Context, key string, status job.Status, message string) error {
	if _, err := s.putCancellation(ctx, key, "", status, message); err != nil {
		return err
	}
	// A submit may have been in flight. If the lookup fails, the worker that receives the job removes it.
	if queued, _ := s.NATS.GetLastMessage(ctx, s.Jobs, s.Names.FormatJobSubject("*", key)); queued != nil {
		s.removeEndedJob(ctx, key, queued)
	}
	return nil
}

func (s *Store) putCancellation(
	ctx context.Context, key, digest string, status job.Status, message string,
) (*TerminalRecord, error) {
	cancellation := NewMessage(s.Names.formatCancelSubject(key), digest)
	cancellation.Header.Set(HeaderMessage, fmt.Sprintf("%.*s", maxCancellationMessageRunes, message))
	if status != job.Canceled {
		cancellation.Header.Set(HeaderStatus, string(status))
	}
	record, err := s.PutTerminalRecord(ctx, key, cancellation)
	if err != nil {
		return nil, fmt.Errorf("cancel: %w", err)
	}
	return record, nil
}

// removeEndedJob stops and deletes a job. If that fails, the next worker that receives the job removes it.
func (s *Store) removeEndedJob(ctx context.Context, key string, queued *jetstream.RawStreamMsg) {
	_ = errors.Join(
		s.Conn().Publish(s.Names.FormatRunningSubject(key), []byte(CancelRequest)),
		s.Inputs.Delete(ctx, queued.Header.Get(HeaderObject)),
		s.DeleteJobMessage(ctx, queued.Sequence),
	)
}

// DeleteJobMessage removes a message from s.Jobs, whether or not it has been delivered. It makes one attempt.
func (s *Store) DeleteJobMessage(ctx context.Context, sequence uint64) error {
	ctx, cancel := context.WithTimeout(ctx, natsutil.DefaultRequestTimeout)
	defer cancel()
	return s.Jobs.DeleteMsg(ctx, sequence)
}
