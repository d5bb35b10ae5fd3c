package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/gateway/internal/audit"
	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/storage"
)

type (
	// Key describes an API key. The secret is never stored.
	Key = auth.Key
	// Names lists the roles and tasks that a configuration defines.
	Names = auth.Names
)

// ErrNoSuchKey is returned for a key that never existed or is already revoked.
var ErrNoSuchKey = auth.ErrNoSuchKey

// Store is the operator's interface to keys, roles and the audit log. It checks no
// permission: any client with access to the gateway's NATS account is an operator.
type Store struct {
	users    *auth.UserStore
	auditLog *audit.Log
}

// OpenStore opens a gateway's keys and audit log without starting a gateway. It
// creates missing streams, and does not change the settings of existing ones.
func OpenStore(ctx context.Context, conn *nats.Conn, config Storage) (*Store, error) {
	backend, err := storage.NewBackend(conn, config)
	if err != nil {
		return nil, err
	}
	return openStore(ctx, backend, defaultAuditRetention, nil)
}

func openStore(
	ctx context.Context, backend *storage.Backend, auditRetention time.Duration, names *Names,
) (*Store, error) {
	users, err := auth.OpenUserStore(ctx, backend, names)
	if err != nil {
		return nil, err
	}
	auditLog, err := audit.OpenLog(ctx, backend, auditRetention)
	if err != nil {
		return nil, err
	}
	return &Store{users: users, auditLog: auditLog}, nil
}

// CreateKey returns a new API key for id as token, which cannot be retrieved again.
// A key with a lifetime of 0 is valid until it is revoked.
func (s *Store) CreateKey(ctx context.Context, id Identity, lifetime time.Duration) (token string, key Key, err error) {
	token, key, err = s.users.CreateKey(ctx, id, lifetime)
	if err != nil {
		return "", Key{}, err
	}
	if err := s.auditChange(ctx, key.Identity, AuditRecord{Event: EventKeyCreated, Roles: id.Roles}); err != nil {
		return "", Key{}, err
	}
	return token, key, nil
}

// RevokeKey deletes a key. keyOrID is the whole API key or its id.
func (s *Store) RevokeKey(ctx context.Context, keyOrID string) (Key, error) {
	key, err := s.users.RevokeKey(ctx, keyOrID)
	if err != nil {
		return key, err
	}
	return key, s.auditChange(ctx, key.Identity, AuditRecord{Event: EventKeyRevoked})
}

// Keys returns the valid keys, sorted by tenant, user and creation time.
func (s *Store) Keys(ctx context.Context) ([]Key, error) { return s.users.ListKeys(ctx) }

// HasKeys reports whether a key was ever created or a role revoked. It reads no record.
func (s *Store) HasKeys(ctx context.Context) (bool, error) { return s.users.HasUsers(ctx) }

// RevokeRole removes role from every key and token of a user, until RestoreRole.
func (s *Store) RevokeRole(ctx context.Context, tenant, user, role string) error {
	id := Identity{Tenant: tenant, User: user, Roles: []string{role}}
	if err := s.users.RevokeRole(ctx, id, role); err != nil {
		return err
	}
	return s.auditChange(ctx, id, AuditRecord{Event: EventRoleRevoked, Roles: id.Roles})
}

// RestoreRole undoes RevokeRole.
func (s *Store) RestoreRole(ctx context.Context, tenant, user, role string) error {
	id := Identity{Tenant: tenant, User: user, Roles: []string{role}}
	if err := s.users.RestoreRole(ctx, id, role); err != nil {
		return err
	}
	return s.auditChange(ctx, id, AuditRecord{Event: EventRoleRestored, Roles: id.Roles})
}

// GetNames returns the roles and tasks of the last gateway that started before s was
// opened. found is false if none has started.
func (s *Store) GetNames() (names Names, found bool) { return s.users.GetNames() }

// Audit calls visit for each record that matches query, oldest first.
func (s *Store) Audit(ctx context.Context, query AuditQuery, visit func(AuditRecord) error) error {
	return s.auditLog.VisitRecords(ctx, query, visit)
}

// auditChange is called after the change is stored, so that an audit log failure cannot block a revocation.
func (s *Store) auditChange(ctx context.Context, id Identity, record AuditRecord) error {
	if err := s.auditLog.AppendRecord(ctx, id, record); err != nil {
		return fmt.Errorf("the change was applied, but its %s record was not stored: %w", record.Event, err)
	}
	return nil
}
