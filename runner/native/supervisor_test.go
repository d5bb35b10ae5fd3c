package native

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/runner"
)

// startScriptSupervisor starts a shell script as the guest executable.
func startScriptSupervisor(t *testing.T, script string) *supervisorProcess {
	t.Helper()
	storeDir := t.TempDir()
	guestPath := storeDir + "/layer" + protocol.GuestPath
	testutil.RequireNoError(t, os.MkdirAll(filepath.Dir(guestPath), 0o755))
	testutil.RequireNoError(t, writeExecutable(guestPath, []byte("#!/bin/sh\n"+script)))
	for path := guestPath; path != filepath.Dir(storeDir); path = filepath.Dir(path) {
		testutil.RequireNoError(t, os.Chmod(path, 0o755))
	}
	process, err := startSupervisorProcess(storeDir, frame.SupervisorConfig{ToolsLayerDir: "layer"}, nil)
	testutil.RequirePrerequisite(t, "user namespaces", err)
	return process
}

// formatHelloCommand returns a shell command that sends a Hello frame on the request socket.
func formatHelloCommand(version int) string {
	return fmt.Sprintf(`printf '\%o\0\0\0\1\%o' >&3;`, frame.KindHello, 2*version)
}

func TestSupervisorProcess_AcceptsSameVersion(t *testing.T) {
	process := startScriptSupervisor(t, formatHelloCommand(frame.Version)+"read -r line <&3; exit 0")
	testutil.RequireNoError(t, process.stopProcess())
}

func TestSupervisorProcess_VersionMismatchIsPermanent(t *testing.T) {
	for name, test := range map[string]struct {
		script   string
		expected frame.VersionError
	}{
		"newer version": {
			formatHelloCommand(frame.Version+1) + "read -r line <&3",
			frame.VersionError{PeerVersion: frame.Version + 1},
		},
		"unknown role": {"exit 1", frame.VersionError{}},
	} {
		t.Run(name, func(t *testing.T) {
			process := startScriptSupervisor(t, test.script)
			_, startErr := process.startGuest(nil)
			for _, err := range []error{startErr, process.stopProcess()} {
				actual, _ := errors.AsType[*frame.VersionError](err)
				testutil.AssertEqual(t, actual, &test.expected)
				if _, isPermanent := errors.AsType[*runner.SetupError](err); !isPermanent {
					t.Errorf("expected a *runner.SetupError, got %v", err)
				}
			}
		})
	}
}

func TestSupervisorProcess_OtherFailuresAreRetryable(t *testing.T) {
	for name, script := range map[string]string{
		"setup error after Hello":  formatHelloCommand(frame.Version) + "echo failure cause >&2; exit 1",
		"fatal error before Hello": "echo failure cause >&2; exit 2",
	} {
		t.Run(name, func(t *testing.T) {
			process := startScriptSupervisor(t, script)
			_, err := process.startGuest(nil)
			testutil.AssertErrorContains(t, process.stopProcess(), "failure cause")
			testutil.AssertErrorContains(t, err, "failure cause")
			testutil.RequireErrorIs(t, err, runner.ErrContainerLost)
		})
	}
}
