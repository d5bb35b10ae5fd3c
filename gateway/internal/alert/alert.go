// Package alert raises an alert when one user's refusals, calls of unknown tools
// or timeouts reach a threshold, across replicas. It trusts NATS and the replicas' clocks.
package alert

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway/internal/audit"
	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/metrics"
	"github.com/glovebox/glovebox/gateway/internal/ratelimit"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/job"
)

// Thresholds sets, for each kind of event, the count and the period at which one
// user's events raise an alert. Each alert is raised at most once per period.
type Thresholds struct {
	// Refusals counts forbidden, invalid_args and rate_limited. The default is 10 per minute.
	Refusals ratelimit.Rate
	// UnknownTools counts calls of unregistered tools. The default is 3 per 10 minutes.
	UnknownTools ratelimit.Rate
	// Timeouts counts sandbox jobs that exceeded their timeout. The default is 5 per 10 minutes.
	Timeouts ratelimit.Rate
}

// Outcome is the part of a call's outcome that selects an alert kind.
type Outcome struct {
	Status      job.Status
	UnknownTool bool
	Sandboxed   bool
}

// classifyOutcome returns an empty kind if outcome counts towards no alert.
func (t Thresholds) classifyOutcome(outcome Outcome) (kind string, threshold ratelimit.Rate) {
	switch status := outcome.Status; {
	case outcome.UnknownTool:
		return "unknown_tools", t.UnknownTools
	case status == reply.Forbidden || status == job.InvalidArgs || status == reply.RateLimited:
		return "refusals", t.Refusals
	case status == job.Timeout && outcome.Sandboxed:
		return "timeouts", t.Timeouts
	}
	return "", ratelimit.Rate{}
}

// Config holds a Monitor's thresholds and the destinations of its alerts.
type Config struct {
	Thresholds Thresholds
	AuditLog   *audit.Log
	Metrics    *metrics.Metrics
	Logger     *slog.Logger
}

// Monitor counts events per user and kind.
type Monitor struct {
	config  Config
	windows *storage.Table[eventWindow]
	conn    *nats.Conn
	subject string
}

// eventWindow is a sliding window of one user's events of one kind.
type eventWindow struct {
	EventTimes []time.Time `json:"times,omitempty"`
	// SuppressedUntil is the end of the period after an alert, during which no event is counted.
	SuppressedUntil time.Time `json:"quiet,omitzero"`
}

// NewMonitor returns a monitor on stream, which must come from ratelimit.OpenStream.
func NewMonitor(backend *storage.Backend, stream jetstream.Stream, config Config) *Monitor {
	return &Monitor{
		config:  config,
		windows: backend.NewTable[eventWindow](stream, "limits.strikes"),
		conn:    backend.Client().Conn(),
		subject: backend.FormatSubject("alerts"),
	}
}

// ObserveOutcome counts outcome, and raises an alert if the count reaches its threshold. It logs any error.
func (m *Monitor) ObserveOutcome(ctx context.Context, caller auth.Identity, outcome Outcome) {
	kind, threshold := m.config.Thresholds.classifyOutcome(outcome)
	if kind == "" {
		return
	}
	reached, err := m.countEvent(ctx, digest.NewSubjectToken(caller.Tenant, caller.User, kind), threshold)
	if err == nil && reached {
		err = m.raiseAlert(ctx, caller, kind)
	}
	if err != nil {
		m.config.Logger.Error("failed to count or publish an alert event", "alert", kind, "error", err)
	}
}

func (m *Monitor) countEvent(ctx context.Context, key string, threshold ratelimit.Rate) (reached bool, err error) {
	err = m.windows.Update(ctx, key, func(window *eventWindow) error {
		now := time.Now()
		if now.Before(window.SuppressedUntil) {
			reached = false
			return storage.ErrSkipWrite
		}
		window.EventTimes = slices.DeleteFunc(window.EventTimes, func(eventTime time.Time) bool {
			return now.Sub(eventTime) > threshold.Per
		})
		window.EventTimes = append(window.EventTimes, now)
		reached = len(window.EventTimes) >= threshold.Count
		if reached {
			*window = eventWindow{SuppressedUntil: now.Add(threshold.Per)}
		}
		return nil
	})
	return reached, err
}

func (m *Monitor) raiseAlert(ctx context.Context, caller auth.Identity, kind string) error {
	m.config.Metrics.CountAlert(kind)
	m.config.Logger.Warn("alert", "alert", kind, "tenant", caller.Tenant, "user", caller.User)
	record := audit.Record{
		Time: time.Now().UTC(), Event: audit.EventAlert, Alert: kind,
		Tenant: caller.Tenant, User: caller.User, KeyID: caller.KeyID,
	}
	data, err := storage.EncodeRecord(record)
	if err != nil {
		return err
	}
	return errors.Join(m.config.AuditLog.AppendRecord(ctx, caller, record), m.conn.Publish(m.subject, data))
}
