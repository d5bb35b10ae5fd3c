//go:build linux

package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
)

var (
	engineNames       = flag.String("engines", "native,docker", "comma-separated engines to test")
	prebuiltDirectory = flag.String("bin", "", "directory that contains the programs; if empty, they are built")
	ociRuntime        = flag.String("runtime", "", "Docker runtime for the containment tests, such as runsc")
	workerLauncher    = flag.String("launcher", "", "command prefix that starts each worker, such as systemd-run")
	slowdownFactor    = flag.Int("slowdown", 1, "multiplier for timeouts, for an emulated machine")
)

// suite holds the resources that tests share. Each is created on first use and released by TestMain.
var suite struct {
	tempDirectory string
	cleanupMutex  sync.Mutex
	cleanups      []func()
	deployments   sync.Map
}

func TestMain(m *testing.M) {
	flag.Parse()
	suite.tempDirectory = testutil.Must(os.MkdirTemp("", "glovebox-e2e-"))
	defer os.RemoveAll(suite.tempDirectory)
	// Containers mount the programs from this directory, and run under other UIDs.
	testutil.MustSucceed(os.Chmod(suite.tempDirectory, 0o755))
	defer func() {
		for _, cleanup := range slices.Backward(suite.cleanups) {
			cleanup()
		}
	}()
	m.Run()
}

// addSuiteCleanup registers cleanup to run after the last test.
func addSuiteCleanup(cleanup func()) {
	suite.cleanupMutex.Lock()
	defer suite.cleanupMutex.Unlock()
	suite.cleanups = append(suite.cleanups, cleanup)
}

// requireImages skips the test if the image of a built-in profile is missing. In CI it fails the test instead.
func requireImages(t testing.TB, profileNames ...string) {
	t.Helper()
	for _, name := range profileNames {
		_, err := runDocker("image", "inspect", testutil.Must(profiles.Builtin().Get(name)).Image)
		testutil.RequirePrerequisite(t, "`glovebox images build "+name+"`", err)
	}
}

// getWaitTimeout returns the timeout for an event that normally happens much sooner.
func getWaitTimeout() time.Duration { return scaleDuration(90 * time.Second) }

// scaleDuration multiplies duration by the -slowdown flag.
func scaleDuration(duration time.Duration) time.Duration {
	return duration * time.Duration(*slowdownFactor)
}

// waitForSuccess polls checkState until it returns nil. On timeout it stops the test with the last error.
func waitForSuccess(t testing.TB, checkState func() error) {
	t.Helper()
	var err error
	succeeded := testutil.Poll(getWaitTimeout(), scaleDuration(50*time.Millisecond), func() bool {
		err = checkState()
		return err == nil
	})
	if !succeeded {
		t.Fatalf("timed out after %v: %v", getWaitTimeout(), err)
	}
}

var buildProgramsOnce = sync.OnceValues(func() (string, error) {
	if *prebuiltDirectory != "" {
		return filepath.Abs(*prebuiltDirectory)
	}
	outputDirectory := filepath.Join(suite.tempDirectory, "bin")
	return outputDirectory, testutil.BuildPrograms(outputDirectory)
})

// getBinaryDirectory returns the directory that contains glovebox and its tools.
// Set GLOVEBOX_TOOLS to it to open an engine in the test process.
func getBinaryDirectory(t testing.TB) string {
	t.Helper()
	directory, err := buildProgramsOnce()
	testutil.RequireNoError(t, err)
	return directory
}

// deployment is a worker process, a dedicated NATS server, and a client of that server.
type deployment struct {
	engineName string
	natsURL    string
	client     *queue.Client
	worker     *workerProcess
}

// runOnEachEngine runs test on each engine's shared deployment, which serves every
// built-in profile whose image exists. test must not stop the worker.
func runOnEachEngine(t *testing.T, test func(t *testing.T, d *deployment)) {
	t.Helper()
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		test(t, getSharedDeployment(t, engineName))
	})
}

// runWithEachEngineName runs test as one subtest per engine, without starting a worker.
func runWithEachEngineName(t *testing.T, test func(t *testing.T, engineName string)) {
	t.Helper()
	for engineName := range strings.SplitSeq(*engineNames, ",") {
		t.Run(engineName, func(t *testing.T) {
			requireImages(t, "python")
			test(t, engineName)
		})
	}
}

// getPrimaryEngineName returns the first entry of -engines, for tests that do not depend on the engine.
func getPrimaryEngineName() string {
	engineName, _, _ := strings.Cut(*engineNames, ",")
	return engineName
}

// getSharedDeployment returns the suite's deployment for engineName and workerArgs, and starts it on first use.
func getSharedDeployment(t *testing.T, engineName string, workerArgs ...string) *deployment {
	t.Helper()
	binaryDirectory := getBinaryDirectory(t)
	launchOnce := sync.OnceValues(func() (*deployment, error) {
		return launchDeployment(addSuiteCleanup, binaryDirectory, engineName, workerArgs)
	})
	stored, _ := suite.deployments.LoadOrStore(fmt.Sprint(engineName, workerArgs), launchOnce)
	d, err := stored.(func() (*deployment, error))()
	testutil.RequireNoError(t, err)
	return d
}

// startDeployment starts a deployment for one test, which may kill its worker.
func startDeployment(t testing.TB, engineName string, workerArgs ...string) *deployment {
	t.Helper()
	d, err := launchDeployment(t.Cleanup, getBinaryDirectory(t), engineName, workerArgs)
	testutil.RequireNoError(t, err)
	return d
}

func launchDeployment(
	addCleanup func(func()), binaryDirectory, engineName string, workerArgs []string,
) (*deployment, error) {
	natsURL, err := launchNATS(addCleanup)
	if err != nil {
		return nil, err
	}
	client, err := queue.Connect(context.Background(), queue.Config{URL: natsURL})
	if err != nil {
		return nil, err
	}
	addCleanup(func() { client.Close() })
	worker, err := launchWorker(addCleanup, binaryDirectory, natsURL, engineName, workerArgs)
	if err != nil {
		return nil, err
	}
	return &deployment{engineName: engineName, natsURL: natsURL, client: client, worker: worker}, nil
}

// runJob returns the result of j. It stops the test on a queue error or the status internal_error.
func (d *deployment) runJob(t testing.TB, j job.Job, options ...queue.Option) job.Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*getWaitTimeout())
	defer cancel()
	result, err := d.client.Run(ctx, j, options...)
	if err != nil || result.Status == job.InternalError {
		t.Fatalf("run job: %v\nend of the worker log:\n%s", cmp.Or[any](err, result.Message), d.worker.readLogTail())
	}
	return result
}

// runningJob is a job that has printed its first line of stdout and has not exited.
type runningJob struct {
	id          string
	firstOutput string
	result      chan job.Result
}

// startJob submits j and returns when it has printed one line to stdout.
func (d *deployment) startJob(t *testing.T, j job.Job) runningJob {
	t.Helper()
	j.ID = rand.Text()
	running := runningJob{id: j.ID, result: make(chan job.Result, 1)}
	firstOutput := make(chan string, 1)
	var stdout string
	captureFirstOutput := func(stream job.Stream, chunk []byte) {
		if stream != job.Stdout || strings.Contains(stdout, "\n") {
			return
		}
		stdout += string(chunk)
		if strings.Contains(stdout, "\n") {
			firstOutput <- stdout
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), 2*getWaitTimeout())
	var caller sync.WaitGroup
	t.Cleanup(caller.Wait)
	t.Cleanup(cancel)
	caller.Go(func() {
		result, err := d.client.Run(ctx, j, queue.WithOutput(captureFirstOutput))
		if err != nil {
			result = job.NewNotRunResult(j.ID, job.InternalError, err.Error())
		}
		running.result <- result
	})
	select {
	case running.firstOutput = <-firstOutput:
	case result := <-running.result:
		t.Fatalf("expected the job to keep running, got %s", formatJobResult(result))
	}
	return running
}

// cancelJob cancels running and requires its result to have the status canceled.
func (d *deployment) cancelJob(t *testing.T, running runningJob) {
	t.Helper()
	testutil.RequireNoError(t, d.client.Cancel(t.Context(), running.id))
	requireStatus(t, <-running.result, job.Canceled)
}

func newPythonJob(source string) job.Job {
	return job.Job{Profile: "python", Files: job.Files{"main.py": job.Bytes(source)}}
}

// removeGoIndent strips tabs and leading newlines from Python source that is
// embedded in Go. The Python's own indentation must use spaces.
func removeGoIndent(source string) string {
	return strings.TrimLeft(strings.ReplaceAll(source, "\t", ""), "\n")
}

func requireStatus(t testing.TB, result job.Result, expected job.Status) {
	t.Helper()
	if result.Status != expected {
		t.Fatalf("expected status %s, got %s", expected, formatJobResult(result))
	}
}

func formatJobResult(result job.Result) string {
	return fmt.Sprintf("status %s, exit code %d, message %q\nstdout: %.2000s\nstderr: %.2000s",
		result.Status, result.ExitCode, result.Message, result.Stdout, result.Stderr)
}
