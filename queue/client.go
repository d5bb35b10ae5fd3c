// Package queue is the caller's client of the job queue, which runs on NATS JetStream. Once a submit is
// acknowledged, the job gets exactly one result.
//
// The package trusts the NATS account that it is given, and decodes every result as untrusted input.
// docs/protocol.md specifies the wire format.
package queue

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/profiles"
)

// flushTimeout bounds the final flush in Close.
const flushTimeout = 2 * time.Second

// Client submits jobs and retrieves their results. It is safe for concurrent use.
type Client struct {
	store    *jobstore.Store
	tracker  *tracker
	ownsConn bool
}

// Connect dials NATS, and creates the queue there if it does not exist.
// extraOptions are applied after the options that config implies.
func Connect(ctx context.Context, config Config, extraOptions ...nats.Option) (*Client, error) {
	options, err := config.buildNATSOptions()
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(config.URL, append(options, extraOptions...)...)
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		// A *url.Error contains the URL, including its password.
		return nil, errors.New("connect to NATS: the URL is malformed; write nats://user:password@host:4222, " +
			"with any of , / ? # % and space in the password percent-encoded")
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	client, err := New(ctx, conn, config.Settings)
	if err != nil {
		conn.Close()
		return nil, err
	}
	client.ownsConn = true
	return client, nil
}

// New is Connect for a connection that the caller owns and closes.
func New(ctx context.Context, conn *nats.Conn, settings Settings) (*Client, error) {
	store, err := jobstore.Open(ctx, conn, jobstore.Settings(settings), resolveBuiltinProfile)
	if err != nil {
		return nil, err
	}
	client := &Client{store: store}
	client.tracker = newTracker(client)
	return client, nil
}

func resolveBuiltinProfile(name string) (string, error) {
	profile, err := profiles.Builtin().Get(name)
	if err != nil {
		return "", err
	}
	return profile.Name, nil
}

// Conn returns the client's NATS connection.
func (c *Client) Conn() *nats.Conn { return c.store.Conn() }

// Close releases the client, and closes its connection if Connect opened it. Submitted jobs are not affected.
func (c *Client) Close() error {
	c.tracker.closeLender()
	c.store.NATS.Close()
	if !c.ownsConn {
		return nil
	}
	conn := c.Conn()
	defer conn.Close()
	if !conn.IsConnected() {
		return nil
	}
	return conn.FlushTimeout(flushTimeout)
}
