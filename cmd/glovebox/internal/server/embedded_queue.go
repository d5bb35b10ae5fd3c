package server

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/queue"
)

// embeddedQueue is a NATS server in this process, and a queue client connected to it.
type embeddedQueue struct {
	natsServer *natsserver.Server
	client     *queue.Client
	settings   queue.Settings
}

// startEmbeddedQueue starts a NATS server and opens the queue on it. It sets
// settings.Ephemeral if config has no data directory.
func startEmbeddedQueue(
	ctx context.Context, config natsserver.Config, settings queue.Settings, options ...nats.Option,
) (*embeddedQueue, error) {
	natsServer, err := natsserver.Start(config)
	if err != nil {
		return nil, err
	}
	settings.Ephemeral = natsServer.IsEphemeral()
	q := &embeddedQueue{natsServer: natsServer, settings: settings}
	if q.client, err = q.connectClient(ctx, settings, options...); err != nil {
		natsServer.Close()
		return nil, err
	}
	return q, nil
}

func (q *embeddedQueue) connectClient(
	ctx context.Context, settings queue.Settings, extraOptions ...nats.Option,
) (*queue.Client, error) {
	isOnlyConnection := q.natsServer.IsEphemeral() && q.natsServer.URL() == ""
	// No command modifies a job after it is submitted, or a result.
	options := append(q.natsServer.ClientOptions(), jobstore.EnableLocalShortcuts(isOnlyConnection))
	return queue.Connect(ctx, queue.Config{Settings: settings}, append(options, extraOptions...)...)
}

// Close closes the client and then stops the server.
func (q *embeddedQueue) Close() {
	q.client.Close()
	q.natsServer.Close()
}
