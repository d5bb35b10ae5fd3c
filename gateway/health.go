package gateway

import (
	"context"
	"errors"
	"fmt"

	"github.com/glovebox/glovebox/gateway/internal/inflight"
)

// CheckHealth returns an error if the gateway is closed, is disconnected from NATS, or cannot store a new call.
// It probes the storage at most once a second, and can block for a few seconds while it does.
func (g *Gateway) CheckHealth() error {
	if g.registry.IsClosed() {
		return inflight.ErrShuttingDown
	}
	if !g.backend.Client().Conn().IsConnected() {
		return errors.New("not connected to NATS")
	}
	if err := g.backend.CheckWritable(context.Background()); err != nil {
		return fmt.Errorf("calls cannot be stored: %w", err)
	}
	return nil
}
