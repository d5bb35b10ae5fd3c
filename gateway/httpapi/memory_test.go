package httpapi_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/httpapi"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// blockedTimeout is how long a test waits before it concludes that a request is blocked.
const blockedTimeout = 200 * time.Millisecond

// memoryFixture has the smallest memory limit, of which one user can hold 3.5 MiB of large requests,
// 512 KiB of small ones and 1.75 MiB of large responses.
type memoryFixture struct {
	gateway        *gateway.Gateway
	annKey, bobKey string
}

func newMemoryFixture(t *testing.T) memoryFixture {
	t.Parallel()
	env := gatewaytest.New(t)
	env.Config.Memory = 16 * job.MiB
	g := env.StartReplica()
	return memoryFixture{
		g, gatewaytest.CreateKey(t, g, "acme", "ann", "user"), gatewaytest.CreateKey(t, g, "other", "bob", "user"),
	}
}

func (f memoryFixture) serveRequest(w http.ResponseWriter, r *http.Request, key string) {
	r.Header.Set("Authorization", "Bearer "+key)
	httpapi.Handler(f.gateway).ServeHTTP(w, r)
}

// postText calls echo with a body of size bytes, and reports whether the body was read.
func (f memoryFixture) postText(ctx context.Context, key string, size int) (wasRead bool) {
	body := strings.NewReader(`{"text":""}` + strings.Repeat(" ", size-len(`{"text":""}`)))
	f.serveRequest(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, "POST", "/v1/tools/echo", body), key)
	return body.Len() == 0
}

func TestHandler_BodyWaitsForUsersMemory(t *testing.T) {
	for name, test := range map[string]struct{ size, fittingCount int }{"large": {1 << 20, 3}, "small": {128 << 10, 4}} {
		t.Run(name, func(t *testing.T) {
			f := newMemoryFixture(t)
			var stalledRequests sync.WaitGroup
			var bodyWriters []*io.PipeWriter
			for range test.fittingCount {
				body, bodyWriter := io.Pipe()
				request := httptest.NewRequest("POST", "/v1/tools/echo", body)
				request.ContentLength = int64(test.size)
				stalledRequests.Go(func() { f.serveRequest(httptest.NewRecorder(), request, f.annKey) })
				testutil.Must(bodyWriter.Write([]byte("{")))
				bodyWriters = append(bodyWriters, bodyWriter)
			}
			timeoutCtx, cancel := context.WithTimeout(t.Context(), blockedTimeout)
			defer cancel()
			testutil.AssertEqual(t, f.postText(timeoutCtx, f.annKey, test.size), false)
			testutil.AssertEqual(t, f.postText(t.Context(), f.bobKey, test.size), true)
			for _, bodyWriter := range bodyWriters {
				testutil.RequireNoError(t, bodyWriter.Close())
			}
			stalledRequests.Wait()
			for range 2 * test.fittingCount { // Each call releases its reservation.
				testutil.AssertEqual(t, f.postText(t.Context(), f.annKey, test.size), true)
			}
		})
	}
}

// blockingWriter simulates a slow client: Write signals writeStarted, and blocks until unblock is closed.
type blockingWriter struct {
	*httptest.ResponseRecorder
	writeStarted, unblock chan struct{}
}

func (w blockingWriter) Write(data []byte) (int, error) {
	select {
	case w.writeStarted <- struct{}{}:
		<-w.unblock
	case <-w.unblock:
	}
	return w.ResponseRecorder.Write(data)
}

func TestHandler_DownloadWaitsForUsersMemory(t *testing.T) {
	f := newMemoryFixture(t)
	content := make([]byte, 512<<10)
	request := gateway.Request{
		Tool: "echo", RequestID: "r1", Arguments: []byte(`{"text":""}`), Uploads: job.Files{"a": content},
	}
	testutil.RequireEqual(t, f.gateway.Call(t.Context(), f.annKey, request).Status, job.OK)
	downloadFile := func(ctx context.Context, w http.ResponseWriter) {
		f.serveRequest(w, httptest.NewRequestWithContext(ctx, "GET", "/v1/calls/r1/files/a", nil), f.annKey)
	}
	isDownloaded := func(ctx context.Context) bool {
		recorder := httptest.NewRecorder()
		downloadFile(ctx, recorder)
		return recorder.Body.Len() == len(content)
	}
	slowClient := blockingWriter{httptest.NewRecorder(), make(chan struct{}), make(chan struct{})}
	var slowDownload sync.WaitGroup
	slowDownload.Go(func() { downloadFile(t.Context(), slowClient) })
	testutil.Receive(t, slowClient.writeStarted)
	timeoutCtx, cancel := context.WithTimeout(t.Context(), blockedTimeout)
	defer cancel()
	testutil.AssertEqual(t, isDownloaded(timeoutCtx), false)
	close(slowClient.unblock)
	slowDownload.Wait()
	testutil.AssertEqual(t, isDownloaded(t.Context()), true)
}
