// Package natsutil is the JetStream access layer of the queue and the gateway: retries during an outage,
// request timeouts, error classification, stream provisioning and large objects.
//
// It trusts the NATS server. It does not interpret message bodies, and it bounds the size of a download.
package natsutil

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// DefaultRequestTimeout bounds one round trip, so that a request whose reply is lost is retried soon.
	DefaultRequestTimeout = 4 * time.Second
	// DefaultRetryTimeout is longer than a leader election or a cluster restart.
	DefaultRetryTimeout = time.Minute
)

// Client is a JetStream context with a request timeout and a retry timeout. It is safe for concurrent use.
type Client struct {
	js             *guardedPublisher
	requestTimeout time.Duration
	retryTimeout   time.Duration
	publishHook    PublishHook
}

// PublishHook is called with the result of each attempt of PublishMessage. If it returns true, it has removed the
// cause of err, and the message is published again.
type PublishHook func(ctx context.Context, subject string, err error) (retry bool)

// NewClient returns a client with the default timeouts. It sends no request, and does not own conn.
func NewClient(conn *nats.Conn) (*Client, error) {
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(transferIdleTimeout))
	if err != nil {
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return &Client{
		js: newGuardedPublisher(js), requestTimeout: DefaultRequestTimeout, retryTimeout: DefaultRetryTimeout,
	}, nil
}

// WithRequestTimeout returns a copy of c that limits each request to timeout.
func (c *Client) WithRequestTimeout(timeout time.Duration) *Client {
	clone := *c
	clone.requestTimeout = timeout
	return &clone
}

// WithRetryTimeout returns a copy of c that stops retrying after timeout. Zero allows a single attempt.
func (c *Client) WithRetryTimeout(timeout time.Duration) *Client {
	clone := *c
	clone.retryTimeout = timeout
	return &clone
}

// WithPublishHook returns a copy of c that calls hook.
func (c *Client) WithPublishHook(hook PublishHook) *Client {
	clone := *c
	clone.publishHook = hook
	return &clone
}

// Conn returns the NATS connection.
func (c *Client) Conn() *nats.Conn { return c.js.Conn() }

// JetStream returns the underlying JetStream context.
func (c *Client) JetStream() jetstream.JetStream { return c.js }

// Close removes the subscription for upload acknowledgements, which c shares with its copies.
// The connection stays open.
func (c *Client) Close() { c.js.CleanupPublisher() }

// SendRequest calls request once, with a context that expires after the request timeout.
func (c *Client) SendRequest[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, c.requestTimeout)
	defer cancel()
	return request(ctx)
}

// PublishMessage appends msg to the stream that holds its subject. It does not retry an outage.
func (c *Client) PublishMessage(
	ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt,
) (*jetstream.PubAck, error) {
	return c.SendRequest(ctx, func(ctx context.Context) (*jetstream.PubAck, error) {
		for {
			ack, err := c.js.PublishMsg(ctx, msg, options...)
			if c.publishHook == nil || !c.publishHook(ctx, msg.Subject, err) {
				return ack, err
			}
		}
	})
}

// GetLastMessage returns the newest message that matches subject, or nil if there is none. It makes one attempt.
func (c *Client) GetLastMessage(
	ctx context.Context, stream jetstream.Stream, subject string,
) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, c.requestTimeout)
	defer cancel()
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return nil, nil
	case errors.Is(err, nats.ErrNoResponders):
		// Adding replicas turns AllowDirect off. Info refreshes the cached setting for the next attempt.
		_, _ = stream.Info(ctx)
	}
	return msg, err
}
