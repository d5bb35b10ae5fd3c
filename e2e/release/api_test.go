//go:build linux

package release

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/httpapi"
	"github.com/glovebox/glovebox/gateway/mcpapi"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/job/untrusted"
	"github.com/glovebox/glovebox/queue"
)

// The released docs and example name these identifiers outside the snippets below.
var _ = []any{
	(*queue.Client).Submit, (*queue.Client).Wait, (*queue.Client).Result, (*queue.Client).Cancel, (*queue.Client).Status,
	queue.ErrFull, queue.ErrConflict, queue.ErrPending, queue.ErrNotFound, queue.ErrUnavailable,
	queue.WithQueueTimeout, queue.WithOutput, queue.WithLiveOutput,
	job.InvalidError{}, job.KeepBoth, job.Replace, job.KiB, job.Failed,
	attachment.NewJob, attachment.FromResult, attachment.WithPassword, attachment.WithLanguages, attachment.WithLimits,
	attachment.Runner(nil), sandbox.ParseAttachment, sandbox.ParsePermission, httpapi.NewServer, mcpapi.Handler,
	gateway.Refuse, gateway.JWT{}, gateway.Config{}.Verify, gateway.Functions, (*gateway.Gateway).Tools,
	gateway.PathUnder, gateway.URLOn, gateway.PublicAddress, gateway.SchemaFor[Order], gateway.ReadAudit,
	gateway.Medium, gateway.High, gateway.Critical, gateway.Rate{Count: 1, Per: time.Hour},
	gateway.Call{}.Key, gateway.Call{}.Caller, gateway.Call{}.Approved,
	gateway.Tool[OrderRef, Order]{Input: nil, Output: nil, MaxInput: 0, Unowned: true, Validate: nil, NeedsApproval: nil},
}

type OrderRef struct {
	OrderID string `json:"order_id"`
}

type Order struct {
	Item string `json:"item"`
}

type orderStore struct{}

func (orderStore) ownsOrder(_ context.Context, _ gateway.Identity, ref OrderRef) (bool, error) {
	return ref.OrderID == "A123", nil
}

func (orderStore) readOrder(context.Context, *gateway.Call, OrderRef) (Order, error) {
	return Order{Item: "lamp"}, nil
}

// runQueueSnippet is the snippet of docs/queue.md, with the server's URL as a parameter.
func runQueueSnippet(ctx context.Context, natsURL string, output *job.Result) error {
	client, err := queue.Connect(ctx, queue.Config{URL: natsURL})
	if err != nil {
		return err
	}
	defer client.Close()

	result, err := client.Run(ctx, job.Job{
		Profile: "python",
		Files:   job.Files{"main.py": job.Bytes("print(6 * 7)")},
	})
	*output = result
	return err
}

// runJobsSnippet is the snippet of docs/jobs.md.
func runJobsSnippet(result job.Result, schema untrusted.Schema, output *map[string]string) error {
	policy := untrusted.Policy{
		MaxBytes: 10 * job.MiB,
		Names:    []string{"*.png"},
		Types:    []string{"image/png"},
		Stdout:   schema,
	}
	if err := policy.Check(result); err != nil {
		return err
	}
	saved, err := result.Files.Write("results", job.Refuse)
	*output = saved
	return err
}

// The snippets are those of commit 9507038. If one stops compiling, a released name has changed.
func TestReleasedSnippets_RunUnchanged(t *testing.T) {
	ctx := t.Context()
	server := startServe(t, t.TempDir(), "python,parse")
	client := testutil.Must(queue.Connect(ctx, queue.Config{URL: server.natsURL}))
	defer client.Close()

	t.Run("queue.md", func(t *testing.T) {
		var result job.Result
		testutil.RequireNoError(t, runQueueSnippet(ctx, server.natsURL, &result))
		testutil.AssertEqual(t, string(result.Stdout), "42\n")
	})

	t.Run("jobs.md", func(t *testing.T) {
		t.Chdir(t.TempDir())
		const pngSignature = "\x89PNG\r\n\x1a\n"
		schema := testutil.Must((&jsonschema.Schema{Type: "number"}).Resolve(nil))
		result := job.Result{Status: job.OK, Stdout: job.Bytes("42"), Files: job.Files{"chart.png": job.Bytes("<html>")}}
		var saved map[string]string
		testutil.AssertErrorContains(t, runJobsSnippet(result, schema, &saved), "chart.png", "text/html")

		result.Files["chart.png"] = job.Bytes(pngSignature)
		testutil.RequireNoError(t, runJobsSnippet(result, schema, &saved))
		content := testutil.Must(os.ReadFile(filepath.Join("results", saved["chart.png"])))
		testutil.AssertEqual(t, string(content), pngSignature)
	})

	t.Run("attachments.md", func(t *testing.T) {
		data := []byte("<html><h1>Contract</h1></html>")
		doc, err := attachment.Parse(ctx, client, "contract.pdf", data)
		testutil.RequireNoError(t, err)
		testutil.AssertContains(t, doc.Text, "# Contract")
	})

	t.Run("gateway.md", func(t *testing.T) {
		shop, natsConn, queueClient := orderStore{}, client.Conn(), client
		readOrder := gateway.Tool[OrderRef, Order]{
			Name: "read_order", Description: "Look up one of the customer's orders.",
			Permission: "orders:read", Risk: gateway.Low, ReadOnly: true,
			Formats: map[string]gateway.Format{"order_id": gateway.Identifier},
			Owns:    shop.ownsOrder,
			Run:     shop.readOrder,
		}
		g, err := gateway.New(ctx, natsConn, gateway.Config{
			Tools: []gateway.Definition{readOrder, sandbox.RunCode(sandbox.Options{Runner: queueClient})},
			Roles: map[string][]string{"customer": {"orders:read"}},
			Tasks: map[string][]string{gateway.DefaultTask: {"read_order"}},
		})
		testutil.RequireNoError(t, err)
		defer g.Close(ctx)
		credential, _, err := g.Store().CreateKey(ctx, gateway.Identity{
			Tenant: "shop", User: "customer-a", Roles: []string{"customer"},
		}, 0)
		testutil.RequireNoError(t, err)

		name, arguments, id := "read_order", []byte(`{"order_id": "A123"}`), "request-1"
		response := g.Call(ctx, credential, gateway.Request{Tool: name, Arguments: arguments, RequestID: id})
		testutil.AssertEqual(t, string(response.Output), `{"item":"lamp"}`)

		httpServer := httptest.NewServer(httpapi.Handler(g))
		defer httpServer.Close()
		reply := sendRequest(t, credential, httpServer.URL+"/v1/tools/read_order", `{"order_id": "B456"}`)
		assertJSONIncludes(t, reply, object{"status": "forbidden"})
	})
}
