package consumer

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
)

// maxSkippedJobs is the number of unexpired jobs after which a sweep stops.
const maxSkippedJobs = 32

// SweepExpiredJobs cancels the oldest jobs that are past their queue deadline. Without it, a job with no waiting
// caller and no worker for its profile would stay in the queue and count against MaxQueued.
func SweepExpiredJobs(ctx context.Context, store *jobstore.Store) (expiredCount int, err error) {
	nextSequence := uint64(1)
	for skippedCount := 0; skippedCount < maxSkippedJobs; {
		queued, err := store.NATS.SendRequest(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return store.Jobs.GetMsg(ctx, nextSequence, jetstream.WithGetMsgSubject(store.Names.FormatJobSubject("*", "*")))
		})
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			break
		} else if err != nil {
			return expiredCount, fmt.Errorf("read the queue from sequence %d: %w", nextSequence, err)
		}
		record, _, err := store.ExpireJobIfOverdue(ctx, queued)
		switch {
		case err != nil:
			return expiredCount, err
		case record != nil:
			expiredCount++
		default:
			skippedCount++
		}
		nextSequence = queued.Sequence + 1
	}
	return expiredCount, nil
}
