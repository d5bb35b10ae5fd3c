package gateway

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/callstore"
	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

var errCallerLost = errors.New("the call had no request_id, and lost the connection that waited for it")

// resumeCall finishes a call that has an allowed record but no outcome record. It is a recovery.ResumeFunc.
func (g *Gateway) resumeCall(ctx context.Context, allowed AuditRecord) (isAudited bool) {
	call := &callState{
		Tool: allowed.Tool, Task: allowed.Task, RequestID: allowed.RequestID,
		startTime: allowed.Time, executionName: allowed.Execution, jobID: allowed.Job,
		caller: Identity{Tenant: allowed.Tenant, User: allowed.User, KeyID: allowed.KeyID, Roles: allowed.Roles},
		tool:   g.tools[allowed.Tool], argumentDigest: allowed.Arguments,
		approvalID: allowed.Approval, decisions: allowed.Decisions,
		endTracking: func(isComplete bool) { isAudited = isComplete },
	}
	if err := g.executor.finishResumedCall(ctx, call); err != nil && !isInterruption(err) {
		g.logger.Error("failed to resume a call", "request_id", call.RequestID, "job", call.jobID, "error", err)
		g.reporter.reportOutcome(ctx, call, reply.NewInterruptedResponse(Unknown))
	}
	return isAudited
}

func (e *executor) finishResumedCall(ctx context.Context, call *callState) error {
	if err := e.queueRequests.Acquire(ctx, 1); err != nil {
		return err
	}
	claim, found, err := e.calls.Get(ctx, call.computeKey())
	isClaimed := found && claim.ControlSubject == e.registry.FormatControlSubject(call.executionName)
	var resumed *admittedCall
	var handle *queue.Handle
	if err == nil && isClaimed && claim.HasJob() {
		resumed, handle, err = e.attachToJob(ctx, call, claim)
	}
	e.queueRequests.Release(1)
	switch {
	case err != nil:
		return err
	case resumed != nil:
		jobCtx, cancel := e.newJobContext(resumed)
		if claim.Job.IsAnonymous && claim.IsRunning() && !e.registry.IsExecuting(ctx, claim.ControlSubject) {
			e.stopJob(jobCtx, resumed, errCallerLost)
		}
		e.followJob(jobCtx, cancel, resumed, handle)
		return nil
	case isClaimed:
		return e.auditStoredOutcome(ctx, call, claim)
	case call.tool != nil && call.tool.ReadOnly:
		// The claim was never stored, or a retry has replaced it, or it has expired.
		e.reporter.reportOutcome(ctx, call, reply.NewInterruptedResponse(job.InternalError))
	default:
		e.reporter.reportOutcome(ctx, call, reply.NewInterruptedResponse(Unknown))
	}
	return nil
}

// attachToJob makes this replica responsible for a call whose job is in the queue.
func (e *executor) attachToJob(
	ctx context.Context, call *callState, claim callstore.Claim,
) (*admittedCall, *queue.Handle, error) {
	_, executionName := e.newExecutionName()
	execution, err := e.registry.Register(ctx, e.registry.FormatControlSubject(executionName), call.getJobGroup(), 0)
	if err != nil {
		return nil, nil, errors.Join(context.Canceled, err)
	}
	resumed := &admittedCall{callState: call, execution: execution, claim: claim}
	handle, err := call.tool.job.queue.Attach(ctx, call.jobID, resumed.newFollowOptions()...)
	if err != nil {
		e.registry.Unregister(execution)
		return nil, nil, err
	}
	call.usage = ratelimit.Usage{Jobs: 1}
	e.tenants.Adopt(call.caller.Tenant, call.usage)
	return resumed, handle, nil
}

// auditStoredOutcome waits until a call with no job has an outcome or is abandoned, and audits that.
func (e *executor) auditStoredOutcome(ctx context.Context, call *callState, claim callstore.Claim) error {
	record, err := e.calls.WaitForEnd(ctx, claim, time.Duration(math.MaxInt64), nil)
	if err != nil || ctx.Err() != nil || record.JobResult != nil {
		return err // The call is not audited, so it is resumed again.
	}
	response, err := e.calls.ReadOutcome(ctx, call.caller, record)
	if err != nil {
		return err
	}
	defer response.Close()
	e.reporter.reportOutcome(ctx, call, response.Response)
	return nil
}
