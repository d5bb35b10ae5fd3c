package gateway_test

import (
	"context"
	"encoding/json/jsontext"
	"sync"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// Arguments for the sample tools. largePayment requires an approval, and smallPayment does not.
const (
	emptyText    = `{"text":""}`
	smallPayment = `{"account":"ann","amount":5}`
	largePayment = `{"account":"ann","amount":500}`
)

var (
	readOnlyPolicy   = gateway.Policy{Permission: "text:read", Risk: gateway.Low, ReadOnly: true}
	sideEffectPolicy = gateway.Policy{Permission: "money:send", Risk: gateway.Medium}

	annIdentity = gateway.Identity{Tenant: "acme", User: "ann"}
	echoRequest = newRequest("echo", "", `{"text":"hello"}`)
)

// empty is the input or output of a tool that has no fields.
type empty struct{}

type jsonObject = map[string]any

func newRequest(tool, requestID, arguments string) gateway.Request {
	return gateway.Request{Tool: tool, RequestID: requestID, Arguments: jsontext.Value(arguments)}
}

func newAsyncRequest(tool, requestID, arguments string) gateway.Request {
	request := newRequest(tool, requestID, arguments)
	request.Async = true
	return request
}

// createUserKey returns an API key with the role "user" in the tenant "acme".
func createUserKey(t *testing.T, g *gateway.Gateway, user string) string {
	t.Helper()
	return gatewaytest.CreateKey(t, g, "acme", user, "user")
}

// addEmptyTool registers a tool that has no arguments and no output. run may be nil.
func addEmptyTool(
	env *gatewaytest.Env, name string, policy gateway.Policy, run func(context.Context, *gateway.Call) error,
) {
	env.AddTool(name, gateway.Tool[empty, empty]{
		Name: name, Policy: policy, Unowned: true,
		Run: func(ctx context.Context, call *gateway.Call, in empty) (empty, error) {
			if run == nil {
				return in, nil
			}
			return in, run(ctx, call)
		},
	})
}

// startGatewayWithTool returns a gateway that offers tool, and a key that may call it.
func startGatewayWithTool[In, Out any](t *testing.T, tool gateway.Tool[In, Out]) (*gateway.Gateway, string) {
	t.Helper()
	env := gatewaytest.New(t)
	env.AddTool(tool.Name, tool)
	g := env.StartReplica()
	return g, createUserKey(t, g, "ann")
}

// addRateLimitedTool registers the tool "limited".
func addRateLimitedTool(env *gatewaytest.Env, rate gateway.Rate) {
	policy := readOnlyPolicy
	policy.Rate = rate
	addEmptyTool(env, "limited", policy, nil)
}

// requireStatus stops the test unless response has the expected status, and returns response.
func requireStatus(t *testing.T, response gateway.Response, expected job.Status) gateway.Response {
	t.Helper()
	if response.Status != expected {
		t.Fatalf("expected status %s, got %s (%s)", expected, response.Status, response.Message)
	}
	return response
}

// runConcurrently calls operation on goroutineCount goroutines, and counts each distinct result.
func runConcurrently[T comparable](goroutineCount int, operation func(index int) T) map[T]int {
	var mu sync.Mutex
	var group sync.WaitGroup
	counts := map[T]int{}
	for index := range goroutineCount {
		group.Go(func() {
			result := operation(index)
			mu.Lock()
			defer mu.Unlock()
			counts[result]++
		})
	}
	group.Wait()
	return counts
}

func queryAuditLog(t *testing.T, g *gateway.Gateway, query gateway.AuditQuery) (records []gateway.AuditRecord) {
	t.Helper()
	testutil.RequireNoError(t, g.Store().Audit(t.Context(), query, func(record gateway.AuditRecord) error {
		records = append(records, record)
		return nil
	}))
	return records
}
