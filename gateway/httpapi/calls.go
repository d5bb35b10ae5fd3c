package httpapi

import (
	"bufio"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/budget"
	"github.com/glovebox/glovebox/job"
)

// maxPollTimeout is the maximum duration of one poll or event stream. It does not limit the call.
const maxPollTimeout = time.Hour

func (a api) callTool(w http.ResponseWriter, r request) error {
	async, err := strconv.ParseBool(cmp.Or(r.query.Get("async"), "false"))
	if err != nil {
		return gateway.Refuse(job.InvalidArgs, "async must be true or false, got %.40q", r.query.Get("async"))
	}
	requestID, err := r.parseRequestID()
	if err != nil {
		return err
	}
	isBodyTooLarge := false
	call := gateway.Request{
		Tool: r.PathValue("tool"), Task: r.query.Get("task"), RequestID: requestID, Async: async,
		Load: func(tool gateway.Description, reserve func(int64) error) (jsontext.Value, job.Files, error) {
			arguments, uploads, err := readArguments(w, r.Request, tool, reserve)
			if _, isBodyTooLarge = errors.AsType[*http.MaxBytesError](err); isBodyTooLarge {
				return nil, nil, fmt.Errorf("request body exceeds the tool's input limit of %v", job.Size(tool.MaxInput))
			}
			return arguments, uploads, err
		},
	}
	events := &eventWriter{writer: w}
	isStreaming := strings.Contains(r.Header.Get("Accept"), mediaTypeEventStream) && !async
	if isStreaming {
		call.OnOutput = events.writeOutput
	}
	response := a.gateway.CallLazy(r.Context(), r.credential, call)
	defer response.Close()
	switch {
	case isBodyTooLarge:
		writeJSON(w, http.StatusRequestEntityTooLarge, response.Response)
	case isStreaming:
		events.writeResult(response.Response)
	default:
		WriteResponse(w, response.Response)
	}
	return nil
}

// parseRequestID returns the request_id parameter or the Idempotency-Key header. If both are set, they must be equal.
func (r request) parseRequestID() (string, error) {
	queryID := r.query.Get("request_id")
	headerID := r.Header.Get("Idempotency-Key")
	if queryID != "" && headerID != "" && queryID != headerID {
		return "", gateway.Refuse(job.InvalidArgs,
			"request_id %.40q and the Idempotency-Key header %.40q differ; set only one of them", queryID, headerID)
	}
	return cmp.Or(queryID, headerID), nil
}

// readArguments reads the body as a multipart form, or else as JSON. It ignores any other
// Content-Type, because curl -d sends JSON as application/x-www-form-urlencoded.
func readArguments(
	w http.ResponseWriter, r *http.Request, tool gateway.Description, reserve func(size int64) error,
) ([]byte, job.Files, error) {
	if r.ContentLength > tool.MaxInput {
		return nil, nil, &http.MaxBytesError{Limit: tool.MaxInput}
	}
	r.Body = http.MaxBytesReader(w, r.Body, tool.MaxInput)
	if err := budget.ReserveBody(w, r, tool.MaxInput, reserve); err != nil {
		return nil, nil, err
	}
	if r.ContentLength > preallocationThreshold {
		r.Body = io.NopCloser(bufio.NewReaderSize(r.Body, bodyReadBytes))
	}
	buffer := &bodyBuffer{contentLength: int(r.ContentLength)}
	formReader, err := r.MultipartReader()
	if errors.Is(err, http.ErrNotMultipart) {
		arguments, err := buffer.readAll(r.Body)
		return arguments, nil, err
	}
	if err != nil {
		return nil, nil, err
	}
	return readForm(formReader, buffer, tool.InputSchema)
}

func (a api) getCall(w http.ResponseWriter, r request) error {
	timeout, err := r.parseDuration("wait", 0)
	if err != nil {
		return err
	}
	timeout = min(timeout, maxPollTimeout)
	response := a.gateway.PollLazy(r.Context(), r.credential, r.PathValue("request_id"), timeout, nil)
	defer response.Close()
	WriteResponse(w, response.Response)
	return nil
}

func (a api) cancelCall(w http.ResponseWriter, r request) error {
	response := a.gateway.CancelLazy(r.Context(), r.credential, r.PathValue("request_id"))
	defer response.Close()
	WriteResponse(w, response.Response)
	return nil
}

func (a api) streamCall(w http.ResponseWriter, r request) error {
	events := &eventWriter{writer: w}
	requestID := r.PathValue("request_id")
	response := a.gateway.PollLazy(r.Context(), r.credential, requestID, maxPollTimeout, events.writeOutput)
	defer response.Close()
	events.writeResult(response.Response)
	return nil
}

// getFile uses a fixed Content-Type, because the job controls the file's name and content.
func (a api) getFile(w http.ResponseWriter, r request) error {
	name := r.PathValue("name")
	content, err := a.gateway.OpenFile(r.Context(), r.credential, r.PathValue("request_id"), name)
	if err != nil {
		return err
	}
	defer content.Close()
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)})
	w.Header().Set("Content-Type", mediaTypeOctetStream)
	w.Header().Set("Content-Disposition", disposition)
	http.ServeContent(w, r.Request, "", time.Time{}, content)
	return nil
}
