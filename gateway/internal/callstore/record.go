package callstore

import (
	"encoding/json/jsontext"
	"errors"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

// ErrDuplicate means that the same call is running or has run under this request id.
var ErrDuplicate = errors.New("duplicate request id")

// Record is the claim on a request id. It points to the call's job, or holds its outcome after it ends.
type Record struct {
	Tool     string `json:"tool"`
	Task     string `json:"task"`
	Digest   string `json:"digest"`
	ReadOnly bool   `json:"read_only,omitzero"`
	// ControlSubject addresses the execution on the replica that started the call.
	ControlSubject string `json:"control"`
	// Deadline is the time after which a call with no outcome and no job counts as abandoned.
	Deadline time.Time `json:"deadline"`
	Job      *JobRef   `json:"job,omitempty"`

	// A record that holds the outcome has either Outcome, or the BlobName of a Record that has it.
	Outcome  *outcome `json:"outcome,omitempty"`
	BlobName string   `json:"blob,omitempty"`
	// HeaderBytes is the offset of the first file in the blob. It is 0 if the blob must be read whole.
	HeaderBytes int64 `json:"header_bytes,omitzero"`
	// Retryable means that the call was interrupted and had no side effect.
	Retryable bool `json:"repeatable,omitzero"`

	// JobResult is set by Store.Get if the job has ended and the record holds no outcome.
	JobResult    *queue.StoredResult `json:"-"`
	isJobPending bool
}

// JobRef identifies the job that computes a call's outcome.
type JobRef struct {
	ID string `json:"id"`
	// Input is the part of the tool's input that converting the job's result requires.
	Input jsontext.Value `json:"input,omitzero"`
	// IsAnonymous means that only the request that started the call can receive its outcome.
	IsAnonymous bool `json:"anonymous,omitzero"`
}

type outcome struct {
	Response reply.Response `json:"response"`
	// FileContents holds the Content of each element of Response.Files.
	FileContents [][]byte `json:"contents,omitempty"`
}

// NewKey returns the key of a call. It includes owner, so a user cannot address another user's call.
func NewKey(owner auth.Identity, requestID string) string {
	return digest.NewSubjectToken(owner.Tenant, owner.User, requestID)
}

// IsRunning reports whether the call can still get an outcome that it does not have yet.
func (r Record) IsRunning() bool { return !r.hasOutcome() && r.JobResult == nil && !r.isAbandoned() }

// HasJob reports whether the queue has the call's job or its result, and the record holds no outcome.
func (r Record) HasJob() bool { return r.isJobPending || r.JobResult != nil }

func (r Record) hasOutcome() bool { return r.Outcome != nil || r.BlobName != "" }

func (r Record) isAbandoned() bool {
	return !r.hasOutcome() && !r.HasJob() && time.Now().After(r.Deadline)
}

// isRetryableStatus reports whether the call may run again after it has ended with status.
func (r Record) isRetryableStatus(status job.Status) bool {
	return r.ReadOnly && (status == job.InternalError || r.Job != nil && status == reply.RateLimited)
}

// checkRerun returns nil if a call of tool with argumentDigest may replace the recorded call.
func (r Record) checkRerun(tool, argumentDigest string) error {
	switch {
	case r.Tool != tool || r.Digest != argumentDigest:
		return reply.ErrRequestIDReused
	case r.Retryable, r.ReadOnly && r.isAbandoned(), r.JobResult != nil && r.isRetryableStatus(r.JobResult.Status()):
		return nil
	}
	return ErrDuplicate
}

func newOutcome(response reply.Response) *outcome {
	stored := &outcome{Response: response}
	for _, file := range response.Files {
		stored.FileContents = append(stored.FileContents, file.Content)
	}
	return stored
}

func (o *outcome) restoreResponse() reply.Response {
	for i, content := range o.FileContents {
		o.Response.Files[i].Content = content
	}
	return o.Response
}
