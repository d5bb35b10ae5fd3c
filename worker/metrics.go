package worker

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/worker/internal/consumer"
)

// metrics holds a worker's Prometheus collectors. Until Handler is called the worker's *metrics is nil,
// and its methods record nothing.
type metrics struct {
	registry           *prometheus.Registry
	queueWait, runTime *prometheus.HistogramVec
	jobs, retries      *prometheus.CounterVec
}

// poolReporter is a Runner that has a container pool.
type poolReporter interface {
	PoolStats() (hits, misses uint64)
}

// templateReporter is a Runner that has Python templates.
type templateReporter interface {
	TemplateStats() (readyCount, startingCount int, memory job.Size, failureCount uint64)
}

func (w *Worker) newMetrics() *metrics {
	m := &metrics{
		registry:  prometheus.NewRegistry(),
		queueWait: newHistogram("glovebox_queue_wait_seconds", "Time from a job's submit to its last delivery."),
		runTime:   newHistogram("glovebox_run_seconds", "Time from a job's delivery to its result."),
		jobs:      newCounter("glovebox_jobs_total", "Jobs that this worker completed.", "profile", "status"),
		retries:   newCounter("glovebox_retries_total", "Jobs that this worker failed to run and requeued.", "profile"),
	}
	m.registry.MustRegister(m.queueWait, m.runTime, m.jobs, m.retries,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		newGauge("glovebox_slots", "Maximum number of concurrent jobs on this worker.", func() float64 {
			return float64(w.Slots())
		}),
		newGauge("glovebox_slots_busy", "Jobs that this worker is running.", func() float64 {
			return float64(w.runningCount.Load())
		}),
		newGauge("glovebox_ready", "1 while this worker accepts jobs.", func() float64 {
			if w.Ready() != nil {
				return 0
			}
			return 1
		}),
	)
	if pool, ok := w.config.Runner.(poolReporter); ok {
		m.registerPoolCounters(pool)
	}
	if templates, ok := w.config.Runner.(templateReporter); ok {
		m.registerTemplateMetrics(templates)
	}
	return m
}

func (m *metrics) registerTemplateMetrics(templates templateReporter) {
	failureOptions := prometheus.CounterOpts{
		Name: "glovebox_template_failures_total", Help: "Python templates that failed to start, exited or hung.",
	}
	m.registry.MustRegister(
		newGauge("glovebox_templates_ready", "Python templates that serve jobs.", func() float64 {
			readyCount, _, _, _ := templates.TemplateStats()
			return float64(readyCount)
		}),
		newGauge("glovebox_templates_starting", "Python templates that are starting or waiting to.", func() float64 {
			_, startingCount, _, _ := templates.TemplateStats()
			return float64(startingCount)
		}),
		newGauge("glovebox_template_memory_bytes", "Memory of the ready templates and their pools.", func() float64 {
			_, _, memory, _ := templates.TemplateStats()
			return float64(memory)
		}),
		prometheus.NewCounterFunc(failureOptions, func() float64 {
			_, _, _, failureCount := templates.TemplateStats()
			return float64(failureCount)
		}),
	)
}

func (m *metrics) registerPoolCounters(pool poolReporter) {
	hitOptions := prometheus.CounterOpts{Name: "glovebox_pool_hits_total", Help: "Jobs that got an idle container."}
	missOptions := prometheus.CounterOpts{Name: "glovebox_pool_misses_total", Help: "Jobs that waited for a container."}
	m.registry.MustRegister(
		prometheus.NewCounterFunc(hitOptions, func() float64 {
			hits, _ := pool.PoolStats()
			return float64(hits)
		}),
		prometheus.NewCounterFunc(missOptions, func() float64 {
			_, misses := pool.PoolStats()
			return float64(misses)
		}),
	)
}

func newHistogram(name, help string) *prometheus.HistogramVec {
	options := prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.0005, 2, 22)}
	return prometheus.NewHistogramVec(options, []string{"profile"})
}

func newCounter(name, help string, labels ...string) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func newGauge(name, help string, getValue func() float64) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, getValue)
}

func (m *metrics) recordResult(delivery *consumer.Delivery, status job.Status, duration time.Duration) {
	if m != nil {
		m.queueWait.WithLabelValues(delivery.Profile).Observe(delivery.QueueWait.Seconds())
		m.runTime.WithLabelValues(delivery.Profile).Observe(duration.Seconds())
		m.jobs.WithLabelValues(delivery.Profile, string(status)).Inc()
	}
}

func (m *metrics) recordRetry(delivery *consumer.Delivery) {
	if m != nil {
		m.retries.WithLabelValues(delivery.Profile).Inc()
	}
}
