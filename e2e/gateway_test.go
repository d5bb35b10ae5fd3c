//go:build linux

package e2e

import (
	"bufio"
	"crypto/x509"
	"encoding/json/v2"
	"encoding/pem"
	"io"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

var gatewayURLPattern = regexp.MustCompile(`gateway is serving" url=(\S+)`)

// gatewayProcess is a running `glovebox serve` or `glovebox gateway`.
type gatewayProcess struct {
	t   *testing.T
	cmd *exec.Cmd
	url string
	// stderr copies everything that is read from it to log.
	stderr   *bufio.Reader
	log      strings.Builder
	stopOnce sync.Once
}

// startGateway runs glovebox with args on a free loopback port, and waits until it logs its URL.
func startGateway(t *testing.T, args ...string) *gatewayProcess {
	t.Helper()
	_, err := exec.LookPath("curl")
	testutil.RequirePrerequisite(t, "curl", err)
	g := &gatewayProcess{t: t, cmd: newGloveboxCommand(t, append(args, "--listen", "127.0.0.1:0")...)}
	g.stderr = bufio.NewReader(io.TeeReader(testutil.Must(g.cmd.StderrPipe()), &g.log))
	testutil.RequireNoError(t, g.cmd.Start())
	t.Cleanup(func() { g.stopWithSignal(syscall.SIGINT) })
	for g.url == "" {
		line, err := g.stderr.ReadString('\n')
		if err != nil {
			t.Fatalf("expected a log line that matches %q, got error %v after:\n%s", gatewayURLPattern, err, &g.log)
		}
		if match := gatewayURLPattern.FindStringSubmatch(line); match != nil {
			g.url = match[1]
		}
	}
	return g
}

// stopWithSignal waits for the process to exit, and returns its log. After SIGTERM the exit code must be 0.
func (g *gatewayProcess) stopWithSignal(signal syscall.Signal) string {
	g.stopOnce.Do(func() {
		_ = g.cmd.Process.Signal(signal) // The process may have exited already.
		testutil.Must(io.Copy(io.Discard, g.stderr))
		_ = g.cmd.Wait() // ProcessState holds the exit status.
		if signal == syscall.SIGTERM && !g.cmd.ProcessState.Success() {
			g.t.Errorf("expected exit code 0 after SIGTERM, got %s:\n%s", g.cmd.ProcessState, &g.log)
		}
	})
	return g.log.String()
}

// sendRequest requests path with curl, and returns the response body.
func (g *gatewayProcess) sendRequest(apiKey, path string, curlArgs ...string) string {
	args := append([]string{"-sS", "--noproxy", "*", "-H", "Authorization: Bearer " + apiKey, g.url + path}, curlArgs...)
	output, err := exec.Command("curl", args...).CombinedOutput()
	if err != nil {
		g.t.Errorf("curl %s: %v\n%s", path, err, output)
	}
	return string(output)
}

// requireResponse calls sendRequest, and stops the test unless the response has the expected status.
func (g *gatewayProcess) requireResponse(
	expected job.Status, apiKey, path string, curlArgs ...string,
) gateway.Response {
	g.t.Helper()
	body := g.sendRequest(apiKey, path, curlArgs...)
	var response gateway.Response
	if err := json.Unmarshal([]byte(body), &response); err != nil || response.Status != expected {
		g.t.Fatalf("%s: expected status %s, got %.1000s (decode error: %v)", path, expected, body, err)
	}
	return response
}

// runAdminCommand runs glovebox with GLOVEBOX_KEY set to apiKey, requires exit code 0, and returns the trimmed stdout.
func runAdminCommand(t *testing.T, apiKey string, args ...string) string {
	t.Helper()
	cmd := newGloveboxCommand(t, args...)
	cmd.Env = append(cmd.Env, "GLOVEBOX_KEY="+apiKey)
	result := runCommand(t, cmd)
	if result.exitCode != 0 {
		t.Fatalf("glovebox %q: expected exit code 0, got %d\n%s", args, result.exitCode, result.stderr)
	}
	return strings.TrimSpace(result.stdout)
}

const runCodePath = "/v1/tools/run_code"

func TestServe_HandlesCurlRequestsAcrossRestart(t *testing.T) {
	requireImages(t, "bash", "parse")
	dataDirectory := filepath.Join(t.TempDir(), "data")
	serveArgs := []string{
		"serve", "--data", dataDirectory, "--engine", getPrimaryEngineName(), "--profiles", "bash,parse", "--metrics", "off",
	}
	userKey := runAdminCommand(t, "", "keys", "create", "--data", dataDirectory, "--user", "me")
	g := startGateway(t, serveArgs...)

	const randomOutputCall = `{"language": "bash", "code": "echo s3cret; cat /proc/sys/kernel/random/uuid"}`
	g.requireResponse(gateway.Unauthenticated, "", runCodePath, "-d", randomOutputCall)
	original := g.requireResponse(job.OK, userKey, runCodePath+"?request_id=r1", "-d", randomOutputCall)
	testutil.AssertContains(t, string(original.Output), `"stdout":"s3cret\n`)

	checkFileTransfer(t, g, userKey)
	checkCallStatuses(t, g, userKey)

	monitorKey := runAdminCommand(t, "",
		"keys", "create", "--data", dataDirectory, "--user", "prometheus", "--role", "monitor")
	g.requireResponse(gateway.Forbidden, userKey, "/metrics")
	testutil.AssertContains(t, g.sendRequest(monitorKey, "/metrics"),
		`glovebox_gateway_calls_total{status="timeout",tool="run_code"} 1`)
	runAdminCommand(t, "", "keys", "revoke", "--data", dataDirectory, monitorKey)
	g.requireResponse(gateway.Unauthenticated, monitorKey, "/metrics")

	logs := runAdminCommand(t, "", "audit", "--data", dataDirectory, "--json") + g.stopWithSignal(syscall.SIGTERM)
	testutil.AssertContains(t, logs, `"request_id":"r1"`, `"event":"key_revoked"`)
	if strings.Contains(logs, "s3cret") || strings.Contains(logs, userKey) {
		t.Errorf("expected no job content or API key in the audit records and the log, got:\n%s", logs)
	}
	timeoutRecords := runAdminCommand(t, "", "audit", "--data", dataDirectory, "--status", "timeout")
	testutil.AssertContains(t, timeoutRecords, "me", "run_code")

	restarted := startGateway(t, serveArgs...)
	replayed := restarted.requireResponse(job.OK, userKey, runCodePath+"?request_id=r1", "-d", randomOutputCall)
	testutil.AssertEqual(t, replayed.Replayed, true)
	testutil.AssertEqual(t, string(replayed.Output), string(original.Output))
}

// checkFileTransfer uploads files to both tools, and downloads a binary output file.
func checkFileTransfer(t *testing.T, g *gatewayProcess, apiKey string) {
	binaryContent := strings.Repeat("\xff\x00\r\n", 1<<19)
	g.requireResponse(job.OK, apiKey, runCodePath+"?request_id=copy", "-F", "language=bash",
		"-F", "code=@"+testutil.WriteTempFile(t, "copy.sh", "cp 'in put.bin' out.html"),
		"-F", "file=@"+testutil.WriteTempFile(t, "in put.bin", binaryContent))
	if actual := g.sendRequest(apiKey, "/v1/calls/copy/files/out.html"); actual != binaryContent {
		t.Errorf("expected the %d uploaded bytes, got %d different bytes", len(binaryContent), len(actual))
	}
	parsed := g.requireResponse(job.OK, apiKey, "/v1/tools/parse_attachment",
		"-F", "file=@"+testutil.WriteTempFile(t, "a.html", "<html><h1>Größe</h1></html>"))
	testutil.AssertContains(t, string(parsed.Output), "# Größe", `"file":"a.html"`)
}

// checkCallStatuses makes an invalid call, a call that times out, a streamed call and a canceled call.
func checkCallStatuses(t *testing.T, g *gatewayProcess, apiKey string) {
	g.requireResponse(job.InvalidArgs, apiKey, runCodePath, "-F", "language=rust", "-F", "code=")
	g.requireResponse(job.Timeout, apiKey, runCodePath,
		"-F", "language=bash", "-F", "code=sleep 20", "-F", "timeout_seconds=0.2")
	events := g.sendRequest(apiKey, runCodePath,
		"-H", "Accept: text/event-stream", "-F", "language=sh", "-F", "code=echo live")
	testutil.AssertContains(t, events, "event: stdout\n", "event: result\n")
	g.requireResponse(gateway.Running, apiKey, runCodePath+"?async=true&request_id=slow",
		"-F", "language=bash", "-F", "code=sleep 50")
	g.requireResponse(job.Canceled, apiKey, "/v1/calls/slow", "-X", "DELETE")
}

func TestGateway_ApprovedCallRunsOnceAcrossReplicas(t *testing.T) {
	requireImages(t, "bash")
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		configPath := testutil.WriteTempFile(t, "gateway.yaml", "tools: {run_code: {risk: high}}")
		var replicas [2]*gatewayProcess
		for i := range replicas {
			replicas[i] = startGateway(t, "gateway", "--nats", d.natsURL, "--config", configPath)
		}
		userKey := runAdminCommand(t, "", "keys", "create", "--nats", d.natsURL, "--user", "user")
		approverKey := runAdminCommand(t, "",
			"keys", "create", "--nats", d.natsURL, "--user", "approver", "--role", "approver")
		path := runCodePath + "?request_id=" + userKey[:32]
		const call = `{"language": "bash", "code": "cat /proc/sys/kernel/random/uuid # \u202e"}`

		approvalID := replicas[0].requireResponse(gateway.NeedsApproval, userKey, path, "-d", call).Approval.ID
		listing := runAdminCommand(t, approverKey, "approvals", "list", "--url", replicas[1].url)
		testutil.AssertContains(t, listing, approvalID, `uuid # \u202e`)
		confirmation := runAdminCommand(t, approverKey, "approvals", "approve", approvalID, "--url", replicas[1].url)
		testutil.AssertContains(t, confirmation, "is approved")

		var bodies [8]string
		var callers sync.WaitGroup
		for i := range bodies {
			callers.Go(func() { bodies[i] = replicas[i%len(replicas)].sendRequest(userKey, path, "-d", call) })
		}
		callers.Wait()
		executionCount := 0
		distinctOutputs := map[string]bool{}
		for _, body := range bodies {
			var response gateway.Response
			if err := json.Unmarshal([]byte(body), &response); err != nil || response.Status != job.OK {
				t.Fatalf("expected status ok, got %.1000s (decode error: %v)", body, err)
			}
			var output sandbox.RunCodeOutput
			testutil.RequireNoError(t, json.Unmarshal(response.Output, &output))
			distinctOutputs[output.Stdout] = true
			if !response.Replayed {
				executionCount++
			}
		}
		if executionCount != 1 || len(distinctOutputs) != 1 {
			t.Errorf("expected 1 execution and 1 distinct stdout, got %d and %v", executionCount, distinctOutputs)
		}
	})
}

func TestGateway_NonLoopbackAddressRequiresTLS(t *testing.T) {
	natsURL := testutil.Must(launchNATS(t.Cleanup))
	rejected := runCommand(t, newGloveboxCommand(t, "gateway", "--nats", natsURL, "--listen", "0.0.0.0:0"))
	testutil.AssertContains(t, rejected.stderr, "in the clear")

	certificatePath, keyPath := writeTestCertificate(t)
	configPath := testutil.WriteTempFile(t, "gateway.yaml", "tls: {cert: "+certificatePath+", key: "+keyPath+"}")
	g := startGateway(t, "gateway", "--nats", natsURL, "--config", configPath)
	testutil.AssertContains(t, g.url, "https://")
	g.requireResponse(job.OK, "", "/healthz", "--cacert", certificatePath)
}

// writeTestCertificate writes httptest's certificate for 127.0.0.1, and its private key, as PEM files.
func writeTestCertificate(t *testing.T) (certificatePath, keyPath string) {
	tlsServer := httptest.NewTLSServer(nil)
	tlsServer.Close()
	keyPair := tlsServer.TLS.Certificates[0]
	keyDER := testutil.Must(x509.MarshalPKCS8PrivateKey(keyPair.PrivateKey))
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: keyPair.Certificate[0]})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	return testutil.WriteTempFile(t, "cert.pem", certificatePEM), testutil.WriteTempFile(t, "key.pem", keyPEM)
}
