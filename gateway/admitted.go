package gateway

import (
	"context"
	"sync"

	"github.com/glovebox/glovebox/gateway/internal/callstore"
	"github.com/glovebox/glovebox/gateway/internal/inflight"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
)

// admittedCall is a call that is audited and has claimed its request id.
type admittedCall struct {
	*callState
	execution *inflight.Execution
	claim     callstore.Claim
	// output is nil unless the call's job has live output.
	output *outputCursor

	mu sync.Mutex
	// hasWaiter is true while the request that made the call waits for response.
	hasWaiter bool
	response  LazyResponse
}

func (c *admittedCall) isWaiting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hasWaiter
}

// deliverResponse passes response to the waiter, or closes it. It must precede the end of the execution.
func (c *admittedCall) deliverResponse(response LazyResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hasWaiter {
		c.response = response
	} else {
		response.Close()
	}
}

func (c *admittedCall) stopWaiting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hasWaiter = false
	c.response.Close()
}

// waitForResponse returns the outcome, or Running if the call continues after ctx ends.
func (c *admittedCall) waitForResponse(ctx context.Context) LazyResponse {
	if finished := c.execution.WaitUntilFinished(ctx, c.OnOutput); finished {
		return c.response
	}
	c.stopWaiting()
	if !c.isAnonymous() {
		return LazyResponse{Response: reply.NewRunningResponse()}
	}
	c.execution.Cancel()
	return LazyResponse{Response: reply.NewInterruptedResponse(job.Canceled)}
}
