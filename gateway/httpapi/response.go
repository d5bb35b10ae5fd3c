package httpapi

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"net/url"
	"strconv"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

const (
	mediaTypeJSON        = "application/json"
	mediaTypeEventStream = "text/event-stream"
	mediaTypeOctetStream = "application/octet-stream"
)

// encodeOptions defines the API's JSON format: sorted map keys, null for nil slices
// and maps, U+FFFD for invalid UTF-8, and the strings of a jsontext.Value unchanged.
var encodeOptions = json.JoinOptions(
	json.Deterministic(true),
	json.FormatNilSliceAsNull(true),
	json.FormatNilMapAsNull(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
	jsontext.PreserveRawStrings(true),
	jsontext.EscapeForJS(true),
)

// toHTTPStatus maps a call's status to an HTTP status code. It returns 200 for any
// call with a known outcome, including a program that failed.
func toHTTPStatus(status job.Status) int {
	switch status {
	case gateway.Running, gateway.NeedsApproval:
		return http.StatusAccepted
	case job.InvalidArgs:
		return http.StatusBadRequest
	case gateway.Unauthenticated:
		return http.StatusUnauthorized
	case gateway.Forbidden:
		return http.StatusForbidden
	case gateway.NotFound:
		return http.StatusNotFound
	case gateway.RateLimited:
		return http.StatusTooManyRequests
	case gateway.InvalidOutput, gateway.Unknown:
		return http.StatusBadGateway
	case job.InternalError:
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

// WriteResponse writes response as JSON, with the status code and headers for its Status.
func WriteResponse(w http.ResponseWriter, response gateway.Response) {
	switch response.Status {
	case gateway.Unauthenticated:
		w.Header().Set("WWW-Authenticate", `Bearer realm="glovebox"`)
	case gateway.RateLimited:
		w.Header().Set("Retry-After", strconv.FormatInt((response.RetryAfterMS+999)/1000, 10))
	case gateway.Running, gateway.NeedsApproval:
		w.Header().Set("Location", "/v1/calls/"+url.PathEscape(response.RequestID))
	}
	writeJSON(w, toHTTPStatus(response.Status), response)
}

// writeJSON writes body as one line of JSON, in a single Write.
func writeJSON(w http.ResponseWriter, statusCode int, body any) {
	w.Header().Set("Content-Type", mediaTypeJSON)
	w.WriteHeader(statusCode)
	if data, err := json.Marshal(body, encodeOptions); err == nil {
		_, _ = w.Write(append(data, '\n')) // An error means that the client disconnected, so it cannot be reported.
	}
}
