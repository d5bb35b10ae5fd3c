package queue_test

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/worker/workertest"
)

// equalBytes compares byte fields with bytes.Equal, which is fast and treats nil as empty.
var equalBytes = cmp.Comparer(func(a, b job.Bytes) bool { return bytes.Equal(a, b) })

func generateRandomBytes(size job.Size) job.Bytes {
	data := make(job.Bytes, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // Read never fails.
	return data
}

func assertSameBytes(t *testing.T, actual, expected []byte) {
	t.Helper()
	if !bytes.Equal(actual, expected) {
		t.Errorf("expected %d bytes (%.40q), got %d bytes (%.40q)", len(expected), expected, len(actual), actual)
	}
}

func TestRun_PreservesAllFieldsAtEverySize(t *testing.T) {
	client := workertest.StartQueue(t)
	receivedJobs := make(chan job.Job, 1)
	results := make(chan job.Result, 1)
	workertest.StartFuncWorker(t, client, func(_ context.Context, j job.Job, _ job.OutputFunc) (job.Result, error) {
		receivedJobs <- j
		return <-results, nil
	})
	for _, size := range []job.Size{0, 100, 9 * job.KiB, 511 * job.KiB, 512 * job.KiB, job.MiB, 9 * job.MiB} {
		t.Run(size.String(), func(t *testing.T) {
			files := job.Files{"main.py": job.Bytes("a\n<b>"), "empty": nil, "dir/data.bin": generateRandomBytes(size)}
			expectedJob := job.Job{
				ID: size.String(), Profile: "python", Entry: "main.py", Files: files, Stdin: job.Bytes("\xff\x00"),
				Args: []string{"a\nb", ""}, Limits: job.Limits{Memory: 64 * job.MiB, CPUs: 0.3},
				Cases: []job.Case{
					{Name: "none"},
					{Stdin: generateRandomBytes(7), Expected: &job.Bytes{}},
					{Expected: new(generateRandomBytes(9))},
				},
			}
			expectedResult := job.Result{
				Status: job.Failed, ExitCode: 3, Message: "m\n", Files: files,
				Stdout: generateRandomBytes(3), Stderr: generateRandomBytes(4),
				Cases: []job.CaseResult{
					{Status: job.WrongAnswer, Stdout: generateRandomBytes(5), Stderr: generateRandomBytes(6)},
				},
			}
			results <- expectedResult
			actualResult := workertest.RunJob(t, client, expectedJob, job.Failed)
			testutil.AssertEqual(t, actualResult, expectedResult, equalBytes, cmpopts.IgnoreFields(job.Result{}, "ID"))
			testutil.AssertEqual(t, <-receivedJobs, expectedJob, equalBytes)
		})
	}
}

func TestRun_Transfers100MiBInBothDirections(t *testing.T) {
	client := workertest.StartPersistentQueue(t, t.TempDir())
	workertest.StartEchoWorker(t, client)
	j := workertest.NewJob("", "")
	j.Stdin = bytes.Repeat(generateRandomBytes(job.MiB+1), 100)
	assertSameBytes(t, workertest.RunJob(t, client, j, job.OK).Stdout, j.Stdin)
	workertest.WaitForEmptyQueue(t, client)
	testutil.AssertEqual(t, workertest.CountChunks(t, client, "GLOVEBOX_INPUTS"), 0)
}

func TestSubmit_QueuedInputsAreNotHeldInMemory(t *testing.T) {
	client := workertest.StartQueue(t)
	measureHeap := func() job.Size {
		runtime.GC()
		runtime.GC() // The first cycle only moves the server's sync.Pool buffers to the victim cache.
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return job.Size(stats.HeapAlloc)
	}
	const (
		jobCount      = 16
		inputSize     = 8 * job.MiB
		maxHeapGrowth = jobCount * inputSize / 3
	)
	j := workertest.NewJob("", "")
	j.Stdin = generateRandomBytes(inputSize)
	initialHeap := measureHeap()
	for range jobCount {
		workertest.SubmitJob(t, client, j)
	}
	if growth := measureHeap() - initialHeap; growth > maxHeapGrowth {
		t.Errorf("expected a heap growth of at most %d MiB, got %d MiB", maxHeapGrowth/job.MiB, growth/job.MiB)
	}
}

// The fixture holds records as format version 1 stored them. Never modify it: add a file for each new version.
func TestRun_ReadsVersion1Records(t *testing.T) {
	var records []struct {
		Subject, Body string
		Header        nats.Header
	}
	fixture := testutil.Must(os.ReadFile("testdata/version1.json"))
	testutil.RequireNoError(t, json.Unmarshal(fixture, &records, json.MatchCaseInsensitiveNames(true)))
	client := workertest.StartQueue(t)
	for _, record := range records {
		workertest.PublishRaw(t, client, record.Subject, record.Body, record.Header)
	}
	workertest.SubmitJob(t, client, workertest.NewJob("queued-json", "hi"))
	runCount := workertest.StartEchoWorker(t, client)
	// Run compares digests, so this also pins the digest algorithm.
	for _, id := range []string{"queued-json", "queued-packed", "ended-json", "ended-packed"} {
		workertest.WaitForResult(t, client, id, job.OK)
		result := workertest.RunJob(t, client, workertest.NewJob(id, "hi"), job.OK)
		testutil.AssertEqual(t, fmt.Sprintf("%s %s %s", result.ID, result.Stdout, result.Files["main.py"]), id+" hi pass")
	}
	canceled := workertest.RunJob(t, client, workertest.NewJob("canceled", "hi"), job.Canceled)
	testutil.AssertContains(t, canceled.Message, "by the caller")
	testutil.AssertEqual(t, runCount.Load(), 2) // Only the two queued jobs run.
}

func TestResult_RejectsInvalidStoredResult(t *testing.T) {
	client := workertest.StartQueue(t)
	workertest.PublishRaw(t, client, "glovebox.results.traversal",
		`{"id":"traversal","status":"ok","files":{"../x":""}}`, nil)
	workertest.PublishRaw(t, client, "glovebox.results.version2", `{}`, nats.Header{"Glovebox-Version": {"2"}})
	for id, expected := range map[string]string{"traversal": "..", "version2": "reads version 1"} {
		_, err := client.Result(t.Context(), id)
		testutil.AssertErrorContains(t, err, expected)
	}
}

func TestRun_RetriesUploadWhileBucketIsUnavailable(t *testing.T) {
	client := workertest.StartPersistentQueue(t, t.TempDir())
	workertest.StartEchoWorker(t, client)
	js := workertest.NewJetStream(client)
	originalConfig := workertest.GetStreamInfo(t, client, "OBJ_GLOVEBOX_INPUTS").Config
	// Without its subjects the bucket has no responders, as during a leader election.
	unavailableConfig := originalConfig
	unavailableConfig.Subjects = []string{"unused"}
	testutil.Must(js.UpdateStream(t.Context(), unavailableConfig))
	restoreErr := make(chan error, 1)
	time.AfterFunc(100*time.Millisecond, func() {
		_, err := js.UpdateStream(t.Context(), originalConfig)
		restoreErr <- err
	})

	j := workertest.NewJob("", "")
	j.Stdin = generateRandomBytes(2 * job.MiB)
	assertSameBytes(t, workertest.RunJob(t, client, j, job.OK).Stdout, j.Stdin)
	testutil.RequireNoError(t, <-restoreErr)
}
