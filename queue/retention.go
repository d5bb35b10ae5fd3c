package queue

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// FetchResultTTL returns how long the queue is certain to keep a result. That is 0 for an ephemeral queue.
func (c *Client) FetchResultTTL(ctx context.Context) (time.Duration, error) {
	info, err := c.store.NATS.RetryRequest(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) {
		return c.store.Results.Info(ctx)
	})
	if err != nil {
		return 0, fmt.Errorf("read the queue's result TTL: %w", err)
	}
	switch config := info.Config; {
	case config.Storage == jetstream.MemoryStorage:
		return 0, nil
	case config.MaxAge == 0:
		return math.MaxInt64, nil
	default:
		return config.MaxAge, nil
	}
}
