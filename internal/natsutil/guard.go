package natsutil

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// forcedReconnectInterval limits how often a client leaves a server that is too old.
const forcedReconnectInterval = time.Second

// DiskGuard admits writes to a server on this host by the free space of its disk. A stream that has had a write
// error rejects all writes until its server restarts, so a write that may not fit must not be sent.
type DiskGuard interface {
	// AdmitWrite returns an error that wraps ErrDiskFull if a message must not be stored on subject.
	// size includes the other messages that the client has in flight.
	AdmitWrite(subject string, size int) error
	// CountAvailableBytes returns how many more bytes of jobs and results fit. ok is false if that is unknown.
	CountAvailableBytes() (availableBytes int64, ok bool)
}

// guardCarrier attaches a DiskGuard to the options of a connection.
type guardCarrier struct {
	*net.Dialer
	guard DiskGuard
}

// WithDiskGuard returns a connection option with which every Client on that connection asks guard before it publishes.
func WithDiskGuard(guard DiskGuard) nats.Option {
	return nats.SetCustomDialer(guardCarrier{Dialer: &net.Dialer{Timeout: nats.DefaultTimeout}, guard: guard})
}

// CountAvailableDiskBytes is DiskGuard.CountAvailableBytes. ok is false if the connection has no guard.
func (c *Client) CountAvailableDiskBytes() (availableBytes int64, ok bool) {
	if c.js.diskGuard == nil {
		return 0, false
	}
	return c.js.diskGuard.CountAvailableBytes()
}

// CheckWrite returns the error with which c would refuse to publish size bytes on subject. It sends nothing.
func (c *Client) CheckWrite(subject string, size int) error { return c.js.admitWrite(subject, size) }

// guardedPublisher is a JetStream context that checks the server's version and its disk before each publish.
type guardedPublisher struct {
	jetstream.JetStream
	diskGuard DiskGuard
	// publishingBytes is the size of the messages whose publish call has not returned.
	publishingBytes atomic.Int64
	requiredVersion Version
	acceptedVersion atomic.Pointer[string]
	// lastReconnectTime is that of the last forced reconnection.
	lastReconnectTime atomic.Pointer[time.Time]
}

func newGuardedPublisher(js jetstream.JetStream) *guardedPublisher {
	carrier, _ := js.Conn().Opts.CustomDialer.(guardCarrier)
	return &guardedPublisher{JetStream: js, diskGuard: carrier.guard}
}

func (p *guardedPublisher) admitWrite(subject string, size int) error {
	if err := p.checkConnectedVersion(); err != nil {
		// Another server of the cluster may be recent enough.
		last := p.lastReconnectTime.Load()
		isDue := last == nil || time.Since(*last) > forcedReconnectInterval
		if isDue && p.lastReconnectTime.CompareAndSwap(last, new(time.Now())) {
			_ = p.Conn().ForceReconnect() // It fails only on a closed connection.
		}
		return fmt.Errorf("%w: %w", ErrTransient, err)
	}
	if p.requiredVersion != (Version{}) && p.Conn().IsReconnecting() {
		// The connection would buffer the message, and send it to a server whose version is not known yet.
		return nats.ErrConnectionReconnecting
	}
	if p.diskGuard == nil {
		return nil
	}
	return p.diskGuard.AdmitWrite(subject, size)
}

// Publish implements jetstream.Publisher.
func (p *guardedPublisher) Publish(
	ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt,
) (*jetstream.PubAck, error) {
	return p.PublishMsg(ctx, &nats.Msg{Subject: subject, Data: data}, options...)
}

// PublishMsg implements jetstream.Publisher.
func (p *guardedPublisher) PublishMsg(
	ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt,
) (*jetstream.PubAck, error) {
	if err := p.waitUntilConnected(ctx); err != nil {
		return nil, err
	}
	unstoredBytes := p.publishingBytes.Add(int64(len(msg.Data)))
	defer p.publishingBytes.Add(-int64(len(msg.Data)))
	if err := p.admitWrite(msg.Subject, int(unstoredBytes)); err != nil {
		return nil, err
	}
	return p.JetStream.PublishMsg(ctx, msg, options...)
}

// waitUntilConnected blocks during a reconnection, as a buffered publish would.
func (p *guardedPublisher) waitUntilConnected(ctx context.Context) error {
	conn := p.Conn()
	if !conn.IsReconnecting() {
		return nil
	}
	statuses := conn.StatusChanged(nats.CONNECTED, nats.CLOSED)
	defer conn.RemoveStatusListener(statuses)
	for conn.IsReconnecting() {
		select {
		case <-statuses:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// PublishAsync implements jetstream.Publisher.
func (p *guardedPublisher) PublishAsync(
	subject string, data []byte, options ...jetstream.PublishOpt,
) (jetstream.PubAckFuture, error) {
	return p.PublishMsgAsync(&nats.Msg{Subject: subject, Data: data}, options...)
}

// PublishMsgAsync implements jetstream.Publisher.
func (p *guardedPublisher) PublishMsgAsync(
	msg *nats.Msg, options ...jetstream.PublishOpt,
) (jetstream.PubAckFuture, error) {
	unstoredBytes := p.publishingBytes.Add(int64(len(msg.Data)))
	defer p.publishingBytes.Add(-int64(len(msg.Data)))
	// Only chunks are published asynchronously, and nearly all have the same size.
	if err := p.admitWrite(msg.Subject, int(unstoredBytes)+p.PublishAsyncPending()*len(msg.Data)); err != nil {
		return nil, err
	}
	return p.JetStream.PublishMsgAsync(msg, options...)
}
