package gateway

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/callstore"
	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
)

// Request is a tool call. The model chooses Tool and Arguments, and the calling
// program sets the other fields.
type Request struct {
	Tool      string
	Arguments jsontext.Value
	// Uploads passes files to a tool that accepts them, without encoding them as JSON.
	Uploads job.Files
	// Load, if set, supplies Arguments and Uploads after the permission check, so that an unauthorized caller's
	// upload is never read. It must first call reserve, which blocks until the replica has memory for size bytes.
	Load func(tool Description, reserve func(size int64) error) (jsontext.Value, job.Files, error)

	// Task selects one of the credential's tasks. The default is the first.
	Task string
	// RequestID makes a duplicate call return the outcome of the first. The default is a random id.
	RequestID string
	// Async makes Call return Running as soon as the checks have passed.
	Async bool
	// OnOutput receives live output, on the goroutine that made the call.
	OnOutput job.OutputFunc
	// InlineFileBytes is how much of the files the caller of CallLazy will hold in memory.
	InlineFileBytes int64
}

// Call runs every check on request, executes the tool and records the outcome. If
// ctx ends first, the response is Running and the call continues; Poll returns its outcome.
func (g *Gateway) Call(ctx context.Context, credential string, request Request) Response {
	return g.loadFiles(ctx, g.CallLazy(ctx, credential, request))
}

// CallLazy is Call for a server: it does not load the files. The caller must close the response.
func (g *Gateway) CallLazy(ctx context.Context, credential string, request Request) LazyResponse {
	call := g.newCallState(credential, request)

	for _, check := range []struct {
		name string
		run  func(context.Context, *callState) error
	}{
		{"identity", g.checkIdentity},
		{"allow_list", g.checkAllowList},
		// This precedes the schema check, whose errors would disclose a forbidden tool's schema.
		{"permission", g.checkPermission},
		{"schema", g.checkArguments},
		{"ownership", checkOwnership},
		{"rate", g.checkRate},
		{"jobs_in_flight", g.checkJobsInFlight},
		{"storage", g.checkStorage},
		{"approval", g.checkApproval},
	} {
		err := recoverPanic(func() error { return check.run(ctx, call) })
		call.decisions = append(call.decisions, Decision{Check: check.name, Passed: err == nil})
		if err != nil {
			return g.rejectCall(ctx, call, err)
		}
	}

	// The audit record and the claim on the request id are both stored before the tool runs.
	admitted, err := g.executor.admitCall(ctx, call)
	if err != nil {
		return g.rejectCall(ctx, call, err)
	}
	response := LazyResponse{Response: reply.NewRunningResponse()}
	isStarted := g.executor.startCall(admitted)
	if !isStarted {
		g.refundToken(context.WithoutCancel(ctx), call)
	}
	if !isStarted || !call.Async {
		response = admitted.waitForResponse(ctx) // The outcome is validated, stored and audited before it is returned.
	}
	response.Response = call.labelResponse(response.Response)
	return response
}

// rejectCall reports a call that will not run. If its request id is running or has
// run, the response is that of the original call, regardless of the current rate limits.
func (g *Gateway) rejectCall(ctx context.Context, call *callState, cause error) LazyResponse {
	detachedCtx := context.WithoutCancel(ctx)
	call.releaseInput()
	g.executor.releaseUsage(detachedCtx, call, 0)
	refusal, isRefusal := errors.AsType[*RefusalError](cause)
	if isRefusal && refusal.Status == RateLimited {
		g.refundToken(detachedCtx, call)
		cause = cmp.Or(g.checkDuplicate(detachedCtx, call), cause)
	}
	var response LazyResponse
	switch {
	case errors.Is(cause, callstore.ErrDuplicate):
		response = g.replayOutcome(ctx, call)
	case !isRefusal && ctx.Err() != nil:
		response.Response = reply.NewInterruptedResponse(job.Canceled)
	default:
		response.Response = g.ConvertError(cause)
	}
	response.Response = call.labelResponse(response.Response)
	g.reporter.reportOutcome(detachedCtx, call, response.Response)
	return response
}

// callState is one invocation of Gateway.Call.
type callState struct {
	Request
	credential string
	startTime  time.Time
	// executionName is executionID, qualified with the id of the replica that started the call.
	executionID, executionName string
	// hasExplicitID is true if the client knows RequestID, and so can repeat or poll the call.
	hasExplicitID bool

	// The checks set these fields, in order.
	caller         Identity
	tool           *compiledTool
	releaseMemory  func()
	argumentDigest string
	invocation     invocation
	hasRateToken   bool
	usage          ratelimit.Usage
	approvalID     string
	decisions      []Decision

	jobID string
	// endTracking is set once the audit log may have the call's EventAllowed record. It must then be called.
	endTracking func(isAudited bool)
}

func (g *Gateway) newCallState(credential string, request Request) *callState {
	call := &callState{
		Request:       request,
		credential:    credential,
		startTime:     time.Now(),
		hasExplicitID: request.RequestID != "",
		releaseMemory: func() {},
	}
	call.executionID, call.executionName = g.executor.newExecutionName()
	call.RequestID = cmp.Or(request.RequestID, call.executionID)
	return call
}

// releaseInput drops the call's arguments, which can be large, and their memory reservation.
func (c *callState) releaseInput() {
	c.Arguments, c.Uploads, c.Load, c.invocation = nil, nil, nil, nil
	c.releaseMemory()
}

// isAnonymous reports whether the call is safe to cancel when its client is gone, since that has no id to poll with.
func (c *callState) isAnonymous() bool { return c.tool.ReadOnly && !c.hasExplicitID && !c.Async }

// getJobGroup returns the group of the call's execution: its tenant if it has a job.
func (c *callState) getJobGroup() string {
	if c.tool.job == nil {
		return ""
	}
	return c.caller.Tenant
}

// labelResponse sets response.Tool and response.RequestID, each only if it has been validated.
func (c *callState) labelResponse(response Response) Response {
	if c.argumentDigest != "" {
		response.Tool = c.Tool
	}
	if isValidRequestID(c.RequestID) {
		response.RequestID = c.RequestID
	}
	return response
}

func (c *callState) computeKey() string { return callstore.NewKey(c.caller, c.RequestID) }

// recoverPanic converts a panic in operation to an error. The error omits the
// panic value, which may contain a user's data.
func recoverPanic(operation func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic with a value of type %T\n%s", value, debug.Stack())
		}
	}()
	return operation()
}
