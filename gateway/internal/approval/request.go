package approval

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/storage"
)

const (
	idPrefix = "apr_"
	// maxInlineArgumentBytes keeps all of one user's approvals within one NATS message.
	maxInlineArgumentBytes = 2 << 10
	// maxUploadTime bounds the upload of larger arguments.
	maxUploadTime = 2 * time.Minute
)

var errReservationExpired = errors.New("the upload of an approval's arguments exceeded its deadline")

// Request describes a call that requires an approval.
type Request struct {
	Caller                auth.Identity
	Task, Tool, RequestID string
	// HasExplicitID is false if the gateway generated RequestID.
	HasExplicitID  bool
	ArgumentDigest string
	// EncodeArguments returns the JSON that approvers read. It is called only for a new approval.
	EncodeArguments   func() ([]byte, error)
	Reason            string
	RequiredApprovers int
}

// ConsumeOrCreate returns the approval for request: a new pending one if none exists,
// and otherwise the existing one, which it marks Used if it is approved.
// The call may run only if the returned State is Used.
func (s *Store) ConsumeOrCreate(ctx context.Context, request Request) (reply.Approval, error) {
	var created *record
	var blobContent []byte
	uploadDeadline := time.Now().Add(min(s.config.TTL, maxUploadTime)).UTC()
	current, err := s.consumeOrInsert(ctx, request, func(approvals *userApprovals) (_ *record, err error) {
		if created == nil { // A retry after a conflict reuses the record.
			created, blobContent, err = s.newRecord(request)
		}
		if blobContent == nil {
			return created, err
		}
		reservation := unreferencedBlob{Name: created.BlobName, ReservedUntil: uploadDeadline}
		approvals.UnreferencedBlobs = append(approvals.UnreferencedBlobs, reservation)
		return nil, nil
	})
	if err == nil && current == nil {
		current, err = s.uploadAndInsert(ctx, request, created, blobContent, uploadDeadline)
	}
	if err != nil {
		return reply.Approval{}, err
	}
	return current.Approval, nil
}

// uploadAndInsert stores the reserved blob of created, and then created, unless request now has another approval.
func (s *Store) uploadAndInsert(
	ctx context.Context, request Request, created *record, blobContent []byte, deadline time.Time,
) (current *record, err error) {
	uploadCtx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err = s.config.Blobs.PutNamed(uploadCtx, created.BlobName, blobContent); err == nil {
		current, err = s.consumeOrInsert(ctx, request, func(approvals *userApprovals) (*record, error) {
			if !approvals.takeReservation(created.BlobName) {
				return nil, errReservationExpired
			}
			return created, nil
		})
	}
	if err != nil || current != created {
		s.cancelReservation(ctx, newOwnerKey(request.Caller), created.BlobName)
	}
	return current, err
}

// consumeOrInsert is one atomic update. If request has no approval, it
// returns the result of prepareRecord, and stores that unless it is nil.
func (s *Store) consumeOrInsert(
	ctx context.Context, request Request, prepareRecord func(*userApprovals) (*record, error),
) (current *record, err error) {
	err = s.updateApprovals(ctx, newOwnerKey(request.Caller), func(approvals *userApprovals) (err error) {
		current = approvals.findRecord(request.matchesRecord)
		switch {
		case current == nil:
			if err := s.checkOpenLimit(approvals); err != nil {
				return err
			}
			if current, err = prepareRecord(approvals); current != nil {
				approvals.Records = append(approvals.Records, current)
			}
			return err
		case current.Tool != request.Tool || current.Digest != request.ArgumentDigest:
			return reply.ErrRequestIDReused
		case current.State == reply.Approved:
			return s.consumeApproval(ctx, current, request.RequiredApprovers)
		}
		return storage.ErrSkipWrite
	})
	return current, err
}

// matchesRecord compares request ids. A request without an explicit id, as most
// MCP clients send, matches an unused approval by tool and argument digest.
func (r Request) matchesRecord(candidate *record) bool {
	if candidate.User != r.Caller.User {
		return false
	}
	if r.HasExplicitID {
		return candidate.RequestID == r.RequestID
	}
	return candidate.State != reply.Used && candidate.Tool == r.Tool && candidate.Digest == r.ArgumentDigest
}

func (s *Store) checkOpenLimit(approvals *userApprovals) error {
	open := approvals.listOpenRecords()
	if len(open) < s.config.MaxOpen {
		return nil
	}
	return reply.NewRateLimitError(time.Until(open[0].Expires),
		"the user has %d open approvals and the limit is %d; complete or cancel a call first",
		len(open), s.config.MaxOpen)
}

// newRecord also returns the content of the record's blob, if it has one.
func (s *Store) newRecord(request Request) (_ *record, blobContent []byte, _ error) {
	created := &record{
		ID:        idPrefix + auth.NewUserKey(request.Caller) + rand.Text()[:10],
		State:     reply.Pending,
		Tenant:    request.Caller.Tenant,
		User:      request.Caller.User,
		RequestID: request.RequestID,
		Task:      request.Task,
		Tool:      request.Tool,
		Reason:    request.Reason,
		Digest:    request.ArgumentDigest,
		Needed:    request.RequiredApprovers,
		Expires:   time.Now().Add(s.config.TTL).UTC(),
	}
	arguments, err := request.EncodeArguments()
	if err != nil {
		return nil, nil, err
	}
	if len(arguments) <= maxInlineArgumentBytes {
		created.Arguments = arguments
		return created, nil, nil
	}
	created.BlobName = created.ID
	return created, arguments, nil
}

// consumeApproval marks approval Used if enough of its approvers still have
// the approve permission, and Pending otherwise.
func (s *Store) consumeApproval(ctx context.Context, approval *record, requiredApprovers int) error {
	var validApprovers []auth.Identity
	for _, approver := range approval.Approvers {
		currentIdentity, err := s.config.Users.ApplyRevocations(ctx, approver)
		if err != nil {
			return err
		}
		if s.config.Policy.CanApprove(currentIdentity, approval.Tool) {
			validApprovers = append(validApprovers, approver)
		}
	}
	approval.Needed = max(approval.Needed, requiredApprovers)
	approval.setApprovers(validApprovers)
	if approval.State == reply.Approved {
		approval.State = reply.Used
	}
	return nil
}
