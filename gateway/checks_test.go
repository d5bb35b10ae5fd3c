package gateway_test

import (
	"encoding/json/jsontext"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// assertRefusal checks that response has expectedStatus, no output, and a short message that contains expectedText.
func assertRefusal(t *testing.T, response gateway.Response, expectedStatus job.Status, expectedText string) {
	t.Helper()
	requireStatus(t, response, expectedStatus)
	testutil.AssertContains(t, response.Message, expectedText)
	testutil.AssertEqual(t, response.Output, nil)
	if len(response.Message) > 1000 {
		t.Errorf("expected a message of at most 1000 bytes, got %d", len(response.Message))
	}
}

func TestCall_RejectsInvalidCredentials(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	for name, test := range map[string]struct{ credential, expectedText string }{
		"no credential": {"", "required"},
		"wrong secret":  {annKey[:len(annKey)-4] + "AAAA", "unknown"},
		"key id only":   {annKey[:strings.LastIndex(annKey, "_")], "unknown"},
		"malformed key": {"gbx_*.>", "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			response := g.Call(t.Context(), test.credential, newRequest("pay", "", smallPayment))
			assertRefusal(t, response, gateway.Unauthenticated, test.expectedText)
		})
	}
	testutil.AssertEqual(t, env.SideEffectCount.Load(), 0)
}

func TestCall_RejectsUnauthorizedCalls(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	readerKey := gatewaytest.CreateKey(t, g, "acme", "rex", "reader")
	noRoleKey := gatewaytest.CreateKey(t, g, "acme", "nil")
	for name, test := range map[string]struct{ key, task, tool, arguments, expectedText string }{
		"unknown tool":       {annKey, "", "export", `{}`, "no such tool"},
		"unauthorized task":  {annKey, "chat", "pay", smallPayment, "task"},
		"no permission":      {readerKey, "", "pay", `{"undeclared":1}`, "no such tool"},
		"no role":            {noRoleKey, "", "echo", emptyText, "no such tool"},
		"another owner":      {annKey, "", "pay", `{"account":"bob","amount":5}`, "does not own"},
		"duplicate JSON key": {annKey, "", "pay", `{"account":"ann","amount":5,"account":"bob"}`, "does not own"},
	} {
		t.Run(name, func(t *testing.T) {
			request := newRequest(test.tool, "", test.arguments)
			request.Task = test.task
			assertRefusal(t, g.Call(t.Context(), test.key, request), gateway.Forbidden, test.expectedText)
		})
	}
	testutil.AssertEqual(t, env.SideEffectCount.Load(), 0)
}

func TestCall_RejectsInvalidArguments(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	for name, test := range map[string]struct{ tool, requestID, arguments, expectedText string }{
		"unknown field":      {"pay", "", `{"account":"ann","amount":5,"user_id":"bob"}`, `unknown fields ["user_id"]`},
		"different case":     {"pay", "", `{"account":"ann","amount":5,"Amount":900}`, "Amount"},
		"missing field":      {"pay", "", ``, "missing fields"},
		"wrong type":         {"pay", "", `{"account":"ann","amount":"5"}`, "amount"},
		"fraction":           {"pay", "", `{"account":"ann","amount":5.5}`, "amount"},
		"integer overflow":   {"pay", "", `{"account":"ann","amount":18446744073709551615}`, "amount"},
		"not an object":      {"pay", "", `[]`, "object"},
		"two values":         {"pay", "", smallPayment + smallPayment, "trailing data"},
		"invalid UTF-8":      {"echo", "", "{\"text\":\"\xff\"}", "UTF-8"},
		"above MaxInput":     {"echo", "", `{"text":"` + strings.Repeat("x", 1<<20) + `"}`, "1MiB"},
		"deep nesting":       {"echo", "", strings.Repeat("[", 100_000), "JSON"},
		"long value":         {"pay", "", `{"account":"ann","amount":"` + strings.Repeat("9", 9999) + `"}`, `want "integer"`},
		"invalid format":     {"pay", "", `{"account":"ann' OR 1=1","amount":5}`, "account: must"},
		"invalid request id": {"pay", "a\nb", smallPayment, "request_id"},
	} {
		t.Run(name, func(t *testing.T) {
			response := g.Call(t.Context(), annKey, newRequest(test.tool, test.requestID, test.arguments))
			assertRefusal(t, response, job.InvalidArgs, test.expectedText)
		})
	}
	testutil.RequireEqual(t, env.SideEffectCount.Load(), 0)

	validRequest := newRequest("pay", "", "\ufeff"+`{"account":"ann","amount":5,"memo":null}`+"\r\n")
	requireStatus(t, g.Call(t.Context(), annKey, validRequest), job.OK)
	testutil.AssertEqual(t, env.SideEffectCount.Load(), 1)
}

func TestCall_RejectsTooManyArgumentValues(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	policy := readOnlyPolicy
	policy.MaxInput = 8 * job.MiB
	addEmptyTool(env, "large_input", policy, nil)
	g := env.StartReplica()
	request := newRequest("large_input", "", `{"a":[`+strings.Repeat("null,", 1_000_000)+`null]}`)
	response := requireStatus(t, g.Call(t.Context(), createUserKey(t, g, "ann"), request), job.InvalidArgs)
	testutil.AssertEqual(t, response.Message,
		"the arguments contain more than 1000000 values; send large data as one string or as a file")
}

func TestCall_PreservesSpecialCharacters(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t).StartReplica()
	const arguments = `{"count":9007199254740993,"text":"a; rm -rf $(x) && <b> 你好"}`
	key := gatewaytest.CreateKey(t, g, "a.* >", "ü.>", "user")
	response := requireStatus(t, g.Call(t.Context(), key, newRequest("echo", "* > .", arguments)), job.OK)
	testutil.AssertEqual(t, string(response.Output), arguments)
	testutil.AssertEqual(t, response.Untrusted, true)
}

func TestCall_DoesNotLoadUnauthorizedArguments(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t).StartReplica()
	loadCount := 0
	request := gateway.Request{Tool: "pay"}
	request.Load = func(gateway.Description, func(int64) error) (jsontext.Value, job.Files, error) {
		loadCount++
		return nil, nil, nil
	}
	requireStatus(t, g.Call(t.Context(), "", request), gateway.Unauthenticated)
	readerKey := gatewaytest.CreateKey(t, g, "acme", "rex", "reader")
	requireStatus(t, g.Call(t.Context(), readerKey, request), gateway.Forbidden)
	testutil.AssertEqual(t, loadCount, 0)
}

func TestTools_ListsOnlyAuthorizedTools(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t).StartReplica()
	listToolNames := func(key string) (names []string) {
		tools, err := g.Tools(t.Context(), key, "")
		testutil.RequireNoError(t, err)
		for _, tool := range tools {
			names = append(names, tool.Name)
		}
		return names
	}
	chatIdentity := gateway.Identity{Tenant: "acme", User: "ann", Roles: []string{"user"}, Tasks: []string{"chat"}}
	chatKey, _, err := g.Store().CreateKey(t.Context(), chatIdentity, 0)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, listToolNames(createUserKey(t, g, "ann")), []string{"echo", "hold", "launch", "pay", "wait"})
	testutil.AssertEqual(t, listToolNames(gatewaytest.CreateKey(t, g, "acme", "rex", "reader")), []string{"echo", "wait"})
	testutil.AssertEqual(t, listToolNames(chatKey), []string{"echo"})

	_, err = g.Tools(t.Context(), chatKey, gateway.DefaultTask)
	requireStatus(t, g.ConvertError(err), gateway.Forbidden)
	requireStatus(t, g.Call(t.Context(), chatKey, newRequest("pay", "", smallPayment)), gateway.Forbidden)
}
