package worker

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/queue"
)

// subscribeToDiscovery replies to the discovery requests of queue.Client.Status with the worker's status.
func (w *Worker) subscribeToDiscovery() (*nats.Subscription, error) {
	subject := w.store.Names.WorkersSubject()
	subscription, err := w.config.Conn.Subscribe(subject, func(request *nats.Msg) {
		// Reason is an engine's error text, which may not be valid UTF-8.
		if reply, err := json.Marshal(w.getStatus(), jsontext.AllowInvalidUTF8(true)); err == nil {
			_ = request.Respond(reply) // The requester may have disconnected.
		}
	})
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	return subscription, nil
}

func (w *Worker) getStatus() queue.WorkerStatus {
	status := w.baseStatus
	status.Running = int(w.runningCount.Load())
	err := w.Ready()
	status.Ready = err == nil
	if err != nil {
		status.Reason = err.Error()
	}
	return status
}
