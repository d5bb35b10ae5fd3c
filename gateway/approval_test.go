package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// approvalFixture is a gateway with the requester ann and the approver bea. Both have the approve permission.
type approvalFixture struct {
	*gatewaytest.Env
	t                         *testing.T
	gateway                   *gateway.Gateway
	requesterKey, approverKey string
}

func newApprovalFixture(t *testing.T) approvalFixture {
	env := gatewaytest.New(t)
	env.Config.PendingApprovals = 3
	g := env.StartReplica()
	return approvalFixture{
		Env: env, t: t, gateway: g,
		requesterKey: gatewaytest.CreateKey(t, g, "acme", "ann", "user", "boss"),
		approverKey:  gatewaytest.CreateKey(t, g, "acme", "bea", "boss"),
	}
}

// sendPayment calls the tool pay as the requester, and requires the expected status.
func (f approvalFixture) sendPayment(requestID, arguments string, expected job.Status) gateway.Response {
	f.t.Helper()
	response := f.gateway.Call(f.t.Context(), f.requesterKey, newRequest("pay", requestID, arguments))
	return requireStatus(f.t, response, expected)
}

// createApproval sends largePayment and returns the id of its open approval.
func (f approvalFixture) createApproval(requestID string) string {
	f.t.Helper()
	return f.sendPayment(requestID, largePayment, gateway.NeedsApproval).Approval.ID
}

// approveCall calls Gateway.Approve and requires the expected status, where job.OK means no error.
func (f approvalFixture) approveCall(key, approvalID string, expected job.Status) {
	f.t.Helper()
	response := gateway.Response{Status: job.OK}
	if _, err := f.gateway.Approve(f.t.Context(), key, approvalID); err != nil {
		response = f.gateway.ConvertError(err)
	}
	requireStatus(f.t, response, expected)
}

func (f approvalFixture) createKey(tenant, user string, roles ...string) string {
	f.t.Helper()
	return gatewaytest.CreateKey(f.t, f.gateway, tenant, user, roles...)
}

func TestApproval_CoversOneCallOnce(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	id := f.createApproval("r1")
	testutil.RequireEqual(t, f.createApproval("r1"), id)
	approvals, err := f.gateway.Approvals(t.Context(), f.approverKey)
	testutil.RequireNoError(t, err)
	testutil.RequireEqual(t, len(approvals), 1)
	testutil.AssertEqual(t, string(approvals[0].Arguments), largePayment)

	f.approveCall(f.approverKey, id, job.OK)
	polled := requireStatus(t, f.gateway.Poll(t.Context(), f.requesterKey, "r1", 0, nil), gateway.NeedsApproval)
	testutil.AssertEqual(t, polled.Approval.State, gateway.Approved)
	f.sendPayment("r1", `{"account":"ann","amount":501}`, job.InvalidArgs)
	f.sendPayment("r2", largePayment, gateway.NeedsApproval)
	testutil.RequireEqual(t, f.SideEffectCount.Load(), 0)

	f.sendPayment("r1", largePayment, job.OK)
	f.approveCall(f.approverKey, id, job.InvalidArgs)
	testutil.RequireNoError(t, f.gateway.ExpireApprovals(t.Context(), annIdentity))
	testutil.AssertEqual(t, f.sendPayment("r1", largePayment, job.OK).Replayed, true)
	testutil.AssertEqual(t, f.SideEffectCount.Load(), 1)
}

func TestApproval_MatchesByArgumentsWithoutRequestID(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	first := f.sendPayment("", largePayment, gateway.NeedsApproval)
	f.approveCall(f.approverKey, first.Approval.ID, job.OK)
	testutil.AssertEqual(t, f.sendPayment("", largePayment, job.OK).RequestID, first.RequestID)
	if secondID := f.createApproval(""); secondID == first.Approval.ID {
		t.Errorf("expected a new approval for the second payment, got the used approval %s", secondID)
	}
	testutil.AssertEqual(t, f.SideEffectCount.Load(), 1)
}

func TestApprove_RequiresAnotherAuthorizedUserOfTenant(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	id := f.createApproval("r1")
	f.approveCall(f.requesterKey, id, gateway.Forbidden)
	f.approveCall(f.createKey("acme", "ann", "boss", "user"), id, gateway.Forbidden)
	f.approveCall("", id, gateway.Unauthenticated)
	f.approveCall(f.approverKey, "apr_*", gateway.NotFound)
	unauthorizedKeys := []string{f.createKey("acme", "bob", "user"), f.createKey("other-tenant", "bea", "boss")}
	for _, key := range unauthorizedKeys {
		f.approveCall(key, id, gateway.NotFound)
		_, err := f.gateway.Approval(t.Context(), key, id)
		requireStatus(t, f.gateway.ConvertError(err), gateway.NotFound)
		approvals, err := f.gateway.Approvals(t.Context(), key)
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, len(approvals), 0)
	}
	f.sendPayment("r1", largePayment, gateway.NeedsApproval)
	testutil.AssertEqual(t, len(queryAuditLog(t, f.gateway, gateway.AuditQuery{Event: gateway.EventDecisionRefused})), 4)
}

func TestApproval_PermissionsAreRecheckedOnUse(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	store := f.gateway.Store()
	id := f.createApproval("r1")
	f.approveCall(f.approverKey, id, job.OK)

	testutil.RequireNoError(t, store.RevokeRole(t.Context(), "acme", "ann", "user"))
	f.sendPayment("r1", largePayment, gateway.Forbidden)
	testutil.RequireNoError(t, store.RestoreRole(t.Context(), "acme", "ann", "user"))

	testutil.RequireNoError(t, store.RevokeRole(t.Context(), "acme", "bea", "boss"))
	testutil.AssertEqual(t, f.sendPayment("r1", largePayment, gateway.NeedsApproval).Approval.State, gateway.Pending)
	testutil.RequireNoError(t, store.RestoreRole(t.Context(), "acme", "bea", "boss"))

	f.approveCall(f.approverKey, id, job.OK)
	_, err := store.RevokeKey(t.Context(), f.approverKey)
	testutil.RequireNoError(t, err)
	f.sendPayment("r1", largePayment, gateway.NeedsApproval)
	testutil.AssertEqual(t, f.SideEffectCount.Load(), 0)
}

func TestApproval_DenialWithdrawalLimitAndExpiry(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	deniedID := f.createApproval("denied")
	_, err := f.gateway.Deny(t.Context(), f.approverKey, deniedID)
	testutil.RequireNoError(t, err)
	f.sendPayment("denied", largePayment, gateway.Forbidden)
	f.approveCall(f.approverKey, deniedID, job.InvalidArgs)

	var ids []string
	for i := range 3 {
		ids = append(ids, f.createApproval(fmt.Sprint(i)))
	}
	f.sendPayment("3", largePayment, gateway.RateLimited)
	requireStatus(t, f.gateway.Cancel(t.Context(), f.requesterKey, "0"), job.Canceled)
	f.approveCall(f.approverKey, ids[0], gateway.NotFound)
	f.sendPayment("3", largePayment, gateway.NeedsApproval)

	f.approveCall(f.approverKey, ids[1], job.OK)
	testutil.RequireNoError(t, f.gateway.ExpireApprovals(t.Context(), annIdentity))
	f.approveCall(f.approverKey, ids[2], gateway.NotFound)
	f.sendPayment("1", largePayment, gateway.NeedsApproval)
	testutil.AssertEqual(t, f.SideEffectCount.Load(), 0)
}

func TestApproval_CriticalRiskRequiresTwoUsers(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	arguments := `{"account":"ann","amount":1,"memo":"` + strings.Repeat("m", 600_000) + `"}`
	sendCall := func() gateway.Response {
		return f.gateway.Call(t.Context(), f.requesterKey, newRequest("launch", "r1", arguments))
	}
	id := requireStatus(t, sendCall(), gateway.NeedsApproval).Approval.ID
	approval, err := f.gateway.Approval(t.Context(), f.approverKey, id)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, string(approval.Arguments), arguments)

	f.approveCall(f.approverKey, id, job.OK)
	f.approveCall(f.createKey("acme", "bea", "boss"), id, job.OK)
	requireStatus(t, sendCall(), gateway.NeedsApproval)
	f.approveCall(f.createKey("acme", "cy", "boss"), id, job.OK)
	requireStatus(t, sendCall(), job.OK)
}

func TestApproval_ConcurrentUseRunsCallOnce(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	replicas := []*gateway.Gateway{f.gateway, f.StartReplica()}
	for round := range 10 {
		request := newRequest("pay", fmt.Sprint(round), largePayment)
		idCounts := runConcurrently(6, func(i int) string {
			if approval := replicas[i%2].Call(t.Context(), f.requesterKey, request).Approval; approval != nil {
				return approval.ID
			}
			return "no approval"
		})
		testutil.RequireEqual(t, len(idCounts), 1)
		for id := range idCounts {
			errorCounts := runConcurrently(4, func(i int) string {
				_, err := replicas[i%2].Approve(t.Context(), f.approverKey, id)
				return fmt.Sprint(err)
			})
			testutil.RequireEqual(t, errorCounts, map[string]int{"<nil>": 4})
		}
		statusCounts := runConcurrently(6, func(i int) job.Status {
			return replicas[i%2].Call(t.Context(), f.requesterKey, request).Status
		})
		testutil.RequireEqual(t, statusCounts, map[job.Status]int{job.OK: 6})
		testutil.RequireEqual(t, f.SideEffectCount.Load(), int64(round+1))
	}
}

func TestDeny_ConcurrentWithCallExactlyOneSucceeds(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	otherReplica := f.StartReplica()
	for round := range 10 {
		request := newRequest("pay", fmt.Sprint(round), largePayment)
		id := f.createApproval(request.RequestID)
		f.approveCall(f.approverKey, id, job.OK)
		denyErr := make(chan error, 1)
		go func() {
			_, err := otherReplica.Deny(t.Context(), f.approverKey, id)
			denyErr <- err
		}()
		response := f.gateway.Call(t.Context(), f.requesterKey, request)
		expected := gateway.Forbidden
		if testutil.Receive(t, denyErr) != nil {
			expected = job.OK
		}
		requireStatus(t, response, expected)
	}
}
