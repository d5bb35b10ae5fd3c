package httpapi

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

// eventWriter writes server-sent events. It sends the headers with the first event,
// so that a call that is rejected before any output gets its own HTTP status code.
type eventWriter struct {
	writer      http.ResponseWriter
	headersSent bool
}

// outputEvent is the data of a stdout or stderr event.
type outputEvent struct {
	Untrusted bool      `json:"untrusted"`
	Data      job.Bytes `json:"data"`
}

func (e *eventWriter) writeOutput(stream job.Stream, chunk []byte) {
	e.writeEvent(string(stream), outputEvent{Untrusted: true, Data: chunk})
}

func (e *eventWriter) writeResult(response gateway.Response) {
	if !e.headersSent && toHTTPStatus(response.Status) != http.StatusOK {
		WriteResponse(e.writer, response)
		return
	}
	e.writeEvent("result", response)
}

func (e *eventWriter) writeEvent(name string, value any) {
	if !e.headersSent {
		e.headersSent = true
		e.writer.Header().Set("Content-Type", mediaTypeEventStream)
		e.writer.Header().Set("X-Accel-Buffering", "no")
	}
	// Compact JSON contains no raw newline, so a job's output cannot inject an event.
	if data, err := json.Marshal(value, encodeOptions, jsontext.EscapeForHTML(true)); err == nil {
		// Write errors are ignored: a client disconnect cancels the request context, which ends the stream.
		_, _ = fmt.Fprintf(e.writer, "event: %s\ndata: %s\n\n", name, data)
		_ = http.NewResponseController(e.writer).Flush()
	}
}
