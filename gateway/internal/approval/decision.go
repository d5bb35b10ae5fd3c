package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway/internal/audit"
	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/lazyregexp"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
)

var (
	// idPattern captures the user key in an approval id.
	idPattern   = lazyregexp.New(`^apr_([0-9a-f]{20})[A-Z2-7]{10}$`)
	errNotFound = reply.Refuse(reply.NotFound, "no approval with this id exists; it may have expired")
)

// List returns the open approvals that caller owns or may decide, sorted by expiry.
func (s *Store) List(ctx context.Context, caller auth.Identity) ([]reply.Approval, error) {
	approvalsByUser, err := s.table.List(ctx, newTableKey(caller.Tenant, "*"))
	visible := []reply.Approval{}
	for _, approvals := range approvalsByUser {
		for _, approval := range approvals.listOpenRecords() {
			if s.canRead(caller, approval) {
				visible = append(visible, approval.Approval)
			}
		}
	}
	slices.SortFunc(visible, func(a, b reply.Approval) int { return a.Expires.Compare(b.Expires) })
	return visible, err
}

// Get returns one approval with its complete arguments.
func (s *Store) Get(ctx context.Context, caller auth.Identity, id string) (reply.Approval, error) {
	key, err := parseTableKey(caller, id)
	if err != nil {
		return reply.Approval{}, err
	}
	approvals, _, err := s.table.Get(ctx, key)
	if err != nil {
		return reply.Approval{}, err
	}
	approval, err := s.findByID(&approvals, caller, id)
	if err != nil {
		return reply.Approval{}, err
	}
	if approval.BlobName != "" {
		approval.Arguments, err = s.config.Blobs.Get(ctx, approval.BlobName)
		if errors.Is(err, jetstream.ErrObjectNotFound) { // The approval was closed after it was read.
			return reply.Approval{}, errNotFound
		}
		if err != nil {
			return reply.Approval{}, fmt.Errorf("read the arguments of approval %s: %w", id, err)
		}
	}
	return approval.Approval, nil
}

// Approve adds caller to the approvers. Each user counts once.
func (s *Store) Approve(ctx context.Context, caller auth.Identity, id string) (reply.Approval, error) {
	return s.applyDecision(ctx, caller, id, audit.EventApproved, func(approval *record) {
		otherApprovers := slices.DeleteFunc(approval.Approvers, func(approver auth.Identity) bool {
			return approver.Tenant == caller.Tenant && approver.User == caller.User
		})
		approval.setApprovers(append(otherApprovers, caller))
	})
}

// Deny closes a pending or approved approval.
func (s *Store) Deny(ctx context.Context, caller auth.Identity, id string) (reply.Approval, error) {
	return s.applyDecision(ctx, caller, id, audit.EventDenied, func(approval *record) {
		approval.State = reply.Denied
	})
}

// applyDecision checks that caller may decide approval id, audits event and calls modify. It also audits a refusal.
func (s *Store) applyDecision(
	ctx context.Context, caller auth.Identity, id string, event audit.Event, modify func(*record),
) (reply.Approval, error) {
	key, err := parseTableKey(caller, id)
	if err != nil {
		return reply.Approval{}, err
	}
	var approval *record
	audited := false
	err = s.updateApprovals(ctx, key, func(approvals *userApprovals) (err error) {
		approval, err = s.findByID(approvals, caller, id)
		switch {
		case err != nil:
			return err
		case approval.User == caller.User:
			return reply.Refuse(reply.Forbidden, "a user cannot approve or deny their own call")
		case !approval.isOpen():
			return reply.Refuse(job.InvalidArgs, "approval %s is already %s", id, approval.State)
		}
		if !audited {
			// The audit record is written first, so that no decision is stored without one.
			if err := s.config.AuditLog.AppendRecord(ctx, caller, approval.newAuditRecord(event)); err != nil {
				return err
			}
			audited = true
		}
		modify(approval)
		return nil
	})
	if refusal, ok := errors.AsType[*reply.RefusalError](err); ok {
		auditRecord := audit.Record{Event: audit.EventDecisionRefused, Approval: id, Status: refusal.Status}
		return reply.Approval{}, cmp.Or(s.config.AuditLog.AppendRecord(ctx, caller, auditRecord), err)
	}
	if err != nil {
		return reply.Approval{}, err
	}
	return approval.Approval, nil
}

// parseTableKey returns the key under which approval id is stored, always within the caller's tenant.
func parseTableKey(caller auth.Identity, id string) (string, error) {
	match := idPattern().FindStringSubmatch(id)
	if match == nil {
		return "", errNotFound
	}
	return newTableKey(caller.Tenant, match[1]), nil
}

func (s *Store) findByID(approvals *userApprovals, caller auth.Identity, id string) (*record, error) {
	approval := approvals.findRecord(func(r *record) bool { return r.ID == id })
	if approval == nil || !s.canRead(caller, approval) {
		return nil, errNotFound
	}
	return approval, nil
}

func (s *Store) canRead(caller auth.Identity, approval *record) bool {
	if approval.User == caller.User {
		return s.config.Policy.CanCall(caller, approval.Task, approval.Tool)
	}
	return s.config.Policy.CanApprove(caller, approval.Tool)
}
