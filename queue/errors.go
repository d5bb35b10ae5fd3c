package queue

import (
	"errors"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/job"
)

// Errors to match with errors.Is.
var (
	// ErrFull means that the job was not accepted, and may be submitted again later.
	ErrFull = jobstore.ErrFull
	// ErrConflict means that the ID belongs to a job with different content.
	// Such an error is also a *job.InvalidError.
	ErrConflict = errors.New("the id is already in use")
	// ErrNotFound means that no job has the ID, or that its result has expired.
	ErrNotFound = jobstore.ErrNotFound
	// ErrPending means that the job is queued or running.
	ErrPending = errors.New("the job has no result yet")
	// ErrUnavailable means that requests to NATS failed until the retry timeout. After a submit, the job may
	// or may not have been accepted; submitting it again with the same ID is safe.
	ErrUnavailable = natsutil.ErrUnavailable
)

// conflictError is a *job.InvalidError that also matches ErrConflict.
type conflictError struct{ error }

func (e conflictError) Unwrap() []error { return []error{e.error, ErrConflict} }

func newConflictError(id string) error {
	return conflictError{job.Invalidf("id", "%q was already used for a job with different content; choose a new id", id)}
}
