//go:build linux

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil"
)

// commandResult is the output of an exited command. exitCode is -1 if a signal terminated it.
type commandResult struct {
	stdout, stderr string
	exitCode       int
}

// newGloveboxCommand returns an unstarted glovebox command with an empty working directory.
// The caller may set Stdin, Dir or Env.
func newGloveboxCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*getWaitTimeout())
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, filepath.Join(getBinaryDirectory(t), "glovebox"), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = getCleanEnv()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = getWaitTimeout()
	return cmd
}

// runCommand runs cmd and captures its output. A non-zero exit code does not fail the test.
func runCommand(t testing.TB, cmd *exec.Cmd) commandResult {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatalf("run %s: %v\n%s", cmd, err, &stderr)
	}
	return commandResult{stdout: stdout.String(), stderr: stderr.String(), exitCode: cmd.ProcessState.ExitCode()}
}

// getCleanEnv returns the environment without the GLOVEBOX_ variables, such as GLOVEBOX_NATS, except GLOVEBOX_STORE.
func getCleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GLOVEBOX_") && !strings.HasPrefix(variable, "GLOVEBOX_STORE=")
	})
}

// runDocker runs the docker command and returns its trimmed stdout.
func runDocker(args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("docker", args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w: %s", args[0], err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// launchNATS starts a NATS server with JetStream on a loopback port.
func launchNATS(addCleanup func(func())) (natsURL string, err error) {
	natsServer, err := natsserver.StartWithOptions(&server.Options{
		Host:      "127.0.0.1",
		Port:      server.RANDOM_PORT,
		JetStream: true,
		StoreDir:  testutil.Must(os.MkdirTemp(suite.tempDirectory, "nats-")),
	}, nil)
	if err != nil {
		return "", err
	}
	addCleanup(func() { testutil.MustSucceed(natsserver.Shutdown(natsServer)) })
	return natsServer.ClientURL(), nil
}

// workerProcess is a running `glovebox worker`.
type workerProcess struct{ *serviceProcess }

// addWorker starts another worker on the deployment's NATS server, and stops it when the test ends.
func (d *deployment) addWorker(t testing.TB, args ...string) *workerProcess {
	t.Helper()
	worker, err := launchWorker(t.Cleanup, getBinaryDirectory(t), d.natsURL, d.engineName, args)
	testutil.RequireNoError(t, err)
	return worker
}

// launchWorker starts a worker and waits until it logs that it is serving. It has 4 slots unless args sets --slots.
func launchWorker(
	addCleanup func(func()), binaryDirectory, natsURL, engineName string, args []string,
) (*workerProcess, error) {
	argv := slices.Concat(
		strings.Fields(*workerLauncher),
		[]string{filepath.Join(binaryDirectory, "glovebox"), "worker"},
		[]string{"--nats", natsURL, "--engine", engineName, "--slots", "4", "--metrics", "off"},
		args,
	)
	cmd := newServiceCommand(argv...)
	getHostCanaries().addToWorker(cmd)
	service, err := launchService(addCleanup, engineName+" worker", cmd)
	if err != nil {
		return nil, err
	}
	return &workerProcess{service}, nil
}

func newServiceCommand(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = getCleanEnv()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // A test that times out runs no cleanup.
	return cmd
}

// serviceProcess is a long-running glovebox command that logs to a file.
type serviceProcess struct {
	*os.Process
	logPath string
	exited  chan struct{}
}

// launchService starts cmd and waits until it logs that it is serving.
func launchService(addCleanup func(func()), name string, cmd *exec.Cmd) (*serviceProcess, error) {
	logFile := testutil.Must(os.CreateTemp(suite.tempDirectory, "service-"))
	defer logFile.Close()
	cmd.Stdout = logFile
	cmd.Stderr = logFile
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	service := &serviceProcess{Process: cmd.Process, logPath: logFile.Name(), exited: make(chan struct{})}
	go func() {
		defer close(service.exited)
		_ = cmd.Wait() // Some tests kill the service.
	}()
	addCleanup(service.terminateAndWait)

	startTimeout := 4 * getWaitTimeout()
	deadline := time.After(startTimeout)
	for !strings.Contains(service.readLog(), "serving") {
		select {
		case <-service.exited:
			return nil, fmt.Errorf("%s exited with %v:\n%s", name, cmd.ProcessState, service.readLogTail())
		case <-deadline:
			return nil, fmt.Errorf("%s is not serving after %v:\n%s", name, startTimeout, service.readLogTail())
		case <-time.After(scaleDuration(10 * time.Millisecond)):
		}
	}
	return service, nil
}

// terminateAndWait sends SIGTERM and waits for the process to exit. On timeout it sends SIGKILL.
func (s *serviceProcess) terminateAndWait() {
	_ = s.Signal(syscall.SIGTERM) // The process may have exited already.
	select {
	case <-s.exited:
	case <-time.After(getWaitTimeout()):
		s.killAndWait()
	}
}

func (s *serviceProcess) killAndWait() {
	_ = s.Kill() // The process may have exited already.
	<-s.exited
}

func (s *serviceProcess) readLog() string { return string(testutil.Must(os.ReadFile(s.logPath))) }

func (s *serviceProcess) readLogTail() string {
	const tailBytes = 4000
	log := s.readLog()
	return log[max(0, len(log)-tailBytes):]
}

// ownsResource reports whether a cgroup name or a container's owner label contains the worker's PID.
func (w *workerProcess) ownsResource(ownerName string) bool {
	return strings.Contains(ownerName, fmt.Sprintf("-%d-", w.Pid))
}

// listContainers returns the IDs of the Docker containers that the worker owns.
func (w *workerProcess) listContainers() (ids []string) {
	listing := testutil.Must(runDocker(
		"ps", "--all", "--filter=label=glovebox.owner", `--format={{.ID}} {{.Label "glovebox.owner"}}`))
	for line := range strings.Lines(listing) {
		if id, owner, _ := strings.Cut(line, " "); w.ownsResource(owner) {
			ids = append(ids, id)
		}
	}
	return ids
}
