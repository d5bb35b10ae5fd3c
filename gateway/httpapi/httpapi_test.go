package httpapi_test

import (
	"bufio"
	"bytes"
	"encoding/json/v2"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/httpapi"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// testClient sends requests with one API key to a test server.
type testClient struct {
	t      *testing.T
	server *httptest.Server
	key    string
}

// testServer is a gateway served over HTTP, with a client for each role.
type testServer struct {
	*gatewaytest.Env
	user, approver, anonymous testClient
}

func startServer(t *testing.T) testServer {
	t.Parallel()
	env := gatewaytest.New(t)
	env.Config.TenantJobs = 1
	g := env.StartReplica()
	server := httptest.NewUnstartedServer(nil)
	server.Config = httpapi.NewServer(httpapi.Handler(g))
	server.Start()
	t.Cleanup(server.Close)
	return testServer{
		Env:       env,
		user:      testClient{t, server, gatewaytest.CreateKey(t, g, "acme", "ann", "user")},
		approver:  testClient{t, server, gatewaytest.CreateKey(t, g, "acme", "bea", "boss")},
		anonymous: testClient{t, server, ""},
	}
}

// sendRequest sends requestLine, which is "METHOD PATH". headerPairs alternates names and values.
func (c testClient) sendRequest(requestLine string, body io.Reader, headerPairs ...string) *http.Response {
	c.t.Helper()
	method, path, _ := strings.Cut(requestLine, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.server.URL+path, body)
	testutil.RequireNoError(c.t, err)
	request.Header.Set("Authorization", "bearer "+c.key)
	for pair := range slices.Chunk(headerPairs, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := c.server.Client().Do(request)
	testutil.RequireNoError(c.t, err)
	return response
}

// requireResponse sends a request, and stops the test unless the response has
// expectedCode and its body contains expectedText. It returns the body and the headers.
func (c testClient) requireResponse(
	expectedCode int, expectedText, requestLine, body string, headerPairs ...string,
) (string, http.Header) {
	c.t.Helper()
	// MultiReader suppresses Content-Length, so the server enforces the size limit while it reads.
	response := c.sendRequest(requestLine, io.MultiReader(strings.NewReader(body)), headerPairs...)
	defer response.Body.Close()
	responseBody, err := io.ReadAll(response.Body)
	testutil.RequireNoError(c.t, err)
	if response.StatusCode != expectedCode || !strings.Contains(string(responseBody), expectedText) {
		c.t.Fatalf("%s: expected %d with %s, got %d %.500s",
			requestLine, expectedCode, expectedText, response.StatusCode, responseBody)
	}
	return string(responseBody), response.Header
}

func TestHandler_StatusCodes(t *testing.T) {
	s := startServer(t)
	const body = `{"text":"hi"}`
	s.user.requireResponse(200, `"untrusted":true,"output":{"text":"hi"}`, "POST /v1/tools/echo", body,
		"Content-Type", "application/x-www-form-urlencoded")
	s.user.requireResponse(400, "invalid_args", "POST /v1/tools/echo", `{"text":1}`)
	s.user.requireResponse(400, "requestid", "POST /v1/tools/echo?requestid=1", body)
	s.user.requireResponse(400, "differ", "POST /v1/tools/echo?request_id=1", body, "Idempotency-Key", "2")
	s.user.requireResponse(400, "async", "POST /v1/tools/echo?async=maybe", body)
	s.user.requireResponse(403, "forbidden", "POST /v1/tools/export", body)
	s.user.requireResponse(403, "task", "POST /v1/tools/echo?task=chat", body)
	s.user.requireResponse(404, "not_found", "GET /v1/calls/unknown", "")
	s.user.requireResponse(413, "1MiB", "POST /v1/tools/echo", strings.Repeat(" ", 1<<20+1))
	s.anonymous.requireResponse(200, "ok", "GET /healthz", "")
	for _, requestLine := range []string{
		"GET /v1/tools", "POST /v1/tools/echo",
		"GET /v1/calls/1", "DELETE /v1/calls/1", "GET /v1/calls/1/events", "GET /v1/calls/1/files/a",
		"GET /v1/approvals", "GET /v1/approvals/1", "POST /v1/approvals/1/approve", "POST /v1/approvals/1/deny",
		"GET /v1/audit",
	} {
		_, header := s.anonymous.requireResponse(401, "unauthenticated", requestLine, "")
		testutil.AssertEqual(t, header.Get("WWW-Authenticate"), `Bearer realm="glovebox"`)
	}
}

func TestWriteResponse_JSONFormat(t *testing.T) {
	recorder := httptest.NewRecorder()
	httpapi.WriteResponse(recorder, gateway.Response{Status: job.OK, Message: "<\xff\u2028", Output: []byte("{}")})
	const expected = `{"status":"ok","message":"<` + "\ufffd" + `\u2028","output":{}}` + "\n"
	testutil.AssertEqual(t, recorder.Body.String(), expected)
}

func TestHandler_PollStreamAndCancel(t *testing.T) {
	s := startServer(t)
	asyncRequest := "POST /v1/tools/wait?async=true&request_id=" + url.QueryEscape("a/b ?#%é")
	_, header := s.user.requireResponse(202, "running", asyncRequest, `{"text":"x\n\nevent: result"}`)
	callPath := header.Get("Location")
	s.user.requireResponse(202, "running", "GET "+callPath+"?wait=1ms", "")
	_, header = s.user.requireResponse(429, "rate_limited", "POST /v1/tools/wait", `{"text":""}`)
	testutil.AssertEqual(t, header.Get("Retry-After"), "1")

	stream := s.user.sendRequest("GET "+callPath+"/events", nil)
	defer stream.Body.Close()
	eventReader := bufio.NewReader(stream.Body)
	for _, expected := range []string{"event: stdout", `data: {"untrusted":true,"data":"x\n\nevent: result"}`} {
		actual, _ := eventReader.ReadString('\n')
		testutil.RequireEqual(t, actual, expected+"\n")
	}
	s.user.requireResponse(200, "canceled", "DELETE "+callPath, "")
	remainder, _ := io.ReadAll(eventReader)
	if !bytes.HasPrefix(remainder, []byte("\nevent: result\ndata: ")) || !bytes.Contains(remainder, []byte("canceled")) {
		t.Errorf("expected a result event with status canceled, got %q", remainder)
	}

	go func() { s.Release <- struct{}{} }()
	s.user.requireResponse(200, "\"data\":\"live\"}\n\nevent: result\n", "POST /v1/tools/wait", `{"text":"live"}`,
		"Accept", "text/event-stream")
}

// formPart is a form field, or a file if filename is set.
type formPart struct{ field, filename, content string }

func encodeForm(t *testing.T, parts ...formPart) (body, contentType string) {
	var buffer bytes.Buffer
	writer := multipart.NewWriter(&buffer)
	for _, part := range parts {
		if part.filename == "" {
			testutil.RequireNoError(t, writer.WriteField(part.field, part.content))
			continue
		}
		file, err := writer.CreateFormFile(part.field, part.filename)
		testutil.RequireNoError(t, err)
		_, err = io.WriteString(file, part.content)
		testutil.RequireNoError(t, err)
	}
	testutil.RequireNoError(t, writer.Close())
	return buffer.String(), writer.FormDataContentType()
}

func TestHandler_FormUploadAndFileDownload(t *testing.T) {
	s := startServer(t)
	const html = "<script>alert(1)</script>\xff"
	body, contentType := encodeForm(t,
		formPart{"text", "main.py", "123"}, formPart{"count", "", "3"},
		formPart{"tags", "", "a"}, formPart{"tags", "", "b"}, formPart{"file", `out/a "b".html`, html})
	formHeader := []string{"Content-Type", contentType}
	const echoRequest = "POST /v1/tools/echo?request_id=r1"
	s.user.requireResponse(200, `{"count":3,"tags":["a","b"],"text":"123"}`, echoRequest, body, formHeader...)

	modifiedBody := strings.Replace(body, "alert(1)", "alert(2)", 1)
	s.user.requireResponse(400, "different call", echoRequest, modifiedBody, formHeader...)

	fileRequest := "GET /v1/calls/r1/files/out/" + url.PathEscape(`a "b".html`)
	_, header := s.user.requireResponse(200, html, fileRequest, "")
	for name, expected := range map[string]string{
		"Content-Type":            "application/octet-stream",
		"Content-Disposition":     `attachment; filename="a \"b\".html"`,
		"X-Content-Type-Options":  "nosniff",
		"Content-Security-Policy": "sandbox; default-src 'none'",
	} {
		if actual := header.Get(name); actual != expected {
			t.Errorf("header %s: expected %q, got %q", name, expected, actual)
		}
	}
	s.approver.requireResponse(404, "not_found", fileRequest, "")
	s.user.requireResponse(404, "no file", "GET /v1/calls/r1/files/other", "")

	s.user.requireResponse(400, "malformed", "POST /v1/tools/echo", body[:len(body)-80], formHeader...)
	s.user.requireResponse(400, "takes no files", "POST /v1/tools/wait", body, formHeader...)
	for expectedText, part := range map[string]formPart{
		"user_id":      {"user_id", "", "bob"},
		"is repeated":  {"text", "", "b"},
		"JSON integer": {"count", "", "three"},
	} {
		body, contentType := encodeForm(t, formPart{"text", "", "a"}, part)
		s.user.requireResponse(400, expectedText, "POST /v1/tools/echo", body, "Content-Type", contentType)
	}
}

func TestHandler_ApprovalsAndAudit(t *testing.T) {
	s := startServer(t)
	const (
		payRequest   = "POST /v1/tools/pay?request_id=r1"
		largePayment = `{"account":"ann","amount":500}`
	)
	body, _ := s.user.requireResponse(202, "needs_approval", payRequest, largePayment)
	var pending gateway.Response
	testutil.RequireNoError(t, json.Unmarshal([]byte(body), &pending))
	approvalPath := "/v1/approvals/" + pending.Approval.ID
	s.approver.requireResponse(200, largePayment, "GET /v1/approvals", "")
	s.user.requireResponse(403, "own call", "POST "+approvalPath+"/approve", "")
	s.approver.requireResponse(200, `"state":"approved"`, "POST "+approvalPath+"/approve", "")
	s.user.requireResponse(200, `"status":"ok"`, payRequest, largePayment)
	s.approver.requireResponse(400, "already used", "POST "+approvalPath+"/deny", "")

	s.approver.requireResponse(200, `"user":"bea"`, "GET /v1/audit?event=approved&since=1d", "")
	s.approver.requireResponse(400, "not one of", "GET /v1/audit?event=aproved", "")
	s.user.requireResponse(403, "audit:read", "GET /v1/audit", "")
}

func TestHandler_ToolListsAndOpenAPI(t *testing.T) {
	s := startServer(t)
	s.user.requireResponse(200, `{"function":{"description":"Echo","name":"echo","parameters":{"type":"object"`,
		"GET /v1/tools?format=openai", "")
	s.user.requireResponse(200, `{"description":"Echo","input_schema":{"type":"object"`,
		"GET /v1/tools?format=anthropic", "")
	s.approver.requireResponse(200, `{"tools":[]}`, "GET /v1/tools", "")
	s.user.requireResponse(400, "openai", "GET /v1/tools?format=other", "")

	publicBody, _ := s.anonymous.requireResponse(200, `"openapi":"3.1.0"`, "GET /openapi.json", "")
	if strings.Contains(publicBody, "echo") {
		t.Errorf("expected no tool in the document for an anonymous caller, got %s", publicBody)
	}
	body, _ := s.user.requireResponse(200, `"/v1/tools/echo"`, "GET /openapi.json", "")
	var document struct {
		Paths map[string]map[string]any `json:"paths"`
	}
	testutil.RequireNoError(t, json.Unmarshal([]byte(body), &document))
	for path, operations := range document.Paths {
		for method := range operations {
			// A JSON response shows that the route exists, because ServeMux sends its 404 and 405 as plain text.
			response := s.anonymous.sendRequest(strings.ToUpper(method)+" "+path, nil)
			response.Body.Close()
			if actual := response.Header.Get("Content-Type"); actual != "application/json" {
				t.Errorf("%s %s: expected application/json, got %q with status %s", method, path, actual, response.Status)
			}
		}
	}
}

func TestHandler_AcceptedRequestIDIsRetrievable(t *testing.T) {
	server := startServer(t)
	for _, requestID := range []string{"//", "a/b", "/a", "a/", "a/../b", "...", "%2F", "a b?c#d", "好"} {
		server.user.requireResponse(200, "", "POST /v1/tools/echo?request_id="+url.QueryEscape(requestID), `{"text":"x"}`)
		server.user.requireResponse(200, `"text":"x"`, "GET /v1/calls/"+url.PathEscape(requestID), "")
	}
	for _, requestID := range []string{"/", ".", ".."} {
		server.user.requireResponse(400, "request_id", "POST /v1/tools/echo?request_id="+requestID, `{"text":"x"}`)
	}
}
