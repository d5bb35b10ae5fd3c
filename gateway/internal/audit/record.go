package audit

import (
	"slices"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/job"
)

// Event is the type of an audit record.
type Event string

// The values of Event. Package gateway documents each.
const (
	EventAllowed         Event = "allowed"
	EventOutcome         Event = "outcome"
	EventApproved        Event = "approved"
	EventDenied          Event = "denied"
	EventDecisionRefused Event = "decision_refused"
	EventWithdrawn       Event = "withdrawn"
	EventAlert           Event = "alert"
	EventKeyCreated      Event = "key_created"
	EventKeyRevoked      Event = "key_revoked"
	EventRoleRevoked     Event = "role_revoked"
	EventRoleRestored    Event = "role_restored"
)

var allEvents = []Event{
	EventAllowed, EventOutcome, EventApproved, EventDenied, EventDecisionRefused, EventWithdrawn, EventAlert,
	EventKeyCreated, EventKeyRevoked, EventRoleRevoked, EventRoleRestored,
}

// Record is one entry in the audit log. It contains digests, never arguments or output.
type Record struct {
	Time      time.Time `json:"time"`
	Event     Event     `json:"event"`
	Tenant    string    `json:"tenant,omitempty"`
	User      string    `json:"user,omitempty"`
	KeyID     string    `json:"key_id,omitempty"`
	Roles     []string  `json:"roles,omitempty"`
	Task      string    `json:"task,omitempty"`
	Tool      string    `json:"tool,omitempty"`
	RequestID string    `json:"request_id,omitempty"`
	// Job is the id of a sandbox call's job in the queue.
	Job string `json:"job,omitempty"`
	// Execution is the same in a call's EventAllowed and EventOutcome records. Its form is REPLICA.ID.
	Execution string     `json:"execution,omitempty"`
	Decisions []Decision `json:"decisions,omitempty"`
	Status    job.Status `json:"status,omitempty"`
	Replayed  bool       `json:"replayed,omitzero"`
	// Arguments and Output are SHA-256 digests.
	Arguments  string  `json:"arguments,omitempty"`
	Output     string  `json:"output,omitempty"`
	Approval   string  `json:"approval,omitempty"`
	Alert      string  `json:"alert,omitempty"`
	DurationMS float64 `json:"duration_ms,omitzero"`
}

// Decision is the result of one check.
type Decision struct {
	Check  string `json:"check"`
	Passed bool   `json:"passed"`
}

// Query selects records. An empty field matches every record.
type Query struct {
	Tenant, User, Tool, RequestID string
	Event                         Event
	Status                        job.Status
	Since                         time.Time
	// Last, if positive, limits the result to that number of the newest matches.
	Last int
}

// Validate rejects an unknown Event, whose empty result could be mistaken for an absence of events.
func (q Query) Validate() error {
	if q.Event != "" && !slices.Contains(allEvents, q.Event) {
		return reply.Refuse(job.InvalidArgs, "the event %.40q is not one of %s", q.Event, allEvents)
	}
	return nil
}

// matchesRecord compares the fields that the JetStream consumer does not filter on.
func (q Query) matchesRecord(record Record) bool {
	return (q.Tool == "" || q.Tool == record.Tool) &&
		(q.RequestID == "" || q.RequestID == record.RequestID) &&
		(q.Event == "" || q.Event == record.Event) &&
		(q.Status == "" || q.Status == record.Status)
}
