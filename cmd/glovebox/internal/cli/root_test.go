package cli

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/terminal"
	"github.com/glovebox/glovebox/internal/testutil"
)

// captureOutput calls action with a new app, and returns the app's combined stdout and stderr.
func captureOutput(t *testing.T, action func(*app)) string {
	t.Helper()
	file := testutil.Must(os.Create(filepath.Join(t.TempDir(), "output")))
	defer file.Close()
	action(&app{stdout: terminal.NewWriter(file), stderr: terminal.NewWriter(file)})
	return string(testutil.Must(os.ReadFile(file.Name())))
}

// runCommandLine runs glovebox with args in this process.
func runCommandLine(t *testing.T, args ...string) (output string, exitCode int) {
	t.Helper()
	output = captureOutput(t, func(a *app) {
		root := newRootCommand(a)
		root.SetArgs(args)
		exitCode = a.executeCommand(t.Context(), root)
	})
	return output, exitCode
}

func TestExecuteCommand_TranslatesServerErrors(t *testing.T) {
	listener := testutil.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	regularFile := testutil.WriteTempFile(t, "gateway.yaml", "unknown_key: 1")
	for name, test := range map[string]struct {
		args             []string
		expectedExitCode int
		expectedMessage  string
	}{
		"malformed address": {[]string{"gateway", "--listen", "8080"}, exitInvalid, "set --listen"},
		"plaintext":         {[]string{"gateway", "--listen", ":0"}, exitInvalid, "--plaintext"},
		"address in use":    {[]string{"gateway", "--listen", listener.Addr().String()}, exitInternal, "with --listen"},
		"invalid config":    {[]string{"gateway", "--config", regularFile}, exitInvalid, "gateway.yaml"},
		"data path is a file": {
			[]string{"keys", "create", "--user", "me", "--data", regularFile}, exitInvalid, "not a directory",
		},
	} {
		t.Run(name, func(t *testing.T) {
			output, exitCode := runCommandLine(t, test.args...)
			testutil.AssertEqual(t, exitCode, test.expectedExitCode)
			testutil.AssertContains(t, output, test.expectedMessage)
		})
	}
}
