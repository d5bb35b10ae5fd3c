package jobstore

import (
	"errors"
	"fmt"

	"github.com/glovebox/glovebox/internal/natsutil"
)

var (
	// ErrFull means that a write exceeded a limit of the stream, the account or the server.
	ErrFull = errors.New("the queue is full")
	// ErrNotFound means that no job has the ID, or that its result has expired.
	ErrNotFound = errors.New("no such job, or its result has expired")
	// ErrTooLarge means that a record exceeds the size that any queue can store.
	ErrTooLarge = errors.New("too large to store")
)

// WrapFullError wraps a JetStream storage limit error in ErrFull, which is not retried.
// It returns any other err unchanged, and one that is marked as transient.
func WrapFullError(err error) error {
	if natsutil.IsFull(err) && !errors.Is(err, natsutil.ErrTransient) {
		return natsutil.MarkPermanent(fmt.Errorf("%w: %w", ErrFull, err))
	}
	return err
}
