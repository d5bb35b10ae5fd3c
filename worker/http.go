package worker

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// DefaultAddress is the default listen address for Handler.
const DefaultAddress = "127.0.0.1:9464"

// Handler serves /healthz, /readyz and /metrics. The worker records job metrics only after the first call of Handler.
func (w *Worker) Handler() http.Handler {
	w.metrics.CompareAndSwap(nil, w.newMetrics())
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(w.metrics.Load().registry, promhttp.HandlerOpts{}))
	// Restarting the worker fixes neither an engine outage nor a NATS outage, so the liveness check ignores both.
	mux.HandleFunc("GET /healthz", func(response http.ResponseWriter, _ *http.Request) { fmt.Fprintln(response, "ok") })
	mux.HandleFunc("GET /readyz", func(response http.ResponseWriter, _ *http.Request) {
		if err := w.Ready(); err != nil {
			http.Error(response, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(response, "ok")
	})
	return mux
}
