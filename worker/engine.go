package worker

import (
	"context"
	"fmt"
	"time"
)

const (
	engineCheckTimeout   = 5 * time.Second
	healthyCheckInterval = 5 * time.Second
	// unhealthyCheckInterval is short, so that the worker resumes soon after the engine recovers.
	unhealthyCheckInterval = 500 * time.Millisecond
)

// monitorEngine calls checkEngine periodically until ctx ends.
func (w *Worker) monitorEngine(ctx context.Context) {
	for interval := healthyCheckInterval; ; {
		select {
		case <-time.After(interval):
		case <-w.engineFailed:
		case <-ctx.Done():
			return
		}
		interval = healthyCheckInterval
		if !w.checkEngine(ctx) {
			interval = unhealthyCheckInterval
		}
	}
}

// checkEngineAfterError checks the engine before a failed job is requeued, so that a worker whose engine is down
// does not pull the job again and exhaust its attempts.
func (w *Worker) checkEngineAfterError(ctx context.Context) {
	if !w.checkEngine(ctx) {
		select {
		case w.engineFailed <- struct{}{}:
		default:
		}
	}
}

// checkEngine calls Runner.CheckHealth. It pauses the consumer on the first failure, and resumes it on recovery.
func (w *Worker) checkEngine(ctx context.Context) (healthy bool) {
	w.engineCheckMu.Lock()
	defer w.engineCheckMu.Unlock()
	checkCtx, cancel := context.WithTimeout(ctx, engineCheckTimeout)
	defer cancel()
	err := w.config.Runner.CheckHealth(checkCtx)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		if w.engineErr.Swap(new(fmt.Errorf("the engine is down: %w", err))) == nil {
			w.log.Error("engine is down; consumer paused", "error", err)
			w.consumer.SetPaused(true)
		}
	case w.engineErr.Swap(nil) != nil:
		w.log.Info("engine recovered; consumer resumed")
		w.consumer.SetPaused(false)
	}
	return err == nil
}
