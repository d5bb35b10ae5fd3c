package gateway

import (
	"context"
	"errors"

	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/job"
)

// The statuses that the gateway adds to those of a job.
const (
	// Unauthenticated means that the credential is missing, invalid, expired or revoked.
	Unauthenticated = reply.Unauthenticated
	// Forbidden means that the caller may not use the task, the tool or the resource.
	Forbidden = reply.Forbidden
	// NotFound means that the call or approval does not exist, or that the caller may not read it.
	NotFound = reply.NotFound
	// RateLimited means that the call can be retried after Response.RetryAfterMS.
	RateLimited = reply.RateLimited
	// NeedsApproval means that the call must be sent again after Response.Approval is approved.
	NeedsApproval = reply.NeedsApproval
	// Running means that the call has no outcome yet.
	Running = reply.Running
	// InvalidOutput means that the tool ran, but its output was discarded.
	InvalidOutput = reply.InvalidOutput
	// Unknown means that the call was interrupted, and its side effect may have occurred.
	Unknown = reply.Unknown
)

type (
	// Response is the state or outcome of a call. It is safe to show to the model.
	Response = reply.Response
	// LazyResponse is a Response whose files may have no Content. Its methods OpenFile and ReadFile read
	// one from storage. It counts against Config.Memory until its Close method is called.
	LazyResponse = reply.Lazy
	// File is a file that a call produced. Content is omitted from the JSON that a model reads.
	File = reply.File
	// RefusalError rejects a request. Unlike other errors, its Status and Message are returned to the caller.
	RefusalError = reply.RefusalError
)

// Refuse returns a *RefusalError with a formatted message. A tool may return one only if it had no side effect.
func Refuse(status job.Status, format string, args ...any) error {
	return reply.Refuse(status, format, args...)
}

// ConvertError converts an error from this package to a response. The response discloses
// only a *RefusalError. Any other error is logged, unless it is the end of a client's request.
func (g *Gateway) ConvertError(err error) Response {
	if response, isRefusal := reply.ConvertRefusal(err); isRefusal {
		return response
	}
	if !errors.Is(err, context.Canceled) {
		g.logger.Error("gateway failed", "error", err)
	}
	if natsutil.IsFull(err) {
		return Response{Status: job.InternalError, Message: "the storage is full; retry later with the same request_id"}
	}
	return Response{
		Status:  job.InternalError,
		Message: "the gateway could not complete the request; retry with the same request_id",
	}
}

// loadFiles closes lazy, and returns it with the Content of every file.
func (g *Gateway) loadFiles(ctx context.Context, lazy LazyResponse) Response {
	defer lazy.Close()
	response, err := lazy.LoadFiles(ctx)
	if err != nil {
		response = g.ConvertError(err)
		response.RequestID, response.Tool = lazy.RequestID, lazy.Tool
	}
	return response
}
