package mcpapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/gateway/mcpapi"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

type jsonObject = map[string]any

// bearerTransport adds its value to each request as a bearer token.
type bearerTransport string

func (b bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func connectClient(t *testing.T, transport mcp.Transport) (*mcp.ClientSession, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err == nil {
		t.Cleanup(func() { session.Close() })
	}
	return session, err
}

func newHTTPTransport(t *testing.T, g *gateway.Gateway, key string) mcp.Transport {
	server := httptest.NewServer(mcpapi.Handler(g, "test"))
	t.Cleanup(server.Close)
	client := &http.Client{Transport: bearerTransport(key)}
	return &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: client, MaxRetries: -1}
}

func newPipeTransport(t *testing.T, g *gateway.Gateway, key string) mcp.Transport {
	clientTransport, serverTransport := mcp.NewInMemoryTransports()
	_, err := mcpapi.NewServer(g, "test", key).Connect(t.Context(), serverTransport, nil)
	testutil.RequireNoError(t, err)
	return clientTransport
}

// requireCallStatus calls a tool, and stops the test unless every part of the result reports expected.
func requireCallStatus(
	t *testing.T, session *mcp.ClientSession, params *mcp.CallToolParams, expected job.Status,
) *mcp.CallToolResult {
	t.Helper()
	result, err := session.CallTool(t.Context(), params)
	testutil.RequireNoError(t, err)
	text := result.Content[0].(*mcp.TextContent).Text
	status := result.StructuredContent.(jsonObject)["status"]
	if status != string(expected) || result.IsError != (expected != job.OK) || !strings.Contains(text, string(expected)) {
		t.Fatalf("%s: expected status %s, got %v with IsError %t and text %s",
			params.Name, expected, status, result.IsError, text)
	}
	return result
}

func TestServer_EveryTransportAppliesGatewayChecks(t *testing.T) {
	for name, newTransport := range map[string]func(*testing.T, *gateway.Gateway, string) mcp.Transport{
		"http": newHTTPTransport,
		"pipe": newPipeTransport,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := gatewaytest.New(t)
			g := env.StartReplica()
			reader, err := connectClient(t, newTransport(t, g, gatewaytest.CreateKey(t, g, "acme", "rex", "reader")))
			testutil.RequireNoError(t, err)
			list, err := reader.ListTools(t.Context(), nil)
			testutil.RequireNoError(t, err)
			var toolNames []string
			for _, tool := range list.Tools {
				toolNames = append(toolNames, tool.Name)
			}
			testutil.AssertEqual(t, toolNames, []string{"echo", "wait"})

			smallPayment := &mcp.CallToolParams{
				Name: "pay", Arguments: jsonObject{"account": "ann", "amount": 5}, Meta: mcp.Meta{mcpapi.RequestIDKey: "r1"},
			}
			unknownField := &mcp.CallToolParams{Name: "echo", Arguments: jsonObject{"text": "", "user_id": "ann"}}
			requireCallStatus(t, reader, smallPayment, gateway.Forbidden)
			requireCallStatus(t, reader, &mcp.CallToolParams{Name: "dispatch"}, gateway.Forbidden)
			requireCallStatus(t, reader, unknownField, job.InvalidArgs)

			user, err := connectClient(t, newTransport(t, g, gatewaytest.CreateKey(t, g, "acme", "ann", "user")))
			testutil.RequireNoError(t, err)
			requireCallStatus(t, user, smallPayment, job.OK)
			requireCallStatus(t, user, smallPayment, job.OK)

			largePayment := &mcp.CallToolParams{Name: "pay", Arguments: jsonObject{"account": "ann", "amount": 500}}
			pending := requireCallStatus(t, user, largePayment, gateway.NeedsApproval)
			approvalID := pending.StructuredContent.(jsonObject)["approval"].(jsonObject)["id"].(string)
			_, err = g.Approve(t.Context(), gatewaytest.CreateKey(t, g, "acme", "bea", "boss"), approvalID)
			testutil.RequireNoError(t, err)
			requireCallStatus(t, user, largePayment, job.OK)
			testutil.AssertEqual(t, env.SideEffectCount.Load(), 2)

			testutil.RequireNoError(t, g.Store().RevokeRole(t.Context(), "acme", "ann", "user"))
			requireCallStatus(t, user, smallPayment, gateway.Forbidden)
		})
	}
}

func TestHandler_RejectsInvalidCredential(t *testing.T) {
	t.Parallel()
	_, err := connectClient(t, newHTTPTransport(t, gatewaytest.New(t).StartReplica(), "invalid"))
	testutil.AssertErrorContains(t, err, "Unauthorized")
}

func TestCallTool_DetectsFileTypesFromContent(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t).StartReplica()
	session, err := connectClient(t, newPipeTransport(t, g, gatewaytest.CreateKey(t, g, "acme", "ann", "user")))
	testutil.RequireNoError(t, err)
	files := job.Files{
		"a.png":    job.Bytes("<svg onload=x>"),
		"b.bin":    {0xff},
		"long.txt": job.Bytes(strings.Repeat("x", 1<<16)),
		"z.txt":    job.Bytes("\x89PNG\r\n\x1a\n"),
	}
	params := &mcp.CallToolParams{Name: "echo", Arguments: jsonObject{"text": "", "files": files}}
	var actual []string
	for _, content := range requireCallStatus(t, session, params, job.OK).Content[1:] {
		switch content := content.(type) {
		case *mcp.ImageContent:
			actual = append(actual, fmt.Sprintf("%s, %d bytes", content.MIMEType, len(content.Data)))
		case *mcp.EmbeddedResource:
			actual = append(actual, content.Resource.MIMEType)
		case *mcp.TextContent:
			actual = append(actual, content.Text[:14])
		}
	}
	expected := []string{"image/png, 8 bytes", "text/plain", "application/octet-stream", "1 of the files"}
	testutil.AssertEqual(t, actual, expected)
}

// Each replay reserves the user's whole share of the smallest memory limit.
func TestServer_ReleasesMemoryAfterEachResult(t *testing.T) {
	t.Parallel()
	env := gatewaytest.New(t)
	env.Config.Memory = 16 * job.MiB
	g := env.StartReplica()
	key := gatewaytest.CreateKey(t, g, "acme", "ann", "user")
	params := &mcp.CallToolParams{
		Name: "echo", Meta: mcp.Meta{mcpapi.RequestIDKey: "r1"},
		Arguments: jsonObject{"text": "", "files": jsonObject{"a": strings.Repeat("x", 1<<19)}},
	}
	for _, transport := range []mcp.Transport{newHTTPTransport(t, g, key), newPipeTransport(t, g, key)} {
		session := testutil.Must(connectClient(t, transport))
		for range 3 {
			requireCallStatus(t, session, params, job.OK)
		}
	}
}
