package httpapi

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

const (
	defaultAuditMaxAge  = 24 * time.Hour
	defaultAuditRecords = 100
	maxAuditRecords     = 10_000
	// largeResponseBytes is reserved for a response that can be large, but whose size is unknown until it is read.
	largeResponseBytes = 64 << 20
)

// ToolList is the response body of GET /v1/tools.
type ToolList struct {
	// Tools contains the tool descriptions, in the requested format.
	Tools []any `json:"tools"`
}

// ApprovalList is the response body of GET /v1/approvals.
type ApprovalList struct {
	// Approvals contains the open approvals.
	Approvals []gateway.Approval `json:"approvals"`
}

// AuditList is the response body of GET /v1/audit.
type AuditList struct {
	// Records is sorted oldest first.
	Records []gateway.AuditRecord `json:"records"`
}

func (a api) listTools(w http.ResponseWriter, r request) error {
	tools, err := a.gateway.Tools(r.Context(), r.credential, r.query.Get("task"))
	if err != nil {
		return err
	}
	functions, err := gateway.Functions(tools, gateway.Dialect(r.query.Get("format")))
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, ToolList{Tools: functions})
	return nil
}

func (a api) listApprovals(w http.ResponseWriter, r request) error {
	approvals, err := a.gateway.Approvals(r.Context(), r.credential)
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, ApprovalList{Approvals: approvals})
	return nil
}

// withReservation returns a handler that calls next while it holds largeResponseBytes of the replica's memory.
func (a api) withReservation(next handlerFunc) handlerFunc {
	return func(w http.ResponseWriter, r request) error {
		caller, err := a.gateway.Authenticate(r.Context(), r.credential)
		if err != nil {
			return err
		}
		release, err := a.gateway.ReserveMemory(r.Context(), caller, largeResponseBytes)
		defer release()
		if err != nil {
			return err
		}
		return next(w, r)
	}
}

// newApprovalHandler returns a handler that applies action to the approval ID in the request path.
func newApprovalHandler(action func(ctx context.Context, credential, id string) (gateway.Approval, error)) handlerFunc {
	return func(w http.ResponseWriter, r request) error {
		approval, err := action(r.Context(), r.credential, r.PathValue("id"))
		if err != nil {
			return err
		}
		writeJSON(w, http.StatusOK, approval)
		return nil
	}
}

func (a api) queryAudit(w http.ResponseWriter, r request) error {
	query, err := r.parseAuditQuery()
	if err != nil {
		return err
	}
	list := AuditList{Records: []gateway.AuditRecord{}}
	err = a.gateway.Audit(r.Context(), r.credential, query, func(record gateway.AuditRecord) error {
		list.Records = append(list.Records, record)
		return nil
	})
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, list)
	return nil
}

func (r request) parseAuditQuery() (gateway.AuditQuery, error) {
	maxAge, err := r.parseDuration("since", defaultAuditMaxAge)
	if err != nil {
		return gateway.AuditQuery{}, err
	}
	recordCount := defaultAuditRecords
	if r.query.Has("last") {
		recordCount, err = strconv.Atoi(r.query.Get("last"))
		if err != nil || recordCount < 1 || recordCount > maxAuditRecords {
			return gateway.AuditQuery{}, gateway.Refuse(job.InvalidArgs,
				"last must be an integer from 1 to %d, got %.40q", maxAuditRecords, r.query.Get("last"))
		}
	}
	return gateway.AuditQuery{
		User:      r.query.Get("user"),
		Tool:      r.query.Get("tool"),
		RequestID: r.query.Get("request_id"),
		Status:    job.Status(r.query.Get("status")),
		Event:     gateway.Event(r.query.Get("event")),
		Since:     time.Now().Add(-maxAge),
		Last:      recordCount,
	}, nil
}

func (a api) getHealth(w http.ResponseWriter, _ request) error {
	if err := a.gateway.CheckHealth(); err != nil {
		return gateway.Refuse(job.InternalError, "%v", err)
	}
	WriteResponse(w, gateway.Response{Status: job.OK})
	return nil
}
