package httpapi

import (
	"net/http"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/budget"
)

const (
	headerTimeout = 10 * time.Second
	// writeTimeout applies to each write, not to the whole response, because a call can run for longer.
	writeTimeout   = 5 * time.Minute
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 32 << 10
)

// NewServer returns a server for handler, with timeouts and a header size limit.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       budget.BodyTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handler.ServeHTTP(deadlineWriter{w}, r)
		}),
	}
}

// deadlineWriter sets a deadline for each write, so that a client that stops reading
// cannot keep a connection open indefinitely.
type deadlineWriter struct{ http.ResponseWriter }

// Write implements io.Writer.
func (w deadlineWriter) Write(data []byte) (int, error) {
	w.setWriteDeadline(time.Now().Add(writeTimeout))
	defer w.setWriteDeadline(time.Time{})
	return w.ResponseWriter.Write(data)
}

// Flush implements http.Flusher.
func (w deadlineWriter) Flush() {
	w.setWriteDeadline(time.Now().Add(writeTimeout))
	defer w.setWriteDeadline(time.Time{})
	_ = http.NewResponseController(w.ResponseWriter).Flush() // After a failed flush, the next Write returns an error.
}

// Unwrap returns the underlying writer, for http.ResponseController.
func (w deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w deadlineWriter) setWriteDeadline(deadline time.Time) {
	// SetWriteDeadline fails only if the connection is closed.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadline)
}
