package gateway_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// recordFixture is the content of testdata/records-v1.json: the messages that a
// gateway stored in format version 1, with the approval's expiry changed to the year 2200.
type recordFixture struct {
	APIKey   string `json:"key"`
	Messages []struct {
		Subject string         `json:"subject"`
		Data    jsontext.Value `json:"data"`
	} `json:"messages"`
}

// publishRecordFixture publishes the fixture's messages with the given format version, and returns its API key.
func publishRecordFixture(t *testing.T, env *gatewaytest.Env, version int) string {
	t.Helper()
	data, err := os.ReadFile("testdata/records-v1.json")
	testutil.RequireNoError(t, err)
	text := strings.ReplaceAll(string(data), `"version":1`, fmt.Sprint(`"version":`, version))
	var fixture recordFixture
	testutil.RequireNoError(t, json.Unmarshal([]byte(text), &fixture))
	js := testutil.Must(jetstream.New(env.Connect()))
	for _, message := range fixture.Messages {
		_, err := js.Publish(t.Context(), message.Subject, message.Data)
		testutil.RequireNoError(t, err)
	}
	return fixture.APIKey
}

func TestRecords_Version1IsReadable(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	g := env.StartReplica()
	annKey := publishRecordFixture(t, env, 1)
	records := queryAuditLog(t, g, gateway.AuditQuery{Tenant: "acme", User: "ann", RequestID: "small", Status: job.OK})
	testutil.RequireEqual(t, len(records), 1)
	testutil.AssertEqual(t, records[0].Decisions[0], gateway.Decision{Check: "identity", Passed: true})

	replayed := requireStatus(t, g.Call(t.Context(), annKey, newRequest("pay", "small", smallPayment)), job.OK)
	testutil.AssertEqual(t, string(replayed.Output), smallPayment)
	polled := requireStatus(t, g.Poll(t.Context(), annKey, "files", 0, nil), job.OK)
	testutil.AssertEqual(t, polled.Files, []gateway.File{{Name: "a.txt", Size: 2, Content: []byte("hi")}})
	testutil.RequireEqual(t, env.SideEffectCount.Load(), 0)
	requireStatus(t, g.Call(t.Context(), annKey, newRequest("pay", "large", largePayment)), job.OK)
	testutil.AssertEqual(t, env.SideEffectCount.Load(), 1)
}

func TestRecords_NewerVersionIsRejected(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	g := env.StartReplica()
	annKey := publishRecordFixture(t, env, 2)
	requireStatus(t, g.Call(t.Context(), annKey, echoRequest), job.InternalError)
	_, err := g.Store().Keys(t.Context())
	testutil.AssertErrorContains(t, err, "version 2")
}

func TestRecords_PersistAcrossRestart(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	addRateLimitedTool(env, gateway.Rate{Count: 1, Per: time.Hour})
	g := env.StartReplica()
	annKey := createUserKey(t, g, "ann")
	approverKey := gatewaytest.CreateKey(t, g, "acme", "bea", "boss")
	limitedRequest := newRequest("limited", "", "")
	smallRequest := newRequest("pay", "small", smallPayment)
	largeRequest := newRequest("pay", "large", largePayment)
	requireStatus(t, g.Call(t.Context(), annKey, limitedRequest), job.OK)
	requireStatus(t, g.Call(t.Context(), annKey, smallRequest), job.OK)
	approvalID := requireStatus(t, g.Call(t.Context(), annKey, largeRequest), gateway.NeedsApproval).Approval.ID
	testutil.RequireNoError(t, g.Close(t.Context()))

	env.RestartServer()
	g = env.StartReplica()
	requireStatus(t, g.Call(t.Context(), annKey, limitedRequest), gateway.RateLimited)
	testutil.AssertEqual(t, requireStatus(t, g.Call(t.Context(), annKey, smallRequest), job.OK).Replayed, true)
	_, err := g.Approve(t.Context(), approverKey, approvalID)
	testutil.RequireNoError(t, err)
	requireStatus(t, g.Call(t.Context(), annKey, largeRequest), job.OK)
	testutil.AssertEqual(t, env.SideEffectCount.Load(), 2)
}

func TestRetention_SetByNewButNotByOpenStore(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	conn := env.Connect()
	env.StartReplica()
	env.Config.AuditRetention = 48 * time.Hour
	env.StartReplica()
	expected := listStreamSettings(t, conn)
	testutil.AssertEqual(t, expected["GLOVEBOX_GATEWAY_AUDIT"].MaxAge, "48h0m0s")

	store, err := gateway.OpenStore(t.Context(), conn, gateway.Storage{})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, listStreamSettings(t, conn), expected)
	names, _ := store.GetNames()
	testutil.AssertEqual(t, names, env.Config.ListNames())
}
