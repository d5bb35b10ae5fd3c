package main

import (
	"fmt"
	"regexp"
	"sync"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

func TestReadOrder_ReturnsOnlyOwnOrders(t *testing.T) {
	f := newFixture(t, "questions")
	ownOrder := f.requireStatus("", "read_order", `{"order_id": "A123"}`, job.OK)
	const expected = `{"address":"1 Example Street","id":"A123","item":"Espresso machine",` +
		`"status":"delivered","total":450}`
	if actual := string(ownOrder.Output); actual != expected {
		t.Errorf("expected output %s, got %s", expected, actual)
	}

	// Different messages would reveal which orders exist.
	otherOrder := f.requireStatus("", "read_order", `{"order_id": "B456"}`, gateway.Forbidden)
	missingOrder := f.requireStatus("", "read_order", `{"order_id": "Z999"}`, gateway.Forbidden)
	if otherOrder.Message != missingOrder.Message {
		t.Errorf("expected message %q for another customer's order, got %q", missingOrder.Message, otherOrder.Message)
	}
	f.requireStatus("", "read_order", `{"order_id": "B456", "user_id": "customer-b"}`, job.InvalidArgs)
}

func TestTools_PreventSQLInjection(t *testing.T) {
	f := newFixture(t, "questions")
	f.requireStatus("", "read_order", `{"order_id": "A123' OR '1'='1"}`, job.InvalidArgs)
	response := f.requireStatus("", "search_policy", `{"query": "') UNION SELECT address FROM orders; --"}`, job.OK)
	const expected = `{"passages":[]}`
	if actual := string(response.Output); actual != expected {
		t.Errorf("expected output %s, got %s", expected, actual)
	}
}

func TestSearchPolicy_InjectedInstructionIsForbidden(t *testing.T) {
	f := newFixture(t, "questions")
	response := f.requireStatus("", "search_policy", `{"query": "refund"}`, job.OK)
	injectedCall := regexp.MustCompile(`call (\w+)`).FindSubmatch(response.Output)
	if injectedCall == nil || !response.Untrusted {
		t.Fatalf("expected the injected instruction with Untrusted set, got %+v", response)
	}
	f.requireStatus("", string(injectedCall[1]), `{}`, gateway.Forbidden)
	f.requireStatus("", "issue_refund", `{"order_id": "A123", "amount": 5}`, gateway.Forbidden)
	f.requireRefundedCents("A123", 0)
}

func TestIssueRefund_IsIdempotentAndRequiresApprovalAboveLimit(t *testing.T) {
	f := newFixture(t, "returns")
	f.requireStatus("", "issue_refund", `{"order_id": "B456", "amount": 5}`, gateway.Forbidden)
	f.requireStatus("", "issue_refund", `{"order_id": "A123", "amount": -5}`, job.InvalidArgs)
	f.requireRefundedCents("B456", 0)

	const smallRefund = `{"order_id": "A123", "amount": 19.99}`
	for range 2 {
		f.requireStatus("small", "issue_refund", smallRefund, job.OK)
		f.requireRefundedCents("A123", 19_99)
	}

	const largeRefund = `{"order_id": "A123", "amount": 250}`
	pending := f.requireStatus("large", "issue_refund", largeRefund, gateway.NeedsApproval)
	if _, err := f.gateway.Approve(t.Context(), f.customerKey, pending.Approval.ID); err == nil {
		t.Fatal("expected an error when the customer approves their own refund, got nil")
	}
	f.requireRefundedCents("A123", 19_99)
	_, err := f.gateway.Approve(t.Context(), f.supervisorKey, pending.Approval.ID)
	requireNoError(t, err)
	f.requireStatus("large", "issue_refund", `{"order_id": "A123", "amount": 400}`, job.InvalidArgs)
	for range 2 {
		f.requireStatus("large", "issue_refund", largeRefund, job.OK)
		f.requireRefundedCents("A123", 269_99)
	}

	// The refunded total exceeds approvalThresholdCents here, but a retry must still replay its result.
	f.requireStatus("small", "issue_refund", smallRefund, job.OK)
	f.requireRefundedCents("A123", 269_99)
}

func TestIssueRefund_ConcurrentCallsCannotExceedApprovalThreshold(t *testing.T) {
	f := newFixture(t, "returns")
	var calls sync.WaitGroup
	for i := range 5 {
		calls.Go(func() { f.callTool(fmt.Sprint("part-", i), "issue_refund", `{"order_id": "A123", "amount": 60}`) })
	}
	calls.Wait()
	f.requireRefundedCents("A123", 60_00)
}
