package gateway

import (
	"context"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/callstore"
	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/storage"
)

// ExpireCall moves the deadline of a running call into the past.
func (g *Gateway) ExpireCall(ctx context.Context, owner Identity, requestID string) error {
	return updateRecord(ctx, g, "calls", callstore.NewKey(owner, requestID), func(record *callstore.Record) error {
		record.Deadline = time.Now().Add(-time.Second)
		return nil
	})
}

// ExpireApprovals moves the expiry of each of owner's approvals into the past.
func (g *Gateway) ExpireApprovals(ctx context.Context, owner Identity) error {
	type userApprovals struct {
		Approvals []map[string]any `json:"approvals"`
	}
	key := digest.NewSubjectToken(owner.Tenant) + "." + auth.NewUserKey(owner)
	return updateRecord(ctx, g, "approvals", key, func(record *userApprovals) error {
		for _, approval := range record.Approvals {
			approval["expires"] = time.Now().Add(-time.Second)
		}
		return nil
	})
}

func updateRecord[T any](ctx context.Context, g *Gateway, tableName, key string, modify func(*T) error) error {
	backend, err := storage.NewBackend(g.backend.Client().Conn(), Storage{})
	if err != nil {
		return err
	}
	table, err := backend.OpenTable[T](ctx, tableName, 0)
	if err != nil {
		return err
	}
	return table.Update(ctx, key, modify)
}

// SetPingTimeout sets the timeout of the request that detects a stopped replica.
func (g *Gateway) SetPingTimeout(timeout time.Duration) { g.registry.PingTimeout = timeout }
