package gateway_test

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// goldenValues is the content of testdata/golden-v1.json, which the first
// release computed. Stored data and users' tools depend on every value, so
// never regenerate the file.
type goldenValues struct {
	Digests []struct {
		Name      string    `json:"name"`
		Arguments string    `json:"arguments"`
		Uploads   job.Files `json:"uploads,omitzero"`
		Canonical string    `json:"canonical"`
		Digest    string    `json:"digest"`
	} `json:"digests"`
	CallKeys []struct {
		Tenant    string `json:"tenant"`
		User      string `json:"user"`
		RequestID string `json:"request_id"`
		Key       string `json:"key"`
	} `json:"call_keys"`
	ToolSchema string `json:"tool_schema"`
	ToolCalls  []struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
		Output    string `json:"output"`
	} `json:"tool_calls"`
	Streams map[string]streamSettings `json:"streams"`
}

type streamSettings struct {
	Subjects          []string `json:"subjects"`
	MaxAge            string   `json:"max_age"`
	MaxMsgsPerSubject int64    `json:"max_msgs_per_subject"`
	Replicas          int      `json:"replicas"`
	Storage           string   `json:"storage"`
	Discard           string   `json:"discard"`
	AllowDirect       bool     `json:"allow_direct"`
	AllowRollup       bool     `json:"allow_rollup"`
	DenyDelete        bool     `json:"deny_delete"`
	DenyPurge         bool     `json:"deny_purge"`
	AsyncPersist      bool     `json:"async_persist"`
}

func loadGoldenValues(t *testing.T) (golden goldenValues) {
	t.Helper()
	data, err := os.ReadFile("testdata/golden-v1.json")
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, json.Unmarshal(data, &golden, json.RejectUnknownMembers(true)))
	return golden
}

func TestArgumentDigest_MatchesVersion1(t *testing.T) {
	t.Parallel()
	g, key := startGatewayWithTool(t, gateway.Tool[jsonObject, jsonObject]{
		Name: "any", Permission: "text:read", Risk: gateway.High, Unowned: true,
		Rate: gateway.Rate{Count: 1000, Per: time.Minute},
		Upload: func(in *jsonObject, name string, content job.Bytes) error {
			(*in)[name] = content
			return nil
		},
		Run: func(context.Context, *gateway.Call, jsonObject) (jsonObject, error) { return nil, nil },
	})
	golden := loadGoldenValues(t)
	for _, expected := range golden.Digests {
		t.Run(expected.Name, func(t *testing.T) {
			response := g.Call(t.Context(), key, gateway.Request{
				Tool: "any", Arguments: jsontext.Value(expected.Arguments), Uploads: expected.Uploads,
			})
			testutil.RequireEqual(t, response.Status, gateway.NeedsApproval)
			actual, err := g.Approval(t.Context(), key, response.Approval.ID)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, string(actual.Arguments), expected.Canonical)
			testutil.AssertEqual(t, actual.Digest, expected.Digest)
			testutil.RequireEqual(t, g.Cancel(t.Context(), key, response.RequestID).Status, job.Canceled)
		})
	}
}

func TestCallKey_MatchesVersion1(t *testing.T) {
	t.Parallel()
	var actualKey string
	g, _ := startGatewayWithTool(t, gateway.Tool[empty, empty]{
		Name: "key", Permission: "text:read", Risk: gateway.Low, Unowned: true,
		Run: func(_ context.Context, call *gateway.Call, in empty) (empty, error) {
			actualKey = call.Key
			return in, nil
		},
	})
	golden := loadGoldenValues(t)
	for _, expected := range golden.CallKeys {
		apiKey := gatewaytest.CreateKey(t, g, expected.Tenant, expected.User, "user")
		response := g.Call(t.Context(), apiKey, gateway.Request{Tool: "key", RequestID: expected.RequestID})
		testutil.RequireEqual(t, response.Status, job.OK)
		testutil.AssertEqual(t, actualKey, expected.Key)
	}
}

// caseConverter has custom marshalers: it decodes to lower case and encodes in upper case.
type caseConverter string

func (c caseConverter) MarshalJSON() ([]byte, error) { return json.Marshal(strings.ToUpper(string(c))) }

func (c *caseConverter) UnmarshalText(text []byte) error {
	*c = caseConverter(strings.ToLower(string(text)))
	return nil
}

// versionSensitiveFields has the kinds of field that encoding/json and encoding/json/v2 treat differently.
type versionSensitiveFields struct {
	Count    int            `json:"count,omitempty" jsonschema:"A description"`
	Enabled  bool           `json:"enabled,omitempty"`
	Ratio    float64        `json:"ratio,omitzero"`
	Pointer  *string        `json:"pointer,omitempty"`
	Nested   struct{}       `json:"nested,omitempty"`
	Labels   map[string]int `json:"labels,omitempty"`
	Time     time.Time      `json:"time,omitzero"`
	Raw      jsontext.Value `json:"raw,omitempty"`
	Content  job.Bytes      `json:"content,omitempty"`
	Custom   caseConverter  `json:"custom,omitempty"`
	Items    []string       `json:"items"`
	Data     []byte         `json:"data"`
	Pair     [2]byte        `json:"pair"`
	Timeout  time.Duration  `json:"timeout"`
	Untagged string
	Ignored  string `json:"-"`
}

func TestToolTypes_MatchVersion1(t *testing.T) {
	t.Parallel()
	type fields = versionSensitiveFields
	g, key := startGatewayWithTool(t, gateway.Tool[fields, fields]{
		Name: "all", Permission: "text:read", Risk: gateway.Low, Unowned: true,
		Run: func(_ context.Context, _ *gateway.Call, in fields) (fields, error) { return in, nil },
	})
	golden := loadGoldenValues(t)
	descriptions, err := g.Tools(t.Context(), key, "")
	testutil.RequireNoError(t, err)
	actualSchema := string(testutil.Must(descriptions[0].InputSchema.MarshalJSON()))
	testutil.AssertEqual(t, actualSchema, golden.ToolSchema)
	for _, expected := range golden.ToolCalls {
		t.Run(expected.Name, func(t *testing.T) {
			response := g.Call(t.Context(), key, gateway.Request{Tool: "all", Arguments: jsontext.Value(expected.Arguments)})
			testutil.RequireEqual(t, response.Status, job.OK)
			testutil.AssertEqual(t, string(response.Output), expected.Output)
		})
	}
}

func TestStreamSettings_MatchVersion1(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	env.StartReplica()
	actual := listStreamSettings(t, env.Connect())
	delete(actual, "GLOVEBOX_GATEWAY_REPLICAS") // Version 1 has no such stream.
	testutil.AssertEqual(t, actual, loadGoldenValues(t).Streams)
}

// listStreamSettings returns the settings of every stream, by name.
func listStreamSettings(t *testing.T, conn *nats.Conn) map[string]streamSettings {
	t.Helper()
	settings := map[string]streamSettings{}
	streams := testutil.Must(jetstream.New(conn)).ListStreams(t.Context())
	for stream := range streams.Info() {
		config := stream.Config
		settings[config.Name] = streamSettings{
			Subjects: config.Subjects, MaxAge: config.MaxAge.String(), MaxMsgsPerSubject: config.MaxMsgsPerSubject,
			Replicas: config.Replicas, Storage: config.Storage.String(), Discard: config.Discard.String(),
			AllowDirect: config.AllowDirect, AllowRollup: config.AllowRollup,
			DenyDelete: config.DenyDelete, DenyPurge: config.DenyPurge,
			AsyncPersist: config.PersistMode == jetstream.AsyncPersistMode,
		}
	}
	testutil.RequireNoError(t, streams.Err())
	return settings
}
