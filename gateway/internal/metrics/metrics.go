// Package metrics holds a gateway replica's Prometheus metrics. It trusts its
// callers to pass only label values from a bounded set.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/glovebox/glovebox/job"
)

// Metrics is the set of collectors of one replica.
type Metrics struct {
	calls         *prometheus.CounterVec
	callSeconds   *prometheus.HistogramVec
	alerts        *prometheus.CounterVec
	auditFailures prometheus.Counter
}

// New returns unregistered collectors.
func New() *Metrics {
	return &Metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "glovebox_gateway_calls_total", Help: "Calls by tool and status.",
		}, []string{"tool", "status"}),
		callSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "glovebox_gateway_call_seconds", Help: "Duration of a call, from request to outcome.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}, []string{"tool"}),
		alerts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "glovebox_gateway_alerts_total",
			Help: "Alerts for repeated refusals, unknown tools or timeouts from one user.",
		}, []string{"kind"}),
		auditFailures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "glovebox_gateway_audit_failures_total", Help: "Outcomes that could not be written to the audit log.",
		}),
	}
}

// ObserveCall records one outcome. tool must be a registered name or empty, so that callers cannot create series.
func (m *Metrics) ObserveCall(tool string, status job.Status, elapsed time.Duration) {
	m.calls.WithLabelValues(tool, string(status)).Inc()
	m.callSeconds.WithLabelValues(tool).Observe(elapsed.Seconds())
}

// CountAlert increments the alert counter for kind.
func (m *Metrics) CountAlert(kind string) { m.alerts.WithLabelValues(kind).Inc() }

// CountAuditFailure increments the counter of outcomes that are missing from the audit log.
func (m *Metrics) CountAuditFailure() { m.auditFailures.Inc() }

// Collectors returns every collector.
func (m *Metrics) Collectors() []prometheus.Collector {
	return []prometheus.Collector{m.calls, m.callSeconds, m.alerts, m.auditFailures}
}
