package approval

import (
	"slices"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/audit"
	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/reply"
)

// stateWithdrawn is stored but never returned: removeExpiredRecords deletes such a record.
const stateWithdrawn reply.ApprovalState = "withdrawn"

// record is the stored form of an approval.
type record struct {
	reply.Approval
	Task string `json:"task"`
	// BlobName is set instead of Arguments if they exceed maxInlineArgumentBytes.
	BlobName  string          `json:"blob,omitempty"`
	Approvers []auth.Identity `json:"approvers,omitempty"`
}

// userApprovals holds all of one user's approvals, so that the check of
// Config.MaxOpen and each state transition is one atomic write.
type userApprovals struct {
	Records           []*record          `json:"approvals"`
	UnreferencedBlobs []unreferencedBlob `json:"unreferenced_blobs,omitempty"`
}

// newTableKey returns the key of a userApprovals. userKey is a result of auth.NewUserKey, or a wildcard.
func newTableKey(tenant, userKey string) string {
	return digest.NewSubjectToken(tenant) + "." + userKey
}

func newOwnerKey(owner auth.Identity) string {
	return newTableKey(owner.Tenant, auth.NewUserKey(owner))
}

func (r *record) isOpen() bool { return r.State == reply.Pending || r.State == reply.Approved }

// setApprovers replaces the approvers, and derives State from their number.
func (r *record) setApprovers(approvers []auth.Identity) {
	r.Approvers = approvers
	r.Given = len(approvers)
	r.State = reply.Pending
	if r.Given >= r.Needed {
		r.State = reply.Approved
	}
}

func (r *record) newAuditRecord(event audit.Event) audit.Record {
	return audit.Record{
		Event: event, Task: r.Task, Tool: r.Tool, RequestID: r.RequestID, Arguments: r.Digest, Approval: r.ID,
	}
}

// removeExpiredRecords deletes the expired and the withdrawn records.
func (u *userApprovals) removeExpiredRecords() {
	u.Records = slices.DeleteFunc(u.Records, func(r *record) bool {
		isExpired := r.State == stateWithdrawn || time.Now().After(r.Expires)
		if isExpired {
			u.discardArguments(r)
		}
		return isExpired
	})
}

// findRecord calls removeExpiredRecords, and returns the first record that matches, or nil.
func (u *userApprovals) findRecord(matches func(*record) bool) *record {
	u.removeExpiredRecords()
	if index := slices.IndexFunc(u.Records, matches); index >= 0 {
		return u.Records[index]
	}
	return nil
}

// listOpenRecords returns the open records, oldest first.
func (u *userApprovals) listOpenRecords() []*record {
	u.removeExpiredRecords()
	return slices.DeleteFunc(slices.Clone(u.Records), func(r *record) bool { return !r.isOpen() })
}
