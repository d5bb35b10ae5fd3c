package gateway_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// callReportTool returns the response of a tool that returns output and files, with a MaxOutput of 8 KiB.
func callReportTool(t *testing.T, output jsonObject, files job.Files) gateway.Response {
	t.Helper()
	policy := readOnlyPolicy
	policy.MaxOutput = 8 * job.KiB
	rowSchema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{"name": {Type: "string"}}}
	g, key := startGatewayWithTool(t, gateway.Tool[empty, jsonObject]{
		Name: "report", Policy: policy, Unowned: true,
		Output: &jsonschema.Schema{Type: "object", Required: []string{"id"}, Properties: map[string]*jsonschema.Schema{
			"id": {Type: "integer"}, "text": {Type: "string"}, "rows": {Type: "array", Items: rowSchema},
		}},
		Run: func(_ context.Context, call *gateway.Call, _ empty) (jsonObject, error) {
			call.Files = files
			return output, nil
		},
	})
	return g.Call(t.Context(), key, newRequest("report", "", ""))
}

func TestOutput_UndeclaredFieldsAreRemoved(t *testing.T) {
	t.Parallel()
	output := jsonObject{"id": 1, "card": "4111", "rows": []jsonObject{{"name": "a", "card": "4111"}}}
	response := requireStatus(t, callReportTool(t, output, nil), job.OK)
	testutil.AssertEqual(t, string(response.Output), `{"id":1,"rows":[{"name":"a"}]}`)
}

func TestOutput_SchemaViolationIsNotDisclosed(t *testing.T) {
	t.Parallel()
	response := requireStatus(t, callReportTool(t, jsonObject{"id": "4111"}, nil), gateway.InvalidOutput)
	if response.Output != nil || strings.Contains(response.Message, "4111") {
		t.Errorf("expected a response without the invalid output, got %+v", response)
	}
}

func TestOutput_TruncatedToMaxOutput(t *testing.T) {
	t.Parallel()
	for expectedPrefix, output := range map[string]jsonObject{
		`{"id":7,"text":"好好好`:                  {"id": 7, "text": strings.Repeat("好", 100_000)},
		`{"id":7,"rows":[{"name":"whole row"}`: {"id": 7, "rows": slices.Repeat([]jsonObject{{"name": "whole row"}}, 5000)},
	} {
		response := requireStatus(t, callReportTool(t, output, nil), job.OK)
		testutil.AssertEqual(t, response.Truncated, true)
		actual := string(response.Output)
		if len(actual) < 7<<10 || len(actual) > 8<<10 {
			t.Errorf("expected 7 to 8 KiB of output, got %d bytes", len(actual))
		}
		if !strings.HasPrefix(actual, expectedPrefix) || strings.Contains(actual, `\ufffd`) {
			t.Errorf("expected prefix %s and no U+FFFD, got %s", expectedPrefix, actual)
		}
	}
}

func TestOutput_InvalidFilePathIsRejected(t *testing.T) {
	t.Parallel()
	requireStatus(t, callReportTool(t, jsonObject{"id": 1}, job.Files{"../escape": nil}), gateway.InvalidOutput)
}

func TestOutcome_LargerThanNATSMessageIsStored(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	content := slices.Repeat([]byte{0xff, 0, 1}, 500_000)
	addEmptyTool(env, "large_file", readOnlyPolicy, func(_ context.Context, call *gateway.Call) error {
		call.Files = job.Files{"a/b.bin": content}
		return nil
	})
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	requireStatus(t, g.Call(t.Context(), annKey, newRequest("large_file", "r1", "")), job.OK)
	files := requireStatus(t, env.StartReplica().Poll(t.Context(), annKey, "r1", 0, nil), job.OK).Files
	testutil.RequireEqual(t, len(files), 1)
	testutil.AssertEqual(t, files[0].Name, "a/b.bin")
	testutil.AssertEqual(t, string(files[0].Content), string(content))
}
