package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/glovebox/glovebox/gateway/internal/availability"
	"github.com/glovebox/glovebox/gateway/internal/budget"
	"github.com/glovebox/glovebox/gateway/internal/callstore"
	"github.com/glovebox/glovebox/gateway/internal/inflight"
	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/gateway/internal/recovery"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

const (
	// toolGracePeriod is the time that a tool has to return after its context ends.
	toolGracePeriod = 500 * time.Millisecond
	// outcomeStoreTimeout is the time after a tool's timeout during which the outcome can still be stored.
	outcomeStoreTimeout = 30 * time.Second
	// recordBytes is what a call counts against its tenant's quota beside its input and outcome.
	recordBytes = 1 << 10
	// maxQueueRequests limits the jobs that are stopped or adopted at once, since that can be a whole backlog.
	maxQueueRequests = 16
)

// executor runs the calls that have passed the checks.
type executor struct {
	logger    *slog.Logger
	registry  *inflight.Registry
	calls     *callstore.Store
	tenants   *ratelimit.TenantLimiter
	recovery  *recovery.Manager
	reporter  *reporter
	memory    budget.Budget
	retention time.Duration

	// lifetime ends when the replica may no longer wait for the queue.
	lifetime      context.Context
	queueRequests *semaphore.Weighted
	// workerMonitors is empty if a job may wait for a worker that is not running.
	workerMonitors map[*queue.Client]*availability.Monitor
}

// newExecutionName returns a random id, and that id qualified with this replica's.
func (e *executor) newExecutionName() (id, name string) {
	id = rand.Text()
	return id, e.registry.ReplicaID() + "." + id
}

// admitCall claims the request id and writes the EventAllowed record.
func (e *executor) admitCall(ctx context.Context, call *callState) (*admittedCall, error) {
	record := callstore.Record{
		Tool: call.Tool, Task: call.Task, Digest: call.argumentDigest, ReadOnly: call.tool.ReadOnly,
		ControlSubject: e.registry.FormatControlSubject(call.executionName),
		Deadline:       time.Now().Add(call.tool.getMaxCallDuration()).UTC(),
	}
	if call.tool.job != nil {
		retained, err := call.invocation.encodeRetainedInput()
		if err != nil {
			return nil, err
		}
		record.Job = &callstore.JobRef{ID: call.formatJobID(), Input: retained, IsAnonymous: call.isAnonymous()}
	}
	execution, err := e.registry.Register(ctx, record.ControlSubject, call.getJobGroup(), int(call.tool.MaxOutput))
	if err != nil {
		return nil, Refuse(job.InternalError, "%v; retry the call", err)
	}
	claim, err := e.claimAndAudit(context.WithoutCancel(ctx), call, record)
	if err != nil {
		e.registry.Unregister(execution)
		return nil, err
	}
	call.Arguments, call.Uploads = nil, nil // They can be large, and call.invocation has the tool's input.
	return &admittedCall{callState: call, execution: execution, claim: claim, hasWaiter: true}, nil
}

func (e *executor) claimAndAudit(
	ctx context.Context, call *callState, record callstore.Record,
) (callstore.Claim, error) {
	var auditErr error
	auditCall := func(claimed callstore.Record) {
		if claimed.Job != nil {
			call.jobID = claimed.Job.ID
		}
		e.recovery.BeginExecution(call.executionName, call.startTime)
		call.endTracking = func(isAudited bool) { e.recovery.EndExecution(call.executionName, isAudited) }
		auditErr = e.reporter.auditAllowedCall(ctx, call)
	}
	var auditWrite sync.WaitGroup
	if !call.hasExplicitID { // A generated id is no duplicate, so the two writes can share one fsync delay.
		auditWrite.Go(func() { auditCall(record) })
	}
	claim, claimErr := e.calls.AcquireClaim(ctx, call.computeKey(), record)
	auditWrite.Wait()
	if claimErr == nil && call.hasExplicitID {
		auditCall(claim.Record)
	}
	if claimErr == nil && auditErr != nil {
		// The tool has not run, so the request id can be used again.
		claimErr = e.calls.ReleaseClaim(ctx, claim, call.labelResponse(reply.NewInterruptedResponse(job.InternalError)))
	}
	return claim, cmp.Or(auditErr, claimErr)
}

// startCall starts the tool or its job. If it returns false, the call has failed and has a response.
func (e *executor) startCall(call *admittedCall) (isStarted bool) {
	if call.tool.job != nil {
		return e.startJob(call)
	}
	if call.Async {
		call.stopWaiting()
	}
	go func() {
		defer call.releaseMemory()
		e.finishWithOutcome(call, e.runTool(call))
	}()
	return true
}

func (e *executor) logToolFailure(call *admittedCall, err error) {
	e.logger.Error("tool failed", "tool", call.Tool, "request_id", call.RequestID, "job", call.jobID, "error", err)
}

// finishWithOutcome is finishCall for a response that the call's record must hold. If it cannot
// be stored, the caller still receives it, and a duplicate request finds an interrupted call.
func (e *executor) finishWithOutcome(call *admittedCall, response Response) {
	saveOutcome := func(ctx context.Context) error {
		return e.calls.SaveOutcome(ctx, call.claim, call.labelResponse(response))
	}
	e.finishCall(call, LazyResponse{Response: response}, reply.CountContentBytes(response), saveOutcome)
}

// finishCall audits response, runs updateRecord unless that is nil, and then passes response to the waiter.
func (e *executor) finishCall(
	call *admittedCall, response LazyResponse, storedBytes int64, updateRecord func(context.Context) error,
) {
	defer e.registry.Unregister(call.execution)
	detachedCtx := context.WithoutCancel(call.execution.Context())
	ctx, cancel := context.WithTimeout(detachedCtx, outcomeStoreTimeout-toolGracePeriod)
	defer cancel()
	var recordWrite sync.WaitGroup
	if updateRecord != nil {
		recordWrite.Go(func() {
			if err := updateRecord(ctx); err != nil {
				e.logger.Error("a call's outcome was not stored", "tool", call.Tool, "request_id", call.RequestID, "error", err)
			}
		})
	}
	storedBytes += recordBytes
	if isAudited := e.reporter.reportOutcome(ctx, call.callState, response.Response); !isAudited && call.tool.job != nil {
		storedBytes = 0 // The call will be resumed, and counted then.
	}
	e.releaseUsage(ctx, call.callState, storedBytes)
	recordWrite.Wait()
	call.deliverResponse(response)
}

// releaseUsage releases what the checks counted against the call's tenant, and counts storedBytes instead.
func (e *executor) releaseUsage(ctx context.Context, call *callState, storedBytes int64) {
	if call.usage == (ratelimit.Usage{}) {
		return
	}
	isOverQuota, err := e.tenants.Release(ctx, call.caller.Tenant, call.usage, storedBytes)
	call.usage = ratelimit.Usage{}
	if err != nil {
		e.logger.Warn("failed to store a tenant's usage; it will be retried", "tenant", call.caller.Tenant, "error", err)
	}
	if isOverQuota {
		// The size of an outcome is unknown in advance, so a backlog could otherwise fill the store.
		e.registry.CancelGroup(call.caller.Tenant, errOverQuota)
	}
}
