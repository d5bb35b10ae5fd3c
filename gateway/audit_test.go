package gateway_test

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestAudit_RecordsDecisionsAndDigestsOnly(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	g := f.gateway
	const arguments = `{"account":"ann","amount":500,"memo":"s3cret"}`
	id := f.sendPayment("r1", arguments, gateway.NeedsApproval).Approval.ID
	f.approveCall(f.approverKey, id, job.OK)
	f.sendPayment("r1", arguments, job.OK)
	f.sendPayment("r1", `{"account":"bob","amount":1,"memo":"s3cret"}`, gateway.Forbidden)
	requireStatus(t, g.Call(t.Context(), f.requesterKey, newRequest("s3cret tool name", "", `{}`)), gateway.Forbidden)
	requireStatus(t, g.Call(t.Context(), "s3cret", echoRequest), gateway.Unauthenticated)

	var summaries []string
	for _, record := range queryAuditLog(t, g, gateway.AuditQuery{RequestID: "r1"}) {
		lastDecision := record.Decisions[max(0, len(record.Decisions)-1):]
		summaries = append(summaries,
			fmt.Sprintf("%s %s %s %s %v", record.User, record.Tool, record.Event, record.Status, lastDecision))
		hasOutputDigest := strings.HasPrefix(record.Output, "sha256:")
		if !strings.HasPrefix(record.Arguments, "sha256:") || hasOutputDigest != (record.Status == job.OK) {
			t.Errorf("expected an argument digest, and an output digest only for status ok, got %+v", record)
		}
	}
	testutil.AssertEqual(t, summaries, []string{
		"ann pay outcome needs_approval [{approval false}]",
		"bea pay approved  []",
		"ann pay allowed  [{approval true}]",
		"ann pay outcome ok [{approval true}]",
		"ann pay outcome forbidden [{ownership false}]",
	})
	encodedLog := string(testutil.Must(json.Marshal(queryAuditLog(t, g, gateway.AuditQuery{}))))
	if strings.Contains(encodedLog, "s3cret") {
		t.Errorf(`expected an audit log without "s3cret", got %s`, encodedLog)
	}
	testutil.AssertEqual(t, queryAuditLog(t, g, gateway.AuditQuery{Last: 1})[0].Status, gateway.Unauthenticated)
	testutil.AssertEqual(t, len(queryAuditLog(t, g, gateway.AuditQuery{User: "bea"})), 2)
	testutil.AssertEqual(t, len(queryAuditLog(t, g, gateway.AuditQuery{Since: time.Now().Add(time.Hour)})), 0)
}

func TestAudit_RestrictedToCallersTenant(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	var tenants []string
	collectTenant := func(record gateway.AuditRecord) error {
		tenants = append(tenants, record.Tenant)
		return nil
	}
	auditorKey := f.createKey("other-tenant", "cy", "boss")
	testutil.RequireNoError(t, f.gateway.Audit(t.Context(), auditorKey, gateway.AuditQuery{Tenant: "acme"}, collectTenant))
	testutil.AssertEqual(t, tenants, []string{"other-tenant"})

	err := f.gateway.Audit(t.Context(), f.createKey("acme", "bob", "user"), gateway.AuditQuery{}, collectTenant)
	requireStatus(t, f.gateway.ConvertError(err), gateway.Forbidden)
}

func TestAudit_WriteFailureBlocksCallsAndApprovals(t *testing.T) {
	t.Parallel()
	f := newApprovalFixture(t)
	id := f.createApproval("large")
	js := testutil.Must(jetstream.New(f.Connect()))
	originalConfig := testutil.Must(js.Stream(t.Context(), "GLOVEBOX_GATEWAY_AUDIT")).CachedInfo().Config
	fullConfig := originalConfig
	fullConfig.MaxMsgs = 1
	fullConfig.Discard = jetstream.DiscardNew
	testutil.Must(js.UpdateStream(t.Context(), fullConfig))

	f.sendPayment("small", smallPayment, job.InternalError)
	f.approveCall(f.approverKey, id, job.InternalError)
	testutil.RequireEqual(t, f.SideEffectCount.Load(), 0)

	testutil.Must(js.UpdateStream(t.Context(), originalConfig))
	f.sendPayment("large", largePayment, gateway.NeedsApproval)
	f.sendPayment("small", smallPayment, job.OK)
	testutil.AssertEqual(t, f.SideEffectCount.Load(), 1)
}

func TestAlerts_RaisedOncePerKindAndPeriod(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	threshold := gateway.Rate{Count: 3, Per: time.Hour}
	env.Config.Alerts = gateway.Alerts{Refusals: threshold, UnknownTools: threshold, Timeouts: threshold}
	policy := readOnlyPolicy
	policy.Sandboxed = true
	addEmptyTool(env, "timeout", policy, func(_ context.Context, call *gateway.Call) error {
		call.Status = job.Timeout
		return nil
	})
	conn := env.Connect()
	alertSubscription := testutil.Must(conn.SubscribeSync("glovebox.gateway.alerts"))
	replicas := []*gateway.Gateway{env.StartReplicaOn(conn), env.StartReplica()}
	g := replicas[0]
	annKey := createUserKey(t, g, "ann")
	bobKey := createUserKey(t, g, "bob")

	for kind, tool := range map[string]string{"refusals": "pay", "unknown_tools": "export", "timeouts": "timeout"} {
		for i := range 7 {
			replicas[i%2].Call(t.Context(), annKey, newRequest(tool, "", ""))
			if i < threshold.Count-1 {
				g.Call(t.Context(), bobKey, newRequest(tool, "", ""))
			}
		}
		message, err := alertSubscription.NextMsg(testutil.DefaultTimeout)
		testutil.RequireNoError(t, err)
		testutil.AssertContains(t, string(message.Data), kind, `"user":"ann"`)
	}
	testutil.AssertEqual(t, len(queryAuditLog(t, g, gateway.AuditQuery{Event: gateway.EventAlert})), 3)

	registry := prometheus.NewRegistry()
	registry.MustRegister(g.Collectors()...)
	families, err := registry.Gather()
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, families[0].GetName(), "glovebox_gateway_alerts_total")
	testutil.AssertEqual(t, len(families[0].GetMetric()), 3)
}
