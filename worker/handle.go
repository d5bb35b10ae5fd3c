package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/largebuffer"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/worker/internal/consumer"
)

// storeGracePeriod is how long storing a result may continue after the drain timeout.
const storeGracePeriod = 2 * time.Second

var errStopping = errors.New("the worker is stopping")

// handleDelivery runs one job, and stores its result or requeues it. ctx ends at the drain timeout.
func (w *Worker) handleDelivery(ctx context.Context, delivery *consumer.Delivery) {
	w.runningCount.Add(1)
	defer w.runningCount.Add(-1)
	leaseCtx, releaseLease := delivery.AcquireLease(ctx)
	defer releaseLease()
	storeCtx, cancelStore := context.WithCancel(context.WithoutCancel(leaseCtx))
	defer cancelStore()
	stopGraceTimer := context.AfterFunc(ctx, func() { time.AfterFunc(storeGracePeriod, cancelStore) })
	defer stopGraceTimer()

	startTime := time.Now()
	result, err := w.executeJob(leaseCtx, delivery)
	duration := time.Since(startTime)
	if errors.Is(err, consumer.ErrAlreadyEnded) {
		return
	}
	// Only summary is used after StoreResult, so that a large output can be collected as soon as it is uploaded.
	summary := summarizeResult(result)
	if err == nil {
		err = delivery.StoreResult(storeCtx, result)
	}
	if errors.Is(err, jobstore.ErrTooLarge) {
		summary.Status = job.OutputLimit
		summary.Message = fmt.Sprintf("the job's streams and files were discarded: %v", err)
		err = delivery.StoreResult(storeCtx, summary)
	}
	if err != nil && ctx.Err() == nil && (isPermanent(err) || delivery.Attempt >= consumer.MaxAttempts) {
		// The level is Warn because the result also has the cause, and "glovebox run" would print both at Error.
		w.logJob(leaseCtx, delivery, slog.LevelWarn, "job failed permanently", slog.Any("error", err))
		message := fmt.Sprintf("glovebox could not run the job: %v", err)
		summary = job.NewNotRunResult(delivery.ID, job.InternalError, message)
		err = delivery.StoreResult(storeCtx, summary)
	}
	if err != nil {
		err = errors.Join(err, delivery.RequeueJob())
		w.logJob(leaseCtx, delivery, slog.LevelWarn, "job requeued", slog.Any("error", err))
		w.metrics.Load().recordRetry(delivery)
		return
	}
	w.metrics.Load().recordResult(delivery, summary.Status, duration)
	w.logJob(leaseCtx, delivery, slog.LevelInfo, "job ended",
		slog.String("status", string(summary.Status)), slog.Duration("waited", delivery.QueueWait),
		slog.Duration("took", duration), slog.String("input", summary.Receipt.Input))
}

// executeJob loads and runs the job. It returns the result to store, or an error if there is none.
func (w *Worker) executeJob(ctx context.Context, delivery *consumer.Delivery) (result job.Result, err error) {
	validated, err := delivery.LoadJob(ctx)
	if rejection, ok := errors.AsType[*consumer.RejectionError](err); ok {
		return rejection.Result, nil
	}
	if err == nil {
		if err := w.checkCheckerProfile(validated.Job().Checker); err != nil {
			return job.NewNotRunResult(delivery.ID, job.InvalidArgs, err.Error()), nil
		}
		inputBytes := validated.Job().InputBytes()
		result, err = w.config.Runner.Run(ctx, validated, delivery.OpenLiveOutput())
		largebuffer.Reclaim(inputBytes) // The upload of the result then reuses the input's memory.
		if err != nil && ctx.Err() == nil {
			w.checkEngineAfterError(ctx)
		}
	}
	interrupted := ctx.Err() != nil && (err != nil || result.Status == job.Canceled)
	switch {
	case !interrupted || errors.Is(err, consumer.ErrAlreadyEnded):
		return result, err
	case !errors.Is(context.Cause(ctx), consumer.ErrCanceled):
		return result, errStopping
	case err != nil:
		return job.NewNotRunResult(delivery.ID, job.Canceled, "The job was canceled before it started."), nil
	default:
		return result, nil
	}
}

// checkCheckerProfile rejects a checker whose profile the worker does not serve. The queue
// routes a job by its own profile only, and the runner may know more profiles than are served.
func (w *Worker) checkCheckerProfile(checker *job.Checker) error {
	if checker == nil {
		return nil
	}
	name := strings.ToLower(checker.Profile)
	for _, profile := range w.config.Profiles {
		if profile.Name == name || slices.Contains(profile.Aliases, name) {
			return nil
		}
	}
	return job.Invalidf("checker.profile", "the job's worker does not serve %q; it serves %s",
		checker.Profile, strings.Join(w.ProfileNames(), ", "))
}

// summarizeResult returns the fields of result whose size does not depend on the job's output.
func summarizeResult(result job.Result) job.Result {
	return job.Result{
		ID: result.ID, Status: result.Status, ExitCode: result.ExitCode, Usage: result.Usage,
		Build: result.Build, Receipt: result.Receipt,
	}
}

// isPermanent reports whether another attempt would fail with err too. A result that does not
// fit in the queue's storage is not retried, because the next attempt would produce it again.
func isPermanent(err error) bool {
	var classified interface{ Permanent() bool }
	return errors.Is(err, jobstore.ErrFull) || errors.As(err, &classified) && classified.Permanent()
}

func (w *Worker) logJob(
	ctx context.Context, delivery *consumer.Delivery, level slog.Level, message string, extraAttrs ...slog.Attr,
) {
	if !w.log.Enabled(ctx, level) {
		return
	}
	attrs := append([]slog.Attr{
		slog.String("job", delivery.ID), slog.String("profile", delivery.Profile), slog.Int("attempt", delivery.Attempt),
	}, extraAttrs...)
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		attrs = append(attrs, slog.String("trace_id", span.TraceID().String()))
	}
	w.log.LogAttrs(ctx, level, message, attrs...)
}
