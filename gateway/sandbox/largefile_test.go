package sandbox_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"
	"weak"

	"github.com/glovebox/glovebox/gateway/httpapi"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

// uploadRequest is the HTTP request of a run_code call with one binary file.
type uploadRequest struct {
	contentType       string
	body, fileContent []byte
}

func generateRandomBytes(size job.Size) []byte {
	content := make([]byte, size)
	rand.Read(content)
	return content
}

func newJSONUpload(content []byte) uploadRequest {
	const format = `{"language": "bash", "code": "", "files": {"data": {"base64": "%s"}}}`
	body := fmt.Appendf(nil, format, base64.StdEncoding.EncodeToString(content))
	return uploadRequest{"application/json", body, content}
}

func newFormUpload(content []byte) uploadRequest {
	contentType, body := encodeForm(job.Files{"data": content})
	return uploadRequest{contentType, body, content}
}

func encodeForm(files job.Files) (contentType string, encoded []byte) {
	var body bytes.Buffer
	writer := multipart.NewWriter(&body)
	testutil.MustSucceed(writer.WriteField("language", "bash"))
	testutil.MustSucceed(writer.WriteField("code", ""))
	for name, content := range files {
		testutil.Must(testutil.Must(writer.CreateFormFile("file", name)).Write(content))
	}
	testutil.MustSucceed(writer.Close())
	return writer.FormDataContentType(), body.Bytes()
}

func (f fixture) newUploadRequest(upload uploadRequest) *http.Request {
	request := httptest.NewRequest(http.MethodPost, "/v1/tools/run_code", bytes.NewReader(upload.body))
	request.Header.Set("Authorization", "Bearer "+f.key)
	request.Header.Set("Content-Type", upload.contentType)
	return request
}

func (f fixture) serveRequest(request *http.Request) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	httpapi.Handler(f.gateway).ServeHTTP(recorder, request)
	return recorder
}

// postUpload sends upload, and stops the test unless the job contains its file.
func (f fixture) postUpload(upload uploadRequest) {
	recorder := f.serveRequest(f.newUploadRequest(upload))
	actual := f.runner.lastJob.Files["data"]
	if recorder.Code != http.StatusOK || !bytes.Equal(actual, upload.fileContent) {
		f.t.Fatalf("expected status 200 and the %d uploaded bytes, got status %d and %d bytes: %.500s",
			len(upload.fileContent), recorder.Code, len(actual), recorder.Body)
	}
}

// The test measures allocated bytes as a deterministic proxy for copy time. The limits
// allow for the race detector, under which a growing slice is allocated twice.
func TestRunCode_LargeFileCopyCountIsBounded(t *testing.T) {
	f := newFixture(t, sandbox.Options{})
	for maxCopies, upload := range map[int]uploadRequest{
		1: newFormUpload(generateRandomBytes(16 * job.MiB)), 12: newJSONUpload(generateRandomBytes(4 * job.MiB)),
	} {
		testutil.AssertCopyCount(t, len(upload.fileContent), maxCopies, func() { f.postUpload(upload) })
	}
}

func TestRunCode_FormKeepsLargeFilesApart(t *testing.T) {
	f := newFixture(t, sandbox.Options{})
	files := job.Files{
		"a": generateRandomBytes(3 * job.MiB), "b": generateRandomBytes(7), "c": generateRandomBytes(2 * job.MiB),
		"data": generateRandomBytes(2*job.MiB + 1),
	}
	contentType, body := encodeForm(files)
	for _, contentLength := range []int64{int64(len(body)), -1} {
		request := f.newUploadRequest(uploadRequest{contentType: contentType, body: body})
		request.ContentLength = contentLength
		testutil.RequireEqual(t, f.serveRequest(request).Code, http.StatusOK)
		for name, expected := range files {
			if actual := f.runner.lastJob.Files[name]; !bytes.Equal(actual, expected) {
				t.Errorf("file %s: expected the %d uploaded bytes, got %d other bytes", name, len(expected), len(actual))
			}
		}
	}
}

func TestRunCode_InterruptedUploadRunsNoJob(t *testing.T) {
	f := newFixture(t, sandbox.Options{})
	upload := newFormUpload(generateRandomBytes(4 * job.MiB))
	request := f.newUploadRequest(upload)
	request.Body = io.NopCloser(io.MultiReader(
		bytes.NewReader(upload.body[:3*job.MiB]), iotest.ErrReader(io.ErrUnexpectedEOF)))
	response := f.serveRequest(request)
	testutil.AssertEqual(t, response.Code, http.StatusBadRequest)
	testutil.AssertContains(t, response.Body.String(), "unexpected EOF")
	testutil.AssertEqual(t, f.runner.lastJob.Profile, "")
}

// observingRunner sends a weak pointer to each job's file "data", and runs the job on a queue.
type observingRunner struct {
	client   *queue.Client
	contents chan weak.Pointer[byte]
}

func (r observingRunner) Run(ctx context.Context, j job.Job, options ...queue.Option) (job.Result, error) {
	r.contents <- weak.Make(&j.Files["data"][0])
	return r.client.Run(ctx, j, options...)
}

func TestRunCode_UploadIsNotRetainedWhileJobWaits(t *testing.T) {
	runner := observingRunner{workertest.StartQueue(t), make(chan weak.Pointer[byte], 1)}
	f := newFixture(t, sandbox.Options{Runner: runner, Languages: map[string]string{"bash": "python"}})
	request := f.newUploadRequest(newFormUpload(generateRandomBytes(3 * job.MiB)))
	statusCodes := make(chan int, 1)
	go func() { statusCodes <- f.serveRequest(request).Code }()
	testutil.WaitUntilCollected(t, "the uploaded file", testutil.Receive(t, runner.contents))
	workertest.StartEchoWorker(t, runner.client)
	testutil.AssertEqual(t, testutil.Receive(t, statusCodes), http.StatusOK)
}

func BenchmarkLargeFile(b *testing.B) {
	for _, size := range []job.Size{job.MiB, 10 * job.MiB, 100 * job.MiB} {
		for name, newUpload := range map[string]func([]byte) uploadRequest{"json": newJSONUpload, "form": newFormUpload} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				f := newFixture(b, sandbox.Options{})
				upload := newUpload(generateRandomBytes(size))
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					f.postUpload(upload)
				}
			})
		}
	}
}
