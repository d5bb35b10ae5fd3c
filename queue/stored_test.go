package queue_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

// startResultWorker returns a client, and a function that makes a worker store result for job id.
func startResultWorker(t *testing.T) (client *queue.Client, storeResult func(id string, result job.Result)) {
	t.Helper()
	client = workertest.StartQueue(t)
	results := make(chan job.Result, 1)
	workertest.StartFuncWorker(t, client, func(context.Context, job.Job, job.OutputFunc) (job.Result, error) {
		return <-results, nil
	})
	return client, func(id string, result job.Result) {
		results <- result
		workertest.RunJob(t, client, workertest.NewJob(id, ""), result.Status)
		workertest.WaitForEmptyQueue(t, client)
	}
}

func readStoredFile(t *testing.T, client *queue.Client, id, name string) []byte {
	t.Helper()
	stored := testutil.Must(client.OpenResult(t.Context(), id))
	return testutil.Must(io.ReadAll(testutil.Must(stored.OpenFile(t.Context(), name))))
}

func TestOpenResult_MatchesResultInEveryEncoding(t *testing.T) {
	client, storeResult := startResultWorker(t)
	for _, size := range []job.Size{10, 9 * job.KiB, 2 * job.MiB} {
		id := size.String()
		files := job.Files{"z": job.Bytes("last"), "empty": {}, "dir/data.bin": generateRandomBytes(size)}
		storeResult(id, job.Result{
			Status: job.Failed, Files: files, Stdout: job.Bytes("abc€"), BuildOutput: job.Bytes("warning"),
			Cases: []job.CaseResult{{Status: job.OK, Stdout: job.Bytes("1"), Stderr: job.Bytes("1234567")}},
		})
		stored := testutil.Must(client.OpenResult(t.Context(), id))
		testutil.AssertEqual(t, stored.Status(), job.Failed)
		testutil.AssertEqual(t, stored.Size() > int64(size) && stored.Size() < int64(size)+2000, true)
		testutil.AssertEqual(t, stored.CountReadBytes(100)-stored.CountReadBytes(5), 3)
		testutil.AssertEqual(t, stored.ListFiles(), []queue.FileInfo{
			{Name: "dir/data.bin", Size: int64(size)}, {Name: "empty"}, {Name: "z", Size: 4},
		})
		for _, name := range slices.Sorted(maps.Keys(files)) {
			assertSameBytes(t, readStoredFile(t, client, id, name), files[name])
		}
		_, err := stored.OpenFile(t.Context(), "dir")
		testutil.RequireErrorIs(t, err, fs.ErrNotExist)

		expected := testutil.Must(client.Result(t.Context(), id))
		expected.Files = nil
		for _, expectedTruncated := range []bool{false, true} {
			maxStreamBytes := int64(7)
			if expectedTruncated {
				maxStreamBytes = 5
				expected.Stdout, expected.BuildOutput = job.Bytes("abc"), job.Bytes("warni")
				expected.Cases[0].Stderr = job.Bytes("12345")
			}
			actual, truncated, err := stored.Read(t.Context(), maxStreamBytes)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, actual, expected)
			testutil.AssertEqual(t, truncated, expectedTruncated)
		}
	}
}

func TestOpenResult_ReportsJobWithoutWorkerResult(t *testing.T) {
	client := workertest.StartQueue(t)
	_, err := client.OpenResult(t.Context(), "a")
	testutil.RequireErrorIs(t, err, queue.ErrNotFound)
	workertest.SubmitJob(t, client, workertest.NewJob("a", ""))
	_, err = client.OpenResult(t.Context(), "a")
	testutil.RequireErrorIs(t, err, queue.ErrPending)
	testutil.RequireNoError(t, client.Cancel(t.Context(), "a"))
	testutil.AssertEqual(t, testutil.Must(client.OpenResult(t.Context(), "a")).Status(), job.Canceled)
}

func TestOpenResult_ReadsOnlyHeadAndRequestedParts(t *testing.T) {
	client, storeResult := startResultWorker(t)
	storeResult("a", job.Result{
		Status: job.OK, Stdout: generateRandomBytes(5 * job.MiB),
		Files: job.Files{"large": generateRandomBytes(5 * job.MiB), "small": job.Bytes("content")},
	})
	initialBytes := client.Conn().Stats().InBytes
	assertSameBytes(t, readStoredFile(t, client, "a", "small"), []byte("content"))
	_, _, err := testutil.Must(client.OpenResult(t.Context(), "a")).Read(t.Context(), 1000)
	testutil.RequireNoError(t, err)
	if actual := job.Size(client.Conn().Stats().InBytes - initialBytes); actual > 2*job.MiB {
		t.Errorf("expected to receive two chunks, got %v", actual)
	}
}

func TestOpenResult_RepeatedCostIsIndependentOfFileCount(t *testing.T) {
	client, storeResult := startResultWorker(t)
	// The result with 5,000 files is inline for the first size, and an object for the second.
	for _, fileBytes := range []int{10, 200} {
		id := fmt.Sprint(fileBytes)
		files := job.Files{}
		for i := range 5000 {
			files[fmt.Sprint(i)] = bytes.Repeat([]byte{byte(i)}, fileBytes)
		}
		storeResult(id, job.Result{Status: job.OK, Files: files})
		readStoredFile(t, client, id, "999")
		initialBytes := client.Conn().Stats().InBytes
		testutil.AssertCopyCount(t, 100<<10, 1, func() {
			assertSameBytes(t, readStoredFile(t, client, id, "998"), files["998"])
		})
		if actual := client.Conn().Stats().InBytes - initialBytes; actual > 4<<10 {
			t.Errorf("files of %d bytes: expected to receive at most 4 KiB, got %d bytes", fileBytes, actual)
		}
	}
}

func TestOpenResult_NeverReturnsResultOfEarlierJob(t *testing.T) {
	client := workertest.StartQueue(t)
	js := workertest.NewJetStream(client)
	stream := testutil.Must(js.Stream(t.Context(), "GLOVEBOX_RESULTS"))
	storeAndCheck := func(content string) {
		t.Helper()
		body := `{"id": "a", "status": "ok", "files": {"f": "` + content + `"}}`
		workertest.PublishRaw(t, client, "glovebox.results.a", body, nil)
		testutil.AssertEqual(t, string(readStoredFile(t, client, "a", "f")), content)
	}
	storeAndCheck("first")

	testutil.RequireNoError(t, js.DeleteStream(t.Context(), "GLOVEBOX_RESULTS"))
	stream = testutil.Must(js.CreateStream(t.Context(), stream.CachedInfo().Config))
	storeAndCheck("same sequence")

	testutil.RequireNoError(t, stream.Purge(t.Context()))
	storeAndCheck("later sequence")

	testutil.RequireNoError(t, stream.Purge(t.Context()))
	_, err := client.OpenResult(t.Context(), "a")
	testutil.RequireErrorIs(t, err, queue.ErrNotFound)
}

func TestOpenResult_ValidatesObjectOfAnotherClient(t *testing.T) {
	client := workertest.StartPersistentQueue(t, t.TempDir())
	store := testutil.Must(workertest.NewJetStream(client).ObjectStore(t.Context(), "GLOVEBOX_OUTPUTS"))
	const head = `{"status": "ok", "files": {"f": ""}}` + "\n"
	for id, test := range map[string]struct{ encoding, body, expectedError string }{
		"json":     {"json", `{"status": "ok", "files": {"f": "abc"}}`, ""},
		"packed":   {"packed", "[3,1,0]\n" + head + "abcd", ""},
		"short":    {"packed", "[3,2,0]\n" + head + "abcd", "do not match"},
		"long":     {"packed", "[3,0,0]\n" + head + "abcd", "do not match"},
		"negative": {"packed", "[5,-1,0]\n" + head + "abcd", "do not match"},
		"count":    {"packed", "[3,1]\n" + head + "abcd", "do not match"},
		"path":     {"packed", "[0,0,0]\n" + `{"status": "ok", "files": {"../f": ""}}`, "could escape"},
		"encoding": {"zip", "abc", "is not json or packed"},
	} {
		testutil.Must(store.PutString(t.Context(), id, test.body))
		workertest.PublishRaw(t, client, "glovebox.results."+id, "",
			nats.Header{"Glovebox-Object": {id}, "Glovebox-Encoding": {test.encoding}})
		if test.expectedError == "" {
			testutil.AssertEqual(t, string(readStoredFile(t, client, id, "f")), "abc")
			continue
		}
		_, err := client.OpenResult(t.Context(), id)
		testutil.AssertErrorContains(t, err, test.expectedError)
	}
}

func TestOpenFile_ExpiredObjectIsNotFound(t *testing.T) {
	client, storeResult := startResultWorker(t)
	storeResult("a", job.Result{Status: job.OK, Files: job.Files{"f": generateRandomBytes(2 * job.MiB)}})
	reader := testutil.Must(testutil.Must(client.OpenResult(t.Context(), "a")).OpenFile(t.Context(), "f"))
	stream := testutil.Must(workertest.NewJetStream(client).Stream(t.Context(), "OBJ_GLOVEBOX_OUTPUTS"))
	testutil.RequireNoError(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject("$O.GLOVEBOX_OUTPUTS.C.>")))
	_, err := io.ReadAll(reader)
	testutil.RequireErrorIs(t, err, queue.ErrNotFound)
}

func TestOpenResult_ReusesResultOfHandle(t *testing.T) {
	client := workertest.StartQueue(t)
	workertest.StartEchoWorker(t, client)
	handle := testutil.Must(client.Start(t.Context(), workertest.NewJob("a", "")))
	defer handle.Close()
	expected := testutil.Must(handle.Wait(t.Context())).ListFiles()
	actual := testutil.Must(client.OpenResult(t.Context(), "a")).ListFiles()
	testutil.AssertEqual(t, &actual[0] == &expected[0], true)
}
