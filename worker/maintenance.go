package worker

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/glovebox/glovebox/worker/internal/consumer"
)

// maintenanceInterval is the mean interval. Jitter keeps workers from running maintenance simultaneously.
const maintenanceInterval = 30 * time.Second

// maintainQueue periodically expires overdue jobs and recreates deleted JetStream consumers, until ctx ends.
func (w *Worker) maintainQueue(ctx context.Context) {
	for {
		select {
		case <-time.After(maintenanceInterval/2 + rand.N(maintenanceInterval)):
		case <-ctx.Done():
			return
		}
		expiredCount, err := consumer.SweepExpiredJobs(ctx, w.store)
		if err == nil {
			err = w.consumer.RestoreProfiles(ctx)
		}
		if expiredCount > 0 {
			w.log.Warn("jobs expired in the queue", "count", expiredCount)
		}
		if err != nil && ctx.Err() == nil {
			w.log.Warn("queue maintenance failed", "error", err)
		}
	}
}
