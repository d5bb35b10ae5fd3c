package natsutil

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	accountInfoSubject = jetstream.DefaultAPIPrefix + "INFO"
	streamUpdatePrefix = jetstream.DefaultAPIPrefix + "STREAM.UPDATE."
)

// isPublishPermitted reports whether the connection's user may publish to a JetStream API subject. ctx must have
// a deadline. A forbidden request gets no reply, so this takes one round trip where the request would time out.
func (c *Client) isPublishPermitted(ctx context.Context, apiSubject string) (bool, error) {
	conn := c.Conn()
	previousErr := conn.LastError()
	// JetStream does nothing for an empty message. The server reports a violation before it answers the flush.
	if err := conn.Publish(apiSubject, nil); err != nil {
		return false, err
	}
	if err := conn.FlushWithContext(ctx); err != nil {
		return false, err
	}
	return findNewViolation(conn, previousErr) == nil, nil
}

// findNewViolation returns the last error of conn, if that is a permission violation other than previousErr.
func findNewViolation(conn *nats.Conn, previousErr error) error {
	if err := conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) && !errors.Is(err, previousErr) {
		return err
	}
	return nil
}
