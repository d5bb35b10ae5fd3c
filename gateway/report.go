package gateway

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/glovebox/glovebox/gateway/internal/alert"
	"github.com/glovebox/glovebox/gateway/internal/audit"
	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/metrics"
)

// Each replica audits unauthenticated calls at this rate. The metrics count all of them.
const (
	anonymousAuditsPerSecond = 1
	anonymousAuditBurst      = 60
)

// reporter records calls in the audit log, the metrics and the alert counters.
type reporter struct {
	logger                *slog.Logger
	taskTools             map[string][]string
	auditLog              *audit.Log
	metrics               *metrics.Metrics
	alerts                *alert.Monitor
	anonymousAuditLimiter *rate.Limiter
}

func newReporter(config Config, auditLog *audit.Log, replicaMetrics *metrics.Metrics, alerts *alert.Monitor) *reporter {
	return &reporter{
		logger: config.Logger, taskTools: config.Tasks, auditLog: auditLog, metrics: replicaMetrics, alerts: alerts,
		anonymousAuditLimiter: rate.NewLimiter(anonymousAuditsPerSecond, anonymousAuditBurst),
	}
}

// auditAllowedCall writes the EventAllowed record of call.
func (r *reporter) auditAllowedCall(ctx context.Context, call *callState) error {
	return r.auditLog.AppendRecord(ctx, call.caller, r.newAuditRecord(call, EventAllowed))
}

// reportOutcome counts and audits response, and raises an alert if it reaches a threshold.
// If the call was allowed and the audit record cannot be written, the recovery writes it later.
func (r *reporter) reportOutcome(ctx context.Context, call *callState, response Response) (isAudited bool) {
	elapsed := time.Since(call.startTime)
	registeredName := ""
	if call.tool != nil {
		registeredName = call.Tool
	}
	r.metrics.ObserveCall(registeredName, response.Status, elapsed)
	authenticated := call.caller.User != ""
	if !authenticated && !r.anonymousAuditLimiter.Allow() {
		return false
	}
	record := r.newAuditRecord(call, EventOutcome)
	record.Status = response.Status
	record.Replayed = response.Replayed
	record.DurationMS = float64(elapsed.Microseconds()) / 1000
	if response.Output != nil {
		record.Output = digest.HashBytes(response.Output)
	}
	err := r.auditLog.AppendRecord(ctx, call.caller, record)
	if call.endTracking != nil {
		call.endTracking(err == nil)
	}
	if err != nil {
		r.metrics.CountAuditFailure()
		r.logger.Error("failed to write an outcome to the audit log",
			"tool", record.Tool, "request_id", record.RequestID, "status", record.Status, "error", err)
	}
	if authenticated && !response.Replayed {
		r.alerts.ObserveOutcome(ctx, call.caller, alert.Outcome{
			Status: response.Status, UnknownTool: call.tool == nil, Sandboxed: call.tool != nil && call.tool.Sandboxed,
		})
	}
	return err == nil
}

// newAuditRecord omits an invalid request id and an unknown task, and hashes an
// invalid tool name, because such model-generated text could contain a user's data.
func (r *reporter) newAuditRecord(call *callState, event Event) AuditRecord {
	record := AuditRecord{
		Event: event, Roles: call.caller.Roles, Tool: call.Tool,
		Decisions: call.decisions, Arguments: call.argumentDigest, Approval: call.approvalID, Job: call.jobID,
	}
	if call.endTracking != nil {
		record.Execution = call.executionName
	}
	if isValidRequestID(call.RequestID) {
		record.RequestID = call.RequestID
	}
	if !toolNamePattern().MatchString(call.Tool) {
		record.Tool = digest.HashBytes([]byte(call.Tool))
	}
	if _, isConfigured := r.taskTools[call.Task]; isConfigured {
		record.Task = call.Task
	}
	return record
}
