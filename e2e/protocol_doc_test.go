//go:build linux

package e2e

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// runProtocolExample runs the shell block under a heading of docs/protocol.md, and returns its last line of stdout.
func runProtocolExample(t *testing.T, natsURL, heading string) string {
	t.Helper()
	document := string(testutil.Must(os.ReadFile("../docs/protocol.md")))
	_, section, found := strings.Cut(document, "### "+heading+"\n")
	if !found {
		t.Fatalf("docs/protocol.md has no heading %q", heading)
	}
	_, script, _ := strings.Cut(section, "```sh\n")
	script, _, _ = strings.Cut(script, "```")
	cmd := exec.CommandContext(t.Context(), "timeout", fmt.Sprint(getWaitTimeout().Seconds()), "sh", "-ec", script)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir, "NATS_URL=" + natsURL}
	result := runCommand(t, cmd)
	if result.exitCode != 0 {
		t.Fatalf("example %q: expected exit code 0, got %d\n%s%s", heading, result.exitCode, result.stdout, result.stderr)
	}
	return getLastLine(result.stdout)
}

// getLastLine returns the last non-blank line of output.
func getLastLine(output string) string {
	trimmed := strings.TrimSpace(output)
	return trimmed[strings.LastIndexByte(trimmed, '\n')+1:]
}

// The examples use only the nats command, so they show that the documented protocol is complete.
func TestProtocolDoc_ShellExamplesWork(t *testing.T) {
	_, err := exec.LookPath("nats")
	testutil.RequirePrerequisite(t, "the nats CLI", err)
	requireImages(t, "python")
	natsURL := startDeployment(t, getPrimaryEngineName(), "--profiles", "python").natsURL

	for heading, expectedStdout := range map[string]string{"Run a job": "hi\n", "Send a large job": "2000000\n"} {
		output := runProtocolExample(t, natsURL, heading)
		var result job.Result
		if err := json.Unmarshal([]byte(output), &result); err != nil {
			t.Fatalf("example %q: expected a result as JSON, got %q: %v", heading, output, err)
		}
		requireStatus(t, result, job.OK)
		testutil.AssertEqual(t, string(result.Stdout), expectedStdout)
	}
	testutil.AssertEqual(t, runProtocolExample(t, natsURL, "Cancel a job"), "glovebox.cancel.slow-1")
	testutil.AssertContains(t, runProtocolExample(t, natsURL, "List the workers"), `"profiles":["python"]`)
}
