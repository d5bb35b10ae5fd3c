package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/inflight"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
)

// runTool runs the tool under its timeout. It abandons the goroutine of a tool
// that has not returned toolGracePeriod after its context ends.
func (e *executor) runTool(call *admittedCall) Response {
	ctx, cancel := context.WithTimeout(call.execution.Context(), call.tool.Timeout)
	defer cancel()
	toolCall := &Call{
		Caller: call.caller, Key: call.computeKey(), Approved: call.approvalID != "", MaxOutput: call.tool.MaxOutput,
	}
	if call.Async || call.OnOutput != nil {
		toolCall.Live = call.execution.WriteOutput
	}
	var response Response
	toolErr := make(chan error, 1)
	go func() {
		toolErr <- recoverPanic(func() error {
			output, err := call.invocation.runTool(ctx, toolCall)
			if err == nil {
				response = call.tool.newResponse(toolCall, output)
			}
			return err
		})
	}()
	if err := waitForTool(ctx, toolErr); err != nil {
		return e.convertToolError(ctx, call, err)
	}
	return response
}

// waitForTool returns the value from toolErr, or ctx.Err() if none arrives within toolGracePeriod after ctx ends.
func waitForTool(ctx context.Context, toolErr <-chan error) error {
	select {
	case err := <-toolErr:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-toolErr:
		return err
	case <-time.After(toolGracePeriod):
		return ctx.Err()
	}
}

// convertToolError returns the response for a tool that failed under toolCtx. Only a refusal's message is disclosed.
func (e *executor) convertToolError(toolCtx context.Context, call *admittedCall, err error) Response {
	if response, isRefusal := reply.ConvertRefusal(err); isRefusal {
		return response
	}
	status := job.InternalError
	switch {
	case errors.Is(toolCtx.Err(), context.DeadlineExceeded):
		status = job.Timeout
	case toolCtx.Err() != nil && !errors.Is(context.Cause(toolCtx), inflight.ErrShuttingDown):
		status = job.Canceled
	default:
		e.logToolFailure(call, err)
	}
	if !call.tool.ReadOnly {
		status = Unknown
	}
	return reply.NewInterruptedResponse(status)
}
