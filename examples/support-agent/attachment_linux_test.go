package main

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/engines"
	"github.com/glovebox/glovebox/worker"
)

// compromisedParserProfile simulates an exploited parser: it executes the attachment as a Bash script.
const compromisedParserProfile = `
name: parse
extends: bash
aliases: []
extensions: []
interpreters: []
run: [bash, "{entry}"]
limits: {timeout: 3s, memory: 64MiB}
`

// probeScript takes a canary file and a canary port, and prints the accessible ones in the parser's reply format.
const probeScript = `
result="reached:"
cat %q >/dev/null 2>&1 && result+=" file"
(exec 3<>/dev/tcp/127.0.0.1/%d) 2>/dev/null && result+=" socket"
printf '{"version":1,"status":"ok","type":"text/plain","text_bytes":%%d}\n%%s' ${#result} "$result"
`

// startWorker runs a worker for the parse profile of profileSet until the test ends.
func (f *fixture) startWorker(profileSet *profiles.Set) {
	t := f.t
	parseProfile, err := profileSet.Get("parse")
	requireNoError(t, err)
	jobRunner, err := engines.Open(t.Context(), engines.Config{Profiles: profileSet, Logger: f.logger})
	if err == nil {
		t.Cleanup(func() { requireNoError(t, jobRunner.Close()) })
		err = jobRunner.PrepareProfile(t.Context(), parseProfile.Name)
	}
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("requires a container engine: %v", err)
	}
	requireNoError(t, err)
	w, err := worker.New(t.Context(), worker.Config{
		Conn: f.queueClient.Conn(), Runner: jobRunner, Profiles: []*profiles.Profile{parseProfile}, Logger: f.logger,
	})
	requireNoError(t, err)
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var workerGroup sync.WaitGroup
	workerGroup.Go(func() {
		if err := w.Run(ctx); err != nil {
			t.Errorf("run the worker: %v", err)
		}
	})
	t.Cleanup(func() {
		cancel()
		workerGroup.Wait()
	})
}

// parseAttachment calls parse_attachment with content, requires the expected status, and returns the extracted text.
func (f *fixture) parseAttachment(content string, expected job.Status) string {
	f.t.Helper()
	arguments, err := json.Marshal(map[string]string{"name": "receipt", "content": content})
	requireNoError(f.t, err)
	response := f.requireStatus("", "parse_attachment", string(arguments), expected)
	var document struct {
		Text string `json:"text"`
	}
	requireNoError(f.t, json.Unmarshal(response.Output, &document))
	return document.Text
}

// buildContainerTools builds the programs that run in a container, and sets GLOVEBOX_TOOLS to outputDirectory.
func buildContainerTools(t *testing.T, outputDirectory string) {
	t.Helper()
	cmd := exec.Command("go", "build", "-o", outputDirectory+"/", "./cmd/glovebox-guest", "./cmd/glovebox-parse")
	cmd.Dir = "../.." // The root of the glovebox module.
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build the container tools: %v\n%s", err, output)
	}
	t.Setenv("GLOVEBOX_TOOLS", outputDirectory)
}

func TestParseAttachment_CannotAccessHost(t *testing.T) {
	tempDir, err := os.MkdirTemp("", "support-agent-")
	requireNoError(t, err)
	t.Cleanup(func() { os.RemoveAll(tempDir) })
	// The canary is world-readable, so that only the container prevents access to it.
	requireNoError(t, os.Chmod(tempDir, 0o755))
	canaryPath := filepath.Join(tempDir, "orders.txt")
	requireNoError(t, os.WriteFile(canaryPath, []byte(strings.Join(privateValues, "\n")), 0o644))
	buildContainerTools(t, filepath.Join(tempDir, "tools"))

	t.Run("built-in parser", func(t *testing.T) {
		f := newFixture(t, "questions")
		f.startWorker(profiles.Builtin())
		html := `<html><h1>Receipt A123</h1><iframe src="file://` + canaryPath + `"></iframe></html>`
		const expected = "# Receipt A123"
		if actual := f.parseAttachment(html, job.OK); !strings.Contains(actual, expected) {
			t.Errorf("expected text containing %q, got %q", expected, actual)
		}
		f.requireStatus("", "parse_attachment", fmt.Sprintf(`{"path": %q}`, canaryPath), job.InvalidArgs)
	})

	t.Run("compromised parser", func(t *testing.T) {
		profileDirectory := t.TempDir()
		profilePath := filepath.Join(profileDirectory, "parse.yaml")
		requireNoError(t, os.WriteFile(profilePath, []byte(compromisedParserProfile), 0o600))
		profileSet, err := profiles.Load(profileDirectory)
		requireNoError(t, err)
		f := newFixture(t, "questions")
		f.startWorker(profileSet)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		requireNoError(t, err)
		defer listener.Close()

		script := fmt.Sprintf(probeScript, canaryPath, listener.Addr().(*net.TCPAddr).Port)
		controlOutput, err := exec.Command("bash", "-c", script).Output()
		requireNoError(t, err)
		if expected := "reached: file socket"; !strings.HasSuffix(string(controlOutput), expected) {
			t.Fatalf("expected %q from the probe outside a container, got %q", expected, controlOutput)
		}
		if actual := strings.TrimSpace(f.parseAttachment(script, job.OK)); actual != "reached:" {
			t.Errorf("expected %q from the probe in a container, got %q", "reached:", actual)
		}
		f.parseAttachment("sleep 10", job.Timeout)
		f.parseAttachment("head -c 100M /dev/zero | tail", job.MemoryLimit)
		f.requireStatus("", "read_order", `{"order_id": "B456"}`, gateway.Forbidden)
	})
}
