package gateway

import (
	"context"

	"github.com/glovebox/glovebox/gateway/internal/reply"
)

type (
	// Approval is a request for other users to authorize a call. It covers one
	// request id with one set of arguments, so the call can run only once.
	Approval = reply.Approval
	// ApprovalState is the state of an Approval. An approval in any state is deleted when it expires.
	ApprovalState = reply.ApprovalState
)

// The values of ApprovalState.
const (
	// Pending means that the approval has fewer approvers than it requires.
	Pending = reply.Pending
	// Approved means that the call runs when its user sends it again.
	Approved = reply.Approved
	// Denied means that an approver denied the call.
	Denied = reply.Denied
	// Used means that the call has passed the approval check.
	Used = reply.Used
)

// Approvals returns the open approvals that the caller owns or may decide, sorted by expiry.
func (g *Gateway) Approvals(ctx context.Context, credential string) ([]Approval, error) {
	caller, err := g.Authenticate(ctx, credential)
	if err != nil {
		return nil, err
	}
	return g.approvals.List(ctx, caller)
}

// Approval returns one approval with its complete arguments.
func (g *Gateway) Approval(ctx context.Context, credential, id string) (Approval, error) {
	caller, err := g.Authenticate(ctx, credential)
	if err != nil {
		return Approval{}, err
	}
	return g.approvals.Get(ctx, caller, id)
}

// Approve adds the caller to the approvers. The call runs when its user sends it
// again and it passes every check.
func (g *Gateway) Approve(ctx context.Context, credential, id string) (Approval, error) {
	caller, err := g.Authenticate(ctx, credential)
	if err != nil {
		return Approval{}, err
	}
	return g.approvals.Approve(ctx, caller, id)
}

// Deny rejects a call that has not run, even if it is already approved.
func (g *Gateway) Deny(ctx context.Context, credential, id string) (Approval, error) {
	caller, err := g.Authenticate(ctx, credential)
	if err != nil {
		return Approval{}, err
	}
	return g.approvals.Deny(ctx, caller, id)
}
