// Package approval stores the approvals that calls require, and enforces who may
// read, approve, deny and withdraw them.
//
// It trusts NATS and the identities that it is given. It does not trust a call's arguments.
package approval

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/audit"
	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/job"
)

// Config holds a Store's limits and dependencies.
type Config struct {
	// TTL is the time from the creation of an approval to its expiry.
	TTL time.Duration
	// MaxOpen limits one user's pending and approved approvals.
	MaxOpen int
	// Retention is the maximum age of a message in the stream.
	Retention time.Duration

	Policy   auth.Policy
	Users    *auth.UserStore
	AuditLog *audit.Log
	Blobs    *storage.BlobStore
	Logger   *slog.Logger
}

// Store holds the approvals of all users.
type Store struct {
	config Config
	table  *storage.Table[userApprovals]

	stopSweeper context.CancelFunc
	sweeper     sync.WaitGroup
}

// OpenStore provisions the approvals stream. The caller must call Close.
func OpenStore(ctx context.Context, backend *storage.Backend, config Config) (*Store, error) {
	table, err := backend.OpenTable[userApprovals](ctx, "approvals", config.Retention)
	if err != nil {
		return nil, err
	}
	sweeperCtx, stopSweeper := context.WithCancel(context.WithoutCancel(ctx))
	s := &Store{config: config, table: table, stopSweeper: stopSweeper}
	s.sweeper.Go(func() { s.runSweeper(sweeperCtx) })
	return s, nil
}

// Close stops the deletion of expired approvals. s may be nil.
func (s *Store) Close() {
	if s != nil {
		s.stopSweeper()
		s.sweeper.Wait()
	}
}

// GetCallState returns the response for a call of caller that has an approval and has not run.
func (s *Store) GetCallState(ctx context.Context, caller auth.Identity, requestID string) (reply.Response, error) {
	approvals, _, err := s.table.Get(ctx, newOwnerKey(caller))
	if err != nil {
		return reply.Response{}, err
	}
	approval, err := s.findByRequestID(&approvals, caller, requestID)
	if err != nil {
		return reply.Response{}, err
	}
	return approval.newResponse(), nil
}

// WithdrawCall withdraws the open approval of a call. If the approval is closed, it behaves as GetCallState.
func (s *Store) WithdrawCall(ctx context.Context, caller auth.Identity, requestID string) (reply.Response, error) {
	var approval *record
	err := s.updateApprovals(ctx, newOwnerKey(caller), func(approvals *userApprovals) (err error) {
		if approval, err = s.findByRequestID(approvals, caller, requestID); err != nil {
			return err
		}
		if !approval.isOpen() {
			return storage.ErrSkipWrite
		}
		approval.State = stateWithdrawn
		return nil
	})
	if err == nil && approval.State == stateWithdrawn {
		err = s.config.AuditLog.AppendRecord(ctx, caller, approval.newAuditRecord(audit.EventWithdrawn))
	}
	if err != nil {
		return reply.Response{}, err
	}
	return approval.newResponse(), nil
}

func (s *Store) findByRequestID(approvals *userApprovals, caller auth.Identity, requestID string) (*record, error) {
	approval := approvals.findRecord(func(r *record) bool { return r.User == caller.User && r.RequestID == requestID })
	if approval == nil || !s.config.Policy.CanCall(caller, approval.Task, approval.Tool) {
		return nil, reply.ErrCallNotFound
	}
	return approval, nil
}

// newResponse returns the response of the call that r belongs to.
func (r *record) newResponse() (response reply.Response) {
	if r.State == stateWithdrawn {
		response = reply.NewInterruptedResponse(job.Canceled)
	} else {
		response, _ = reply.ConvertRefusal(reply.NewApprovalError(r.Approval))
	}
	response.Tool = r.Tool
	return response
}
