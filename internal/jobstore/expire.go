package jobstore

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/job"
)

const (
	// DefaultQueueTimeout is how long a job with no HeaderQueueTimeout may wait for a worker.
	DefaultQueueTimeout = 15 * time.Minute
	// MaxQueueTimeout is the largest valid HeaderQueueTimeout.
	MaxQueueTimeout = 24 * time.Hour
	// ExpiryGracePeriod gives a worker that received a job just before its deadline time to subscribe to requests.
	ExpiryGracePeriod = 500 * time.Millisecond
)

// ValidateQueueTimeout returns a *job.InvalidError unless timeout is positive and at most MaxQueueTimeout.
func ValidateQueueTimeout(timeout time.Duration) error {
	if timeout <= 0 || timeout > MaxQueueTimeout {
		return job.Invalidf("queue timeout", "must be positive and at most %v, got %v", MaxQueueTimeout, timeout)
	}
	return nil
}

// ParseQueueTimeout returns the value of HeaderQueueTimeout. If that is absent or invalid, the duration is
// DefaultQueueTimeout. The error is a *job.InvalidError.
func ParseQueueTimeout(header nats.Header) (time.Duration, error) {
	text := header.Get(HeaderQueueTimeout)
	if text == "" {
		return DefaultQueueTimeout, nil
	}
	var timeout job.Duration
	if err := timeout.UnmarshalText([]byte(text)); err != nil {
		return DefaultQueueTimeout, job.Invalidf(HeaderQueueTimeout, "%v", err)
	}
	if err := ValidateQueueTimeout(time.Duration(timeout)); err != nil {
		return DefaultQueueTimeout, err
	}
	return time.Duration(timeout), nil
}

// GetQueueDeadline returns the server time after which queued is not started.
func GetQueueDeadline(queued *jetstream.RawStreamMsg) time.Time {
	timeout, _ := ParseQueueTimeout(queued.Header)
	return queued.Time.Add(timeout)
}

// FormatExpiredMessage returns the result message of a job that exceeded its queue timeout.
func FormatExpiredMessage(profile string, timeout time.Duration) string {
	return fmt.Sprintf("The job expired in the queue: no worker for profile %q took it within %v.", profile, timeout)
}

// ExpireJobIfOverdue cancels a job that is past its queue deadline, unless a worker is running it.
// It returns the deadline, and the terminal record if the job has ended.
func (s *Store) ExpireJobIfOverdue(
	ctx context.Context, queued *jetstream.RawStreamMsg,
) (record *TerminalRecord, deadline time.Time, err error) {
	profile, key := s.Names.ParseJobSubject(queued.Subject)
	deadline = GetQueueDeadline(queued)
	if s.Now().Before(deadline.Add(ExpiryGracePeriod)) || s.SendWorkerRequest(ctx, key, "") {
		return nil, deadline, nil
	}
	record, err = s.CancelQueuedJob(ctx, queued, job.Canceled, FormatExpiredMessage(profile, deadline.Sub(queued.Time)))
	return record, deadline, err
}
