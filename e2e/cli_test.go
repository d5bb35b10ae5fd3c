//go:build linux

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// runCLIScripts runs the named scripts in testdata/cli, with glovebox on the PATH and extraEnv in the environment.
func runCLIScripts(t *testing.T, extraEnv []string, scriptNames ...string) {
	t.Helper()
	binaryDirectory := getBinaryDirectory(t)
	params := testscript.Params{
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"expect-exit": expectScriptExitCode},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, getCleanEnv()...)
			env.Vars = append(env.Vars, extraEnv...)
			env.Setenv("PATH", binaryDirectory+string(os.PathListSeparator)+os.Getenv("PATH"))
			env.Setenv("PWD", env.WorkDir)
			return nil
		},
	}
	for _, name := range scriptNames {
		params.Files = append(params.Files, "testdata/cli/"+name+".txtar")
	}
	testscript.Run(t, params)
}

// expectScriptExitCode implements "expect-exit CODE COMMAND...", which is exec with a required exit code.
func expectScriptExitCode(script *testscript.TestScript, _ bool, args []string) {
	expected := args[0]
	actual := 0
	err := script.Exec(args[1], args[2:]...)
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		actual = exitErr.ExitCode()
	} else {
		script.Check(err)
	}
	if strconv.Itoa(actual) != expected {
		script.Fatalf("expected exit code %s, got %d", expected, actual)
	}
}

// selectFirstEngine returns the first engine under test, for tests that do not depend on the engine.
func selectFirstEngine(t *testing.T) string {
	t.Helper()
	requireImages(t, "python", "bash")
	engineName, _, _ := strings.Cut(*engineNames, ",")
	return engineName
}

func TestCLIScripts_EachEngine(t *testing.T) {
	requireImages(t, "bash")
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		runCLIScripts(t, []string{"GLOVEBOX_ENGINE=" + engineName}, "limits", "doctor", "stdin")
	})
}

func TestCLIScripts_LocalWorker(t *testing.T) {
	runCLIScripts(t, []string{"GLOVEBOX_ENGINE=" + selectFirstEngine(t)}, "run", "out", "batch", "usage", "grading")
}

func TestCLIScripts_CompiledProgram(t *testing.T) {
	requireImages(t, "c")
	runCLIScripts(t, []string{"GLOVEBOX_ENGINE=" + selectFirstEngine(t)}, "build")
}

func TestCLIScripts_RemoteWorker(t *testing.T) {
	remote := startDeployment(t, selectFirstEngine(t), "--profiles", "python,bash")
	// An empty tools directory makes local engines unusable, which must not affect a remote client.
	extraEnv := []string{"GLOVEBOX_NATS=" + remote.natsURL, "GLOVEBOX_TOOLS=" + t.TempDir()}
	runCLIScripts(t, extraEnv, "run", "batch", "queue")
}
