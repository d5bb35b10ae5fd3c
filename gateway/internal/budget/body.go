package budget

import (
	"bufio"
	"io"
	"net/http"
	"time"
)

const (
	// BodyTimeout is the time that a client has to send a request body. The wait for memory does not count.
	BodyTimeout = 5 * time.Minute
	// peekBytes is how much of a body with no Content-Length is read to find out whether it is small.
	peekBytes = 32 << 10
)

// ReserveBody calls reserve with an upper bound of the size of r's body, which is at most maxBytes.
// It may replace r.Body.
func ReserveBody(w http.ResponseWriter, r *http.Request, maxBytes int64, reserve func(size int64) error) error {
	size := r.ContentLength
	if size < 0 {
		buffered := bufio.NewReaderSize(r.Body, peekBytes)
		r.Body = io.NopCloser(buffered)
		size = maxBytes
		if prefix, err := buffered.Peek(peekBytes); err != nil {
			return reserve(int64(len(prefix))) // The body has ended, and the next read reports how.
		}
	}
	startTime := time.Now()
	if err := reserve(min(size, maxBytes)); err != nil {
		return err
	}
	if size > 0 && time.Since(startTime) > time.Second {
		// This fails only for a writer that has no connection.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(BodyTimeout))
	}
	return nil
}
