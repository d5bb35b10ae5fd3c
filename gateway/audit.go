package gateway

import (
	"context"

	"github.com/glovebox/glovebox/gateway/internal/audit"
)

// ReadAudit is the permission to read the audit records of the caller's tenant.
const ReadAudit = "audit:read"

type (
	// AuditRecord is one entry in the audit log. It contains digests, never arguments or output.
	AuditRecord = audit.Record
	// AuditQuery selects audit records. An empty field matches every record.
	AuditQuery = audit.Query
	// Decision is the result of one check.
	Decision = audit.Decision
	// Event is the type of an audit record.
	Event = audit.Event
)

// The values of Event.
const (
	// EventAllowed is written before a call runs.
	EventAllowed = audit.EventAllowed
	// EventOutcome is written after a call. It is the only record of a call that fails a check.
	EventOutcome = audit.EventOutcome
	// EventApproved records a call of Gateway.Approve.
	EventApproved = audit.EventApproved
	// EventDenied records a call of Gateway.Deny.
	EventDenied = audit.EventDenied
	// EventDecisionRefused records a rejected call of Gateway.Approve or Gateway.Deny.
	EventDecisionRefused = audit.EventDecisionRefused
	// EventWithdrawn records the cancellation of a call that had an open approval.
	EventWithdrawn = audit.EventWithdrawn
	// EventAlert records that a user reached a threshold in Config.Alerts.
	EventAlert = audit.EventAlert
	// EventKeyCreated records a call of Store.CreateKey.
	EventKeyCreated = audit.EventKeyCreated
	// EventKeyRevoked records a call of Store.RevokeKey.
	EventKeyRevoked = audit.EventKeyRevoked
	// EventRoleRevoked records a call of Store.RevokeRole.
	EventRoleRevoked = audit.EventRoleRevoked
	// EventRoleRestored records a call of Store.RestoreRole.
	EventRoleRestored = audit.EventRoleRestored
)

// Audit is Store.Audit, restricted to the caller's tenant. It requires ReadAudit.
func (g *Gateway) Audit(ctx context.Context, credential string, query AuditQuery, visit func(AuditRecord) error) error {
	caller, err := g.Authorize(ctx, credential, ReadAudit)
	if err != nil {
		return err
	}
	query.Tenant = caller.Tenant
	return g.store.Audit(ctx, query, visit)
}
