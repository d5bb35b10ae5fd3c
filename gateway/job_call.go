package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/inflight"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/truncate"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

// renewalDivisor sets the part of the retention period that a call may take before its record is written again.
const renewalDivisor = 100

var errOverQuota = errors.New("the tenant's outcomes exceed its storage quota, so its unfinished jobs were stopped")

// formatJobID returns a unique id that starts with the request id, so that a search of the logs finds both.
func (c *callState) formatJobID() string {
	if c.RequestID == c.executionID {
		return c.executionID
	}
	suffix := "-" + c.executionID
	return truncate.ShortenString(c.RequestID, job.MaxIDBytes-len(suffix)) + suffix
}

// startJob submits the call's job, and follows it on a new goroutine. If it returns false, the call has a response.
func (e *executor) startJob(call *admittedCall) (isSubmitted bool) {
	ctx, cancel := e.newJobContext(call)
	handle, err := e.submitJob(ctx, call)
	call.releaseInput()
	if err != nil {
		e.failJobCall(call, err)
		cancel()
		return false
	}
	if call.Async {
		call.stopWaiting()
	}
	go e.followJob(ctx, cancel, call, handle)
	return true
}

// newJobContext returns a context that outlives the call's, since a job that is stopped still has a result to read.
func (e *executor) newJobContext(call *admittedCall) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(call.execution.Context()))
	stop := context.AfterFunc(e.lifetime, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (e *executor) submitJob(ctx context.Context, call *admittedCall) (*queue.Handle, error) {
	var j job.Job
	err := recoverPanic(func() (err error) {
		j, err = call.invocation.buildJob()
		return err
	})
	if err != nil {
		return nil, err
	}
	j.ID = call.jobID
	client := call.tool.job.queue
	if monitor := e.workerMonitors[client]; monitor != nil {
		if err := monitor.CheckProfile(ctx, j.Profile); err != nil {
			return nil, Refuse(job.InternalError, "%v", err)
		}
	}
	// The queue timeout expires before the call's does, so the result's message reports that no worker was available.
	queueTimeout := min(max(call.tool.Timeout/2, time.Second).Round(time.Second), queue.MaxQueueTimeout)
	options := append(call.newFollowOptions(), queue.WithQueueTimeout(queueTimeout))
	if e.retention < call.tool.job.getResultTTL() {
		options = append(options, queue.WithResultTTL(e.retention))
	}
	if !call.claim.IsJobIDReused {
		options = append(options, queue.WithUniqueID())
	}
	return client.Start(ctx, j, options...)
}

func (c *admittedCall) newFollowOptions() []queue.Option {
	options := []queue.Option{queue.WithTenant(digest.NewSubjectToken(c.caller.Tenant))}
	if c.tool.job.passThrough && (c.Async || c.OnOutput != nil) {
		c.output = newOutputCursor(c.execution.WriteOutput)
		options = append(options, queue.WithOutput(c.output.forwardChunk))
	}
	return options
}

// followJob waits for the job's result, and finishes the call with it. cancel must end ctx.
func (e *executor) followJob(ctx context.Context, cancel context.CancelFunc, call *admittedCall, handle *queue.Handle) {
	defer cancel()
	defer handle.Close()
	callCtx, cancelCall := context.WithDeadline(call.execution.Context(), call.claim.Deadline.Add(-outcomeStoreTimeout))
	defer cancelCall()
	stopReturned := make(chan struct{})
	unregisterStop := context.AfterFunc(callCtx, func() {
		defer close(stopReturned)
		if cause := context.Cause(callCtx); errors.Is(cause, inflight.ErrShuttingDown) && !call.claim.Job.IsAnonymous {
			cancel() // The job continues, and another replica adopts the call.
		} else {
			e.stopJob(ctx, call, cause)
		}
	})
	result, err := handle.Wait(ctx)
	if !unregisterStop() {
		<-stopReturned
	}
	if err == nil {
		err = e.finishJobCall(ctx, call, result)
	}
	if err != nil {
		e.failJobCall(call, err)
	}
}

// stopJob ends the call's job with the status that cause implies. The queue keeps a result that is already stored.
func (e *executor) stopJob(ctx context.Context, call *admittedCall, cause error) {
	if e.queueRequests.Acquire(ctx, 1) != nil {
		return
	}
	defer e.queueRequests.Release(1)
	client := call.tool.job.queue
	var err error
	switch {
	case errors.Is(cause, context.Canceled):
		err = client.Cancel(ctx, call.jobID)
	case errors.Is(cause, context.DeadlineExceeded):
		err = client.Abort(ctx, call.jobID, job.Timeout, reply.NewInterruptedResponse(job.Timeout).Message)
	case errors.Is(cause, errOverQuota):
		err = client.Abort(ctx, call.jobID, RateLimited, cause.Error())
	default:
		err = client.Abort(ctx, call.jobID, job.InternalError, cause.Error())
	}
	if err != nil && ctx.Err() == nil {
		e.logger.Warn("failed to stop a job; it ends at its own limits", "job", call.jobID, "error", err)
	}
}

func (e *executor) finishJobCall(ctx context.Context, call *admittedCall, result *queue.StoredResult) error {
	response, err := call.tool.readResult(ctx, e.memory, resultRead{
		owner: call.caller, result: result, retained: call.claim.Job.Input, output: call.output,
		isSent: call.isWaiting(), inlineFileBytes: call.InlineFileBytes,
		onFailure: func(err error) { e.logToolFailure(call, err) },
	})
	if err != nil {
		return err
	}
	var updateRecord func(context.Context) error
	switch {
	case call.tool.job.getResultTTL() < e.retention:
		updateRecord = func(ctx context.Context) error { return e.copyOutcome(ctx, call, response) }
	case time.Since(call.startTime) > e.retention/renewalDivisor:
		updateRecord = func(ctx context.Context) error { return e.calls.RenewClaim(ctx, call.claim) }
	}
	e.finishCall(call, response, result.Size(), updateRecord)
	return nil
}

// copyOutcome stores response in the call's record. It is for a queue that deletes results before the record expires.
func (e *executor) copyOutcome(ctx context.Context, call *admittedCall, response LazyResponse) error {
	release, err := e.memory.Codec.Reserve(ctx, call.caller, reply.CountContentBytes(response.Response))
	defer release()
	if err != nil {
		return err
	}
	loaded, err := response.LoadFiles(ctx)
	if err != nil {
		return err
	}
	return e.calls.SaveOutcome(ctx, call.claim, call.labelResponse(loaded))
}

// failJobCall ends this replica's work on a call whose job it could not submit or follow.
func (e *executor) failJobCall(call *admittedCall, err error) {
	if _, isInvalid := errors.AsType[*job.InvalidError](err); isInvalid {
		err = Refuse(job.InvalidArgs, "%v", err)
	} else if errors.Is(err, queue.ErrFull) {
		e.logToolFailure(call, err)
		err = Refuse(job.InternalError, "the queue or its storage is full; retry the call later")
	}
	response, isRefusal := reply.ConvertRefusal(err)
	switch {
	case isRefusal:
	case isInterruption(err):
		e.detachCall(call)
		return
	default:
		e.logToolFailure(call, err)
		response = reply.NewInterruptedResponse(job.InternalError)
	}
	e.finishWithOutcome(call, response)
}

// detachCall leaves a call whose job may be in the queue to the recovery, on this replica or another.
func (e *executor) detachCall(call *admittedCall) {
	defer e.registry.Unregister(call.execution)
	e.releaseUsage(context.WithoutCancel(call.execution.Context()), call.callState, 0)
	call.deliverResponse(LazyResponse{Response: Response{
		Status:  job.InternalError,
		Message: "the gateway is stopping or cannot reach the queue; retry with the same request_id to get the outcome",
	}})
	call.endTracking(false)
}

// isInterruption reports whether err results from an outage or a shutdown, so that a later attempt can succeed.
func isInterruption(err error) bool {
	return natsutil.IsOutage(err) || errors.Is(err, queue.ErrUnavailable) ||
		errors.Is(err, context.Canceled) || errors.Is(err, nats.ErrConnectionClosed)
}
