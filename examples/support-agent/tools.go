package main

import (
	"context"
	"time"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/job"
)

// approvalThresholdCents is the refunded total per order above which a supervisor must approve.
const approvalThresholdCents = 100_00

// newGatewayConfig defines the tools that the model can call, and the roles and tasks that grant access to them.
func (s shop) newGatewayConfig(jobRunner attachment.Runner) (gateway.Config, error) {
	// The gateway returns only the fields in the output schema, regardless of what the query selects.
	orderSchema, err := gateway.SchemaFor[order]()
	if err != nil {
		return gateway.Config{}, err
	}
	delete(orderSchema.Properties, "staff_note")
	orderIDFormats := map[string]gateway.Format{"order_id": gateway.Identifier}

	readOrder := gateway.Tool[orderRef, order]{
		Name: "read_order", Description: "Look up one of the customer's orders.",
		Permission: "orders:read", Risk: gateway.Low, ReadOnly: true,
		Output: orderSchema, Formats: orderIDFormats,
		Owns: func(ctx context.Context, caller gateway.Identity, in orderRef) (bool, error) {
			return s.isOrderOwner(ctx, caller, in.OrderID)
		},
		Run: s.readOrder,
	}
	searchPolicy := gateway.Tool[policyQuery, policyResults]{
		Name: "search_policy", Description: "Search the shop's policies.",
		Permission: "policies:read", Risk: gateway.Low, ReadOnly: true, MaxInput: job.KiB,
		Unowned: true, Run: s.searchPolicy,
	}
	issueRefund := gateway.Tool[refund, refund]{
		Name: "issue_refund", Description: "Refund part or all of one of the customer's orders.",
		Permission: "refunds:issue", Risk: gateway.Medium, Rate: gateway.Rate{Count: 20, Per: time.Hour},
		Formats: orderIDFormats, Validate: refund.validateAmount,
		Owns: func(ctx context.Context, caller gateway.Identity, in refund) (bool, error) {
			return s.isOrderOwner(ctx, caller, in.OrderID)
		},
		NeedsApproval: s.checkRefundApproval, Run: s.issueRefund,
	}
	parseAttachment := sandbox.ParseAttachment(sandbox.Options{Runner: jobRunner})

	return gateway.Config{
		Tools: []gateway.Definition{readOrder, searchPolicy, issueRefund, parseAttachment},
		Roles: map[string][]string{
			"customer":   {"orders:read", "policies:read", "refunds:issue", sandbox.ParsePermission},
			"supervisor": {"refunds:approve", gateway.ReadAudit},
		},
		Tasks: map[string][]string{
			"questions": {"read_order", "search_policy", "parse_attachment"},
			"returns":   {"read_order", "search_policy", "parse_attachment", "issue_refund"},
		},
	}, nil
}

// checkRefundApproval returns the reason that in requires approval, or "". It adds the
// order's earlier refunds, so splitting a large refund does not bypass approval.
func (s shop) checkRefundApproval(ctx context.Context, caller gateway.Identity, in refund) (string, error) {
	refundedTotal, err := s.sumRefundedCents(ctx, caller.Tenant, in.OrderID)
	if err != nil || refundedTotal+in.convertToCents() <= approvalThresholdCents {
		return "", err
	}
	return "the order's refunded total would exceed 100", nil
}
