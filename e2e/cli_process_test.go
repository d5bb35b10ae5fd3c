//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/prometheus/procfs"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// newRunScriptCommand returns an unstarted "glovebox run" command for a Bash script.
func newRunScriptCommand(t *testing.T, engineName, script string, flags ...string) *exec.Cmd {
	t.Helper()
	cmd := newGloveboxCommand(t, append([]string{"run", "main.sh", "--engine", engineName}, flags...)...)
	testutil.RequireNoError(t, os.WriteFile(filepath.Join(cmd.Dir, "main.sh"), []byte(script), 0o644))
	return cmd
}

func requireNextLineContains(t *testing.T, reader *bufio.Reader, expected string) {
	t.Helper()
	if actual, err := reader.ReadString('\n'); !strings.Contains(actual, expected) {
		t.Fatalf("expected a line containing %q, got %q (error: %v)", expected, actual, err)
	}
}

// requireExitCode waits for cmd, and stops the test unless it exits with the expected code.
func requireExitCode(t *testing.T, cmd *exec.Cmd, expected int) {
	t.Helper()
	err := cmd.Wait()
	if actual := cmd.ProcessState.ExitCode(); actual != expected {
		t.Fatalf("%s: expected exit code %d, got %d (error: %v)", cmd, expected, actual, err)
	}
}

// hasProcessNamed reports whether any process has name as argv[0].
func hasProcessNamed(name string) bool {
	return slices.ContainsFunc(testutil.Must(procfs.AllProcs()), func(process procfs.Proc) bool {
		args, _ := process.CmdLine() // The process may have exited.
		return len(args) > 0 && args[0] == name
	})
}

func waitForProcessNamed(t *testing.T, name string) {
	t.Helper()
	waitForSuccess(t, func() error {
		if hasProcessNamed(name) {
			return nil
		}
		return fmt.Errorf("no process is named %s", name)
	})
}

func TestCLIRun_StreamsOutputAndKillsJobOnInterrupt(t *testing.T) {
	requireImages(t, "bash")
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		processName := fmt.Sprint("interrupted-", engineName, os.Getpid())
		cmd := newRunScriptCommand(t, engineName, "echo started; exec -a "+processName+" sleep 50")
		stdout := bufio.NewReader(testutil.Must(cmd.StdoutPipe()))
		testutil.RequireNoError(t, cmd.Start())
		requireNextLineContains(t, stdout, "started")
		waitForProcessNamed(t, processName)
		testutil.RequireNoError(t, cmd.Process.Signal(os.Interrupt))
		requireExitCode(t, cmd, 130)
		if hasProcessNamed(processName) {
			t.Errorf("expected no process named %s after the command exited, got one", processName)
		}
	})
}

func TestCLIRun_InterruptCancelsRemoteJobWithID(t *testing.T) {
	remote := startDeployment(t, selectFirstEngine(t), "--profiles", "bash")
	const jobID = "interrupted"
	cmd := newRunScriptCommand(t, remote.engineName, "echo started; sleep 50", "--nats", remote.natsURL, "--id", jobID)
	stdout := bufio.NewReader(testutil.Must(cmd.StdoutPipe()))
	testutil.RequireNoError(t, cmd.Start())
	requireNextLineContains(t, stdout, "started")
	testutil.RequireNoError(t, cmd.Process.Signal(os.Interrupt))
	requireExitCode(t, cmd, 130)
	requireStatus(t, testutil.Must(remote.client.Wait(t.Context(), jobID)), job.Canceled)
}

func TestCLIRun_InterruptWhileReadingProgram(t *testing.T) {
	cmd := newGloveboxCommand(t, "run", "--profile", "bash", "-")
	stdin := testutil.Must(cmd.StdinPipe())
	testutil.RequireNoError(t, cmd.Start())
	// The write exceeds the pipe buffer, so it returns only after the command has started to read.
	testutil.Must(stdin.Write(make([]byte, 1<<20)))
	testutil.RequireNoError(t, cmd.Process.Signal(os.Interrupt))
	requireExitCode(t, cmd, 130)
}

func TestCLIRun_ExitsOnBrokenPipe(t *testing.T) {
	cmd := newRunScriptCommand(t, selectFirstEngine(t), "for i in {1..500}; do echo line; sleep 0.1; done")
	stdout := testutil.Must(cmd.StdoutPipe())
	testutil.RequireNoError(t, cmd.Start())
	requireNextLineContains(t, bufio.NewReader(stdout), "line")
	stdout.Close()
	requireExitCode(t, cmd, 141)
}

func TestCLIRun_IdleStdinPipeDoesNotBlockJob(t *testing.T) {
	cmd := newRunScriptCommand(t, selectFirstEngine(t), "echo done")
	testutil.Must(cmd.StdinPipe())
	expected := commandResult{stdout: "done\n"}
	if actual := runCommand(t, cmd); actual != expected {
		t.Errorf("expected %+v, got %+v", expected, actual)
	}
}

func TestCLIRun_ReadingIdleStdinPipeTimesOut(t *testing.T) {
	cmd := newRunScriptCommand(t, selectFirstEngine(t), "cat", "--timeout", "500ms")
	testutil.Must(cmd.StdinPipe())
	actual := runCommand(t, cmd)
	testutil.AssertEqual(t, actual.exitCode, 124)
	testutil.AssertContains(t, actual.stderr, "stdin was an open pipe with no data")
}

func TestCLIRun_WaitsForSlowStdinProducer(t *testing.T) {
	processName := fmt.Sprint("reading-", os.Getpid())
	cmd := newRunScriptCommand(t, selectFirstEngine(t), "echo once; exec -a "+processName+" cat")
	var stdout strings.Builder
	cmd.Stdout = &stdout
	stdin := testutil.Must(cmd.StdinPipe())
	testutil.RequireNoError(t, cmd.Start())
	waitForProcessNamed(t, processName)
	testutil.Must(io.WriteString(stdin, "late\n"))
	stdin.Close()
	requireExitCode(t, cmd, 0)
	testutil.AssertEqual(t, stdout.String(), "once\nlate\n")
}

func TestCLIRun_ReportsOnlyProgramThatReadsTerminal(t *testing.T) {
	for script, expected := range map[string]bool{"cat": true, "true": false} {
		cmd := newRunScriptCommand(t, selectFirstEngine(t), script, "--quiet")
		ptyMaster := testutil.Must(pty.Start(cmd))
		output, _ := io.ReadAll(ptyMaster) // Reading a pty returns EIO, not EOF, after the command exits.
		ptyMaster.Close()
		requireExitCode(t, cmd, 0)
		if actual := strings.Contains(string(output), "add --stdin -"); actual != expected {
			t.Errorf("script %q: expected a notice to be %t, got the output %q", script, expected, output)
		}
	}
}

func TestCLIRun_EscapesControlCharactersOnTerminal(t *testing.T) {
	const script = `cat; printf '\e]0;title\a\u009b2J é\n'; printf '\e[2J' >&2`
	for _, flag := range []string{"--quiet", "--json"} {
		t.Run(flag, func(t *testing.T) {
			cmd := newRunScriptCommand(t, selectFirstEngine(t), script, flag)
			ptyMaster := testutil.Must(pty.Start(cmd))
			output, _ := io.ReadAll(ptyMaster) // Reading a pty returns EIO, not EOF, after the command exits.
			ptyMaster.Close()
			requireExitCode(t, cmd, 0)
			if strings.ContainsAny(string(output), "\x1b\a\u009b") {
				t.Errorf("expected no ESC, BEL or CSI characters, got %q", output)
			}
			testutil.AssertContains(t, string(output), `\u009b2J é`, "[2J")
		})
	}
}

func TestCLIBatch_WritesResultsWhileStdinIsOpen(t *testing.T) {
	cmd := newGloveboxCommand(t, "batch", "--parallel", "2", "--engine", selectFirstEngine(t))
	stdin := testutil.Must(cmd.StdinPipe())
	stdout := bufio.NewReader(testutil.Must(cmd.StdoutPipe()))
	testutil.RequireNoError(t, cmd.Start())
	sendJob := func(jobID, script string) {
		testutil.Must(fmt.Fprintf(stdin, `{"id": %q, "profile": "bash", "files": {"main.sh": %q}}`+"\n", jobID, script))
	}
	sendJob("slow", "sleep 50")
	for _, jobID := range []string{"first", "second"} {
		sendJob(jobID, "true")
		requireNextLineContains(t, stdout, `"id":"`+jobID+`","status":"ok"`)
	}
	testutil.RequireNoError(t, cmd.Process.Signal(os.Interrupt))
	requireNextLineContains(t, stdout, `"id":"slow","status":"canceled"`)
	requireExitCode(t, cmd, 130)
}
