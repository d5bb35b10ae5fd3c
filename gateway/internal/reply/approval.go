package reply

import (
	"encoding/json/jsontext"
	"time"
)

// ApprovalState is the state of an Approval. An approval in any state is deleted when it expires.
type ApprovalState string

// The values of ApprovalState that a caller can receive. Package gateway documents each.
const (
	Pending  ApprovalState = "pending"
	Approved ApprovalState = "approved"
	Denied   ApprovalState = "denied"
	Used     ApprovalState = "used"
)

// Approval is a request for other users to authorize a call. It covers one
// request id with one set of arguments, so the call can run only once.
type Approval struct {
	ID        string        `json:"id"`
	State     ApprovalState `json:"state"`
	Tenant    string        `json:"tenant"`
	User      string        `json:"user"`
	RequestID string        `json:"request_id"`
	Tool      string        `json:"tool"`
	Reason    string        `json:"reason"`
	// Arguments come from a model and are untrusted. A list of approvals omits large arguments.
	Arguments jsontext.Value `json:"arguments,omitzero"`
	Digest    string         `json:"digest"`
	// Needed is the required number of approvers, and Given is the current number.
	Needed  int       `json:"approvers_needed"`
	Given   int       `json:"approvers_so_far"`
	Expires time.Time `json:"expires"`
}
