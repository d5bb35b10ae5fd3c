package gateway

import (
	"cmp"
	"context"
	"fmt"

	"github.com/glovebox/glovebox/gateway/internal/approval"
	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/budget"
	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/jsoncodec"
	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/truncate"
	"github.com/glovebox/glovebox/job"
)

var (
	errTaskForbidden = Refuse(Forbidden, "the credential is not authorized for the requested task")
	// errNoSuchTool does not disclose whether the tool is unregistered, outside the task or not permitted.
	errNoSuchTool = Refuse(Forbidden, "no such tool is available to this credential in this task")
)

func (g *Gateway) checkIdentity(ctx context.Context, call *callState) (err error) {
	call.caller, err = g.Authenticate(ctx, call.credential)
	return err
}

func (g *Gateway) checkAllowList(_ context.Context, call *callState) error {
	call.tool = g.tools[call.Tool]
	task, allowed := auth.ResolveTask(call.caller, call.Task)
	call.Task = task
	if !allowed {
		return errTaskForbidden
	}
	if !g.policy.IsToolInTask(call.Task, call.Tool) {
		return errNoSuchTool
	}
	return nil
}

func (g *Gateway) checkPermission(_ context.Context, call *callState) error {
	if !g.policy.HasPermission(call.caller, call.tool.Permission) {
		return errNoSuchTool
	}
	return nil
}

func (g *Gateway) checkArguments(ctx context.Context, call *callState) error {
	if !isValidRequestID(call.RequestID) {
		return Refuse(job.InvalidArgs,
			`request_id must be at most %d bytes of text with no control characters, and must not be ".", ".." or "/"`,
			job.MaxIDBytes)
	}
	if err := g.bindArguments(ctx, call); err != nil {
		return cmp.Or(ctx.Err(), Refuse(job.InvalidArgs, "%v", err))
	}
	return nil
}

// isValidRequestID also rejects the ids that cannot be a segment of a URL path.
func isValidRequestID(id string) bool {
	return job.ValidateID(id) == nil && id != "." && id != ".." && id != "/"
}

// bindArguments loads, validates and canonicalizes the arguments, and sets argumentDigest and invocation.
func (g *Gateway) bindArguments(ctx context.Context, call *callState) (err error) {
	if call.Load != nil {
		reserve := func(size int64) (err error) {
			call.releaseMemory, err = g.ReserveMemory(ctx, call.caller, size)
			return err
		}
		if call.Arguments, call.Uploads, err = call.Load(call.tool.description, reserve); err != nil {
			return err
		}
	}
	if job.Size(len(call.Arguments))+job.Size(call.Uploads.Size()) > call.tool.MaxInput {
		return fmt.Errorf("the arguments exceed the tool's input limit of %v", call.tool.MaxInput)
	}
	release, err := g.memory.Codec.Reserve(ctx, call.caller, budget.EstimateDecoding(int64(len(call.Arguments))))
	defer release()
	if err != nil {
		return err
	}
	if call.Arguments, err = call.tool.input.CanonicalizeArguments(call.Arguments); err != nil {
		return err
	}
	if len(call.Uploads) == 0 {
		call.argumentDigest = digest.HashBytes(call.Arguments)
	} else {
		call.argumentDigest = job.Job{Stdin: job.Bytes(call.Arguments), Files: call.Uploads}.Digest()
	}
	call.invocation, err = call.tool.newInvocation(call.Arguments, call.Uploads)
	return err
}

func checkOwnership(ctx context.Context, call *callState) error {
	ctx, cancel := context.WithTimeout(ctx, call.tool.Timeout)
	defer cancel()
	isOwner, err := call.invocation.isOwner(ctx, call.caller)
	if err == nil && !isOwner {
		return Refuse(Forbidden, "the arguments refer to a resource that does not exist or that the caller does not own")
	}
	return err
}

func (g *Gateway) checkRate(ctx context.Context, call *callState) error {
	if call.tool.Rate == (Rate{}) {
		return nil
	}
	err := g.callLimiter.ConsumeToken(ctx, call.caller, call.Tool, call.tool.Rate)
	call.hasRateToken = err == nil
	return err
}

// refundToken undoes checkRate, so that retrying a call that another limit refused does not use up the rate.
func (g *Gateway) refundToken(ctx context.Context, call *callState) {
	if !call.hasRateToken {
		return
	}
	if err := g.callLimiter.RefundToken(ctx, call.caller, call.Tool, call.tool.Rate); err != nil {
		g.logger.Warn("failed to refund a refused call", "tool", call.Tool, "error", err)
	}
}

func (g *Gateway) checkJobsInFlight(ctx context.Context, call *callState) error {
	if !call.tool.Sandboxed {
		return nil
	}
	return g.acquireUsage(ctx, call, ratelimit.Usage{Jobs: 1})
}

func (g *Gateway) checkStorage(ctx context.Context, call *callState) error {
	size := int64(recordBytes)
	if call.tool.job != nil { // The queue stores the input until the job ends.
		size += int64(len(call.Arguments)) + call.Uploads.Size()
	}
	return g.acquireUsage(ctx, call, ratelimit.Usage{Bytes: size})
}

func (g *Gateway) acquireUsage(ctx context.Context, call *callState, usage ratelimit.Usage) error {
	err := g.executor.tenants.Acquire(ctx, call.caller.Tenant, usage)
	if err == nil {
		call.usage = call.usage.Add(usage)
	}
	return err
}

func (g *Gateway) checkApproval(ctx context.Context, call *callState) error {
	reason, err := getApprovalReason(ctx, call)
	if err != nil || reason == "" {
		return err
	}
	if err := g.checkDuplicate(ctx, call); err != nil {
		return err
	}
	current, err := g.approvals.ConsumeOrCreate(ctx, approval.Request{
		Caller: call.caller, Task: call.Task, Tool: call.Tool,
		RequestID: call.RequestID, HasExplicitID: call.hasExplicitID,
		ArgumentDigest: call.argumentDigest, EncodeArguments: call.encodeArgumentsWithUploads,
		Reason: reason, RequiredApprovers: max(1, riskLevels[call.tool.Risk].approverCount),
	})
	if err != nil {
		return err
	}
	call.approvalID = current.ID
	// A call that was matched by its arguments adopts the approval's request id.
	call.RequestID = current.RequestID
	call.hasExplicitID = true
	if current.State != Used {
		return reply.NewApprovalError(current)
	}
	// Of concurrent duplicates, the one that claims the request id runs, and the others replay its outcome.
	return nil
}

// getApprovalReason returns why call requires an approval, or "" if it does not.
func getApprovalReason(ctx context.Context, call *callState) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, call.tool.Timeout)
	defer cancel()
	reason, err := call.invocation.getApprovalReason(ctx, call.caller)
	if reason == "" && riskLevels[call.tool.Risk].approverCount > 0 {
		reason = fmt.Sprintf("the risk of %s is %s", call.Tool, call.tool.Risk)
	}
	return truncate.ShortenMessage(reason), err
}

// encodeArgumentsWithUploads returns the JSON that an approver reads, which must include the uploaded files.
func (c *callState) encodeArgumentsWithUploads() ([]byte, error) {
	if len(c.Uploads) == 0 {
		return c.Arguments, nil
	}
	return jsoncodec.Encode(c.invocation.getInput())
}

// checkDuplicate returns nil if the call's request id may run.
func (g *Gateway) checkDuplicate(ctx context.Context, call *callState) error {
	if !call.hasExplicitID || call.argumentDigest == "" {
		return nil
	}
	return g.calls.CheckDuplicate(ctx, call.computeKey(), call.Tool, call.argumentDigest)
}
