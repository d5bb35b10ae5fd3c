package gateway

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/budget"
	"github.com/glovebox/glovebox/gateway/internal/callstore"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
)

// cancelTimeout is how long Cancel waits for the outcome of the call.
const cancelTimeout = 10 * time.Second

// Poll returns the state of one of the caller's calls, from any replica. It waits
// up to timeout for a running call to end, and passes its live output, from the
// start, to onOutput, which may be nil.
func (g *Gateway) Poll(
	ctx context.Context, credential, requestID string, timeout time.Duration, onOutput job.OutputFunc,
) Response {
	return g.loadFiles(ctx, g.PollLazy(ctx, credential, requestID, timeout, onOutput))
}

// PollLazy is Poll for a server: it does not load the files. The caller must close the response.
func (g *Gateway) PollLazy(
	ctx context.Context, credential, requestID string, timeout time.Duration, onOutput job.OutputFunc,
) LazyResponse {
	waitForOutcome := func(caller Identity, claim callstore.Claim) (LazyResponse, error) {
		return g.waitForOutcome(ctx, claim, timeout, resultRead{owner: caller, output: newOutputCursor(onOutput)})
	}
	return g.lookUpCall(ctx, credential, requestID, waitForOutcome, g.approvals.GetCallState)
}

// Cancel stops a running call, or withdraws one that awaits approval, and returns
// the resulting state. A finished call keeps its outcome.
func (g *Gateway) Cancel(ctx context.Context, credential, requestID string) Response {
	return g.loadFiles(ctx, g.CancelLazy(ctx, credential, requestID))
}

// CancelLazy is Cancel for a server: it does not load the files. The caller must close the response.
func (g *Gateway) CancelLazy(ctx context.Context, credential, requestID string) LazyResponse {
	cancelCall := func(caller Identity, claim callstore.Claim) (_ LazyResponse, err error) {
		switch {
		case !claim.IsRunning():
		case claim.HasJob():
			err = g.tools[claim.Tool].job.queue.Cancel(ctx, claim.Job.ID)
		default:
			err = g.registry.PublishCancel(claim.ControlSubject)
		}
		if err != nil {
			return LazyResponse{}, err
		}
		return g.waitForOutcome(ctx, claim, cancelTimeout, resultRead{owner: caller})
	}
	return g.lookUpCall(ctx, credential, requestID, cancelCall, g.approvals.WithdrawCall)
}

// OpenFile returns a reader of a file that one of the caller's calls produced. It reads no other
// part of the outcome. The reader is valid until ctx ends, and counts against Config.Memory until it is closed.
func (g *Gateway) OpenFile(ctx context.Context, credential, requestID, name string) (io.ReadSeekCloser, error) {
	caller, claim, found, err := g.findCall(ctx, credential, requestID)
	if err != nil {
		return nil, err
	}
	var files LazyResponse
	switch result := claim.JobResult; {
	case !found:
		files.Response, err = g.approvals.GetCallState(ctx, caller, requestID)
	case result != nil:
		var release func()
		release, err = g.memory.Responses.Reserve(ctx, caller, min(result.Size(), budget.DownloadBytes))
		files = reply.NewLazy(Response{Status: result.Status()}, g.tools[claim.Tool].newFileOpener(result), release)
	default:
		files, err = g.calls.ReadOutcome(ctx, caller, claim.Record)
	}
	if err != nil {
		return nil, err
	}
	reader, err := files.OpenFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = Refuse(NotFound, "the call has no file named %.80q; its status is %s", name, files.Status)
	}
	if err != nil {
		files.Close()
		return nil, err
	}
	return fileReader{ReadSeeker: reader, release: files.Close}, nil
}

// fileReader is a file of an outcome, with its memory reservation.
type fileReader struct {
	io.ReadSeeker
	release func()
}

// Close implements io.Closer.
func (r fileReader) Close() error {
	r.release()
	return nil
}

// findCall returns the record of a call that the caller made and is still authorized to make.
func (g *Gateway) findCall(
	ctx context.Context, credential, requestID string,
) (caller Identity, claim callstore.Claim, found bool, err error) {
	if caller, err = g.Authenticate(ctx, credential); err != nil {
		return caller, claim, false, err
	}
	claim, found, err = g.calls.Get(ctx, callstore.NewKey(caller, requestID))
	if err == nil && found && !g.policy.CanCall(caller, claim.Task, claim.Tool) {
		err = reply.ErrCallNotFound
	}
	return caller, claim, found, err
}

// lookUpCall calls handleStarted if findCall finds a record, and handleUnstarted otherwise.
func (g *Gateway) lookUpCall(
	ctx context.Context, credential, requestID string,
	handleStarted func(caller Identity, claim callstore.Claim) (LazyResponse, error),
	handleUnstarted func(ctx context.Context, caller Identity, requestID string) (Response, error),
) (response LazyResponse) {
	caller, claim, found, err := g.findCall(ctx, credential, requestID)
	switch {
	case err != nil:
	case found:
		response, err = handleStarted(caller, claim)
		response.Tool = claim.Tool
	default:
		response.Response, err = handleUnstarted(ctx, caller, requestID)
	}
	if err != nil {
		return LazyResponse{Response: g.ConvertError(err)}
	}
	response.RequestID = requestID
	return response
}

// waitForOutcome waits up to timeout for a call to end, and returns its state. read needs no result.
func (g *Gateway) waitForOutcome(
	ctx context.Context, claim callstore.Claim, timeout time.Duration, read resultRead,
) (LazyResponse, error) {
	record, err := g.calls.WaitForEnd(ctx, claim, timeout, read.output.getOutputFunc())
	if err != nil {
		return LazyResponse{}, err
	}
	if record.JobResult == nil {
		return g.calls.ReadOutcome(ctx, read.owner, record)
	}
	read.result, read.retained, read.isSent = record.JobResult, record.Job.Input, true
	return g.tools[record.Tool].readResult(ctx, g.memory, read)
}

// replayOutcome returns the outcome of the original call for a duplicate request.
func (g *Gateway) replayOutcome(ctx context.Context, call *callState) (response LazyResponse) {
	timeout := call.tool.getMaxCallDuration()
	if call.Async {
		timeout = 0
	}
	claim, _, err := g.calls.Get(ctx, call.computeKey())
	if claim.Job != nil {
		call.jobID = claim.Job.ID
	}
	if err == nil {
		response, err = g.waitForOutcome(ctx, claim, timeout, resultRead{
			owner: call.caller, output: newOutputCursor(call.OnOutput), inlineFileBytes: call.InlineFileBytes,
		})
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		response.Response = reply.NewRunningResponse()
	default:
		return LazyResponse{Response: g.ConvertError(err)}
	}
	response.Replayed = true
	return response
}
