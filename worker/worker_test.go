package worker_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
	"github.com/glovebox/glovebox/worker/internal/consumer"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type permanentError struct{ error }

func (permanentError) Permanent() bool { return true }

// fakeEngineRunner calls workertest.EchoJob, and fails while engineDown is true.
type fakeEngineRunner struct {
	engineDown atomic.Bool
	runCount   atomic.Int64
}

func (r *fakeEngineRunner) CheckHealth(context.Context) error {
	if r.engineDown.Load() {
		return errors.New("daemon is not running")
	}
	return nil
}

func (r *fakeEngineRunner) Run(ctx context.Context, validated job.Validated, _ job.OutputFunc) (job.Result, error) {
	r.runCount.Add(1)
	if err := r.CheckHealth(ctx); err != nil {
		return job.Result{}, err
	}
	return workertest.EchoJob(ctx, validated.Job(), nil)
}

func (*fakeEngineRunner) PoolStats() (hits, misses uint64) { return 7, 3 }

func sendGetRequest(handler http.Handler, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

// generateFiles returns files of 1 MiB that share one buffer, so that a large totalSize uses little memory.
func generateFiles(totalSize job.Size) job.Files {
	files := job.Files{}
	content := make(job.Bytes, job.MiB)
	for i := range totalSize / job.MiB {
		files[strconv.Itoa(int(i))] = content
	}
	return files
}

func TestRun_RetriesErrorsButNotFailedJobs(t *testing.T) {
	runnerErr := errors.New("runner failure")
	for name, test := range map[string]struct {
		// The runner returns err for the first errorCount runs, and then result.
		errorCount int64
		err        error
		result     job.Result

		expectedRunCount int64
		expectedStatus   job.Status
		expectedMessage  string
	}{
		"failed job": {
			result:           job.NewNotRunResult("", job.Failed, "Exit 1."),
			expectedRunCount: 1, expectedStatus: job.Failed, expectedMessage: "Exit 1.",
		},
		"transient error": {
			errorCount: 2, err: runnerErr, result: job.NewNotRunResult("", job.OK, ""),
			expectedRunCount: 3, expectedStatus: job.OK,
		},
		"recurring error": {
			errorCount: 99, err: runnerErr,
			expectedRunCount: consumer.MaxAttempts, expectedStatus: job.InternalError, expectedMessage: "runner failure",
		},
		"permanent error": {
			errorCount: 99, err: fmt.Errorf("run: %w", permanentError{runnerErr}),
			expectedRunCount: 1, expectedStatus: job.InternalError, expectedMessage: "runner failure",
		},
		"output above the maximum": {
			result:           job.Result{Status: job.OK, Files: generateFiles(job.MaxResultBytes), Stdout: job.Bytes("x")},
			expectedRunCount: 1, expectedStatus: job.OutputLimit, expectedMessage: "the output size is",
		},
		"encoding above the maximum": {
			// JSON encodes each NUL in 6 bytes.
			result: job.Result{
				Status: job.OK, Files: generateFiles(job.MaxResultBytes - 13*job.MiB), BuildOutput: make(job.Bytes, 13*job.MiB),
			},
			expectedRunCount: 1, expectedStatus: job.OutputLimit, expectedMessage: "the encoded size is",
		},
		"invalid result": {
			result:           job.NewNotRunResult("", "undefined", ""),
			expectedRunCount: consumer.MaxAttempts, expectedStatus: job.InternalError, expectedMessage: "unknown status",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := workertest.StartQueue(t)
			var runCount atomic.Int64
			workertest.StartFuncWorker(t, client, func(context.Context, job.Job, job.OutputFunc) (job.Result, error) {
				if runCount.Add(1) <= test.errorCount {
					return job.Result{}, test.err
				}
				return test.result, nil
			})
			id := workertest.SubmitJob(t, client, workertest.NewJob("", ""))
			result := workertest.WaitForResult(t, client, id, test.expectedStatus)
			testutil.AssertEqual(t, runCount.Load(), test.expectedRunCount)
			testutil.AssertContains(t, result.Message, test.expectedMessage)
			workertest.WaitForEmptyQueue(t, client)
		})
	}
}

func TestRun_ResultAboveStorageLimitIsNotRetried(t *testing.T) {
	address := workertest.StartConfiguredServer(t,
		"accounts { A { jetstream { max_file: 4MB }, users: [{user: a, password: a}] } }")
	client := workertest.DialClient(t, queue.Config{URL: "nats://a:a@" + address})
	var runCount atomic.Int64
	workertest.StartFuncWorker(t, client, func(context.Context, job.Job, job.OutputFunc) (job.Result, error) {
		runCount.Add(1)
		return job.Result{Status: job.OK, Files: generateFiles(8 * job.MiB)}, nil
	})
	id := workertest.SubmitJob(t, client, workertest.NewJob("", ""))
	result := workertest.WaitForResult(t, client, id, job.InternalError)
	testutil.AssertContains(t, result.Message, queue.ErrFull.Error())
	testutil.AssertEqual(t, runCount.Load(), 1)
}

func TestRun_CheckerRequiresServedProfile(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := &fakeEngineRunner{}
	servedProfiles := []*profiles.Profile{{Name: "python"}, {Name: "cpp", Aliases: []string{"c++"}}}
	workertest.StartWorker(t, worker.Config{Conn: client.Conn(), Runner: runner, Profiles: servedProfiles})
	for profile, expectedMessage := range map[string]string{
		"C++":   "",
		"bash":  `checker.profile: the job's worker does not serve "bash"; it serves python, cpp`,
		"pyton": `checker.profile: unknown profile "pyton"; did you mean "python"?`,
	} {
		j := workertest.NewJob("", "")
		j.Cases = []job.Case{{}}
		j.Checker = &job.Checker{Profile: profile, Files: j.Files}
		testutil.AssertEqual(t, testutil.Must(client.Run(t.Context(), j)).Message, expectedMessage)
		testutil.AssertEqual(t, j.Checker.Profile, profile) // Run must not modify the caller's job.
	}
	testutil.AssertEqual(t, runner.runCount.Load(), 1)
}

func TestRun_PausesWhileEngineIsDown(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := &fakeEngineRunner{}
	handler := workertest.StartWorker(t, worker.Config{Conn: client.Conn(), Runner: runner, Slots: 1}).Handler()
	runner.engineDown.Store(true)
	ids := []string{
		workertest.SubmitJob(t, client, workertest.NewJob("", "")),
		workertest.SubmitJob(t, client, workertest.NewJob("", "")),
	}
	testutil.WaitUntil(t, "/readyz reports the engine error", func() bool {
		response := sendGetRequest(handler, "/readyz")
		return response.Code == http.StatusServiceUnavailable &&
			strings.Contains(response.Body.String(), "daemon is not running")
	})
	testutil.AssertEqual(t, sendGetRequest(handler, "/healthz").Code, http.StatusOK)
	status := testutil.Must(client.Status(t.Context()))
	testutil.AssertEqual(t, status.Jobs, 2)
	testutil.AssertEqual(t, status.Profiles[0].Workers, 0)
	testutil.AssertEqual(t, runner.runCount.Load(), 1)

	runner.engineDown.Store(false)
	for _, id := range ids {
		workertest.WaitForResult(t, client, id, job.OK)
	}
	testutil.AssertEqual(t, sendGetRequest(handler, "/readyz").Code, http.StatusOK)
}

func TestRun_DrainFinishesRunningJobsAndPullsNoMore(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := workertest.NewBlockingRunner()
	w := workertest.StartWorker(t, worker.Config{Conn: client.Conn(), Runner: runner, Drain: time.Hour})
	workertest.SubmitJob(t, client, workertest.NewJob("running", ""))
	testutil.Receive(t, runner.Started)
	stopErr := make(chan error)
	go func() { stopErr <- w.Stop() }()
	testutil.WaitUntil(t, "the worker is not ready", func() bool { return w.Ready() != nil })
	workertest.SubmitJob(t, client, workertest.NewJob("during drain", ""))
	close(runner.Release)
	testutil.RequireNoError(t, testutil.Receive(t, stopErr))
	workertest.WaitForResult(t, client, "running", job.OK)
	_, err := client.Result(t.Context(), "during drain")
	testutil.RequireErrorIs(t, err, queue.ErrPending)
}

func TestRun_DrainTimeoutRequeuesRunningJob(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := workertest.NewBlockingRunner()
	w := workertest.StartWorker(t, worker.Config{Conn: client.Conn(), Runner: runner, Drain: time.Millisecond})
	workertest.SubmitJob(t, client, workertest.NewJob("slow", ""))
	testutil.Receive(t, runner.Started)
	testutil.RequireNoError(t, w.Stop())
	workertest.StartEchoWorker(t, client)
	workertest.WaitForResult(t, client, "slow", job.OK)
}

func TestRun_LogsAndMetricsOmitJobContent(t *testing.T) {
	const secret = "s3cret"
	client := workertest.StartQueue(t)
	var logOutput bytes.Buffer
	w := workertest.StartWorker(t, worker.Config{
		Conn: client.Conn(), Runner: &fakeEngineRunner{}, Logger: slog.New(slog.NewJSONHandler(&logOutput, nil)),
	})
	handler := w.Handler()
	workertest.SubmitJob(t, client, workertest.NewJob("valid", secret))
	workertest.WaitForResult(t, client, "valid", job.OK)
	testutil.RequireNoError(t, client.Conn().Publish("glovebox.jobs.python.invalid", []byte(`{"`+secret+`":1}`)))
	testutil.WaitUntil(t, "the invalid job has a result", func() bool {
		_, err := client.Result(t.Context(), "invalid")
		return err == nil
	})
	testutil.RequireNoError(t, w.Stop())

	metrics := sendGetRequest(handler, "/metrics").Body.String()
	testutil.AssertContains(t, metrics,
		`glovebox_jobs_total{profile="python",status="ok"} 1`,
		`glovebox_jobs_total{profile="python",status="invalid_args"} 1`,
		`glovebox_queue_wait_seconds_count{profile="python"} 2`,
		`glovebox_run_seconds_count{profile="python"} 2`,
		"glovebox_pool_hits_total 7", "glovebox_pool_misses_total 3", "glovebox_slots 2", "glovebox_ready 0")
	testutil.AssertContains(t, logOutput.String(), `"job":"valid","profile":"python","attempt":1,"status":"ok"`)
	if text := metrics + logOutput.String(); strings.Contains(text, secret) {
		t.Errorf("expected no %q in metrics and logs, got:\n%s", secret, text)
	}
}
