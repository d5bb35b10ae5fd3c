package reply

import (
	"errors"
	"fmt"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/truncate"
	"github.com/glovebox/glovebox/job"
)

var (
	// ErrRequestIDReused rejects a known request id that has a different tool or different arguments.
	ErrRequestIDReused = Refuse(job.InvalidArgs, "request_id was already used for a different call")
	// ErrCallNotFound is returned both for an unknown request id and for a call that the caller may not read.
	ErrCallNotFound = Refuse(NotFound, "no call with this request_id exists for this user")
)

// RefusalError rejects a request. Unlike other errors, its Status and Message are returned to the caller.
type RefusalError struct {
	Status  job.Status
	Message string

	retryAfter time.Duration
	approval   *Approval
}

// Error returns Message.
func (e *RefusalError) Error() string { return e.Message }

// Refuse returns a *RefusalError with a formatted message.
func Refuse(status job.Status, format string, args ...any) error {
	return &RefusalError{Status: status, Message: fmt.Sprintf(format, args...)}
}

// NewRateLimitError returns a RateLimited refusal for a request that can be retried after retryAfter.
func NewRateLimitError(retryAfter time.Duration, format string, args ...any) error {
	return &RefusalError{Status: RateLimited, Message: fmt.Sprintf(format, args...), retryAfter: retryAfter}
}

// NewApprovalError returns the refusal that reports the state of approval, without its arguments.
func NewApprovalError(approval Approval) error {
	approval.Arguments = nil
	refusal := &RefusalError{Status: NeedsApproval, approval: &approval}
	switch approval.State {
	case Pending:
		refusal.Message = approval.Reason + ", so another user must approve this call; resend it after the approval"
	case Denied:
		refusal.Status = Forbidden
		refusal.Message = "an approver denied this call"
	default:
		refusal.Message = "this call is approved; resend it to run it"
	}
	return refusal
}

// ConvertRefusal returns the response for err, and reports whether err wraps a *RefusalError.
func ConvertRefusal(err error) (response Response, isRefusal bool) {
	refusal, ok := errors.AsType[*RefusalError](err)
	if !ok {
		return Response{}, false
	}
	return Response{
		Status:       refusal.Status,
		Message:      truncate.ShortenMessage(refusal.Message),
		Approval:     refusal.approval,
		RetryAfterMS: (refusal.retryAfter + time.Millisecond - 1).Milliseconds(),
	}, true
}
