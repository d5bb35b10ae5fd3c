package storage

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
)

const (
	// healthTTL is how long the result of a probe is reused, which bounds the work that an anonymous client can cause.
	healthTTL = time.Second
	// inspectionTimeout bounds the inspection of the streams, and probeTimeout the writes that follow it.
	inspectionTimeout = 500 * time.Millisecond
	probeTimeout      = 3 * time.Second
	// probeBytes is a disk block, so that a probe does not fit in the unused end of a file.
	probeBytes = 4096
)

// healthState caches the last probe.
type healthState struct {
	probing    sync.Mutex
	lastResult atomic.Pointer[probeResult]
	// hasAuditFailed is true if the last write to the audit log failed.
	hasAuditFailed atomic.Bool
}

type probeResult struct {
	err    error
	expiry time.Time
}

// CheckWritable returns an error with the cause if a new call cannot be stored. It is safe for concurrent use.
// It sends at most one probe per healthTTL, and returns the previous result while another caller is probing.
func (b *Backend) CheckWritable(ctx context.Context) error {
	last := b.health.lastResult.Load()
	if last == nil {
		b.health.probing.Lock()
	} else if time.Now().Before(last.expiry) || !b.health.probing.TryLock() {
		return last.err
	}
	defer b.health.probing.Unlock()
	if current := b.health.lastResult.Load(); current != last {
		return current.err
	}
	// The result is shared, so one caller's cancellation must not decide it.
	err := b.probeStorage(context.WithoutCancel(ctx))
	b.health.lastResult.Store(&probeResult{err: err, expiry: time.Now().Add(healthTTL)})
	return err
}

func (b *Backend) probeStorage(ctx context.Context) error {
	if err := b.client.CheckWrite(jobstore.FormatJobsFilter(b.prefix), probeBytes); err != nil {
		return err
	}
	if err := b.inspectStreams(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probe := &nats.Msg{Subject: b.FormatSubject(callsName) + ".health", Data: make([]byte, probeBytes)}
	if _, err := b.client.PublishMessage(ctx, probe); err != nil {
		return fmt.Errorf("write to stream %s: %w", b.formatStreamName(callsName), err)
	}
	// The audit stream keeps each message, so it is probed only until a write succeeds. No query matches the subject.
	if b.health.hasAuditFailed.Load() {
		probe = &nats.Msg{Subject: b.FormatSubject(auditName) + ".health"}
		if _, err := b.client.PublishMessage(ctx, probe); err != nil {
			return fmt.Errorf("write to stream %s: %w", b.formatStreamName(auditName), err)
		}
	}
	b.refillReserve(ctx)
	return nil
}

// inspectStreams returns an error if a stream that every call needs is full or has had a write error.
// It ignores a stream that it cannot read: the gateway may have no queue, or no permission.
func (b *Backend) inspectStreams(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, inspectionTimeout)
	defer cancel()
	for _, name := range []string{
		b.formatStreamName(callsName), b.formatStreamName(auditName),
		jobstore.FormatJobsStreamName(b.prefix), jobstore.FormatResultsStreamName(b.prefix),
	} {
		stream, err := b.client.JetStream().Stream(ctx, name)
		if err != nil {
			continue
		}
		config, usedBytes := stream.CachedInfo().Config, int64(stream.CachedInfo().State.Bytes)
		if config.Discard == jetstream.DiscardNew && config.MaxBytes > 0 && usedBytes+probeBytes > config.MaxBytes {
			return fmt.Errorf("stream %s is full: it holds %d bytes, and max_bytes is %d", name, usedBytes, config.MaxBytes)
		}
		// A replicated stream elects another leader after a write error.
		if config.Replicas == 1 && !config.DenyDelete && hasDiskFullError(ctx, stream) {
			return fmt.Errorf("stream %s has run out of disk space, and rejects writes until nats-server restarts", name)
		}
	}
	return nil
}

// hasDiskFullError reports whether stream has had ENOSPC or EDQUOT. The server does not reply to a publish then,
// but it reports that error, as text only, for the deletion of a message that cannot exist.
func hasDiskFullError(ctx context.Context, stream jetstream.Stream) bool {
	err := stream.DeleteMsg(ctx, math.MaxInt64)
	return errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) &&
		(strings.Contains(err.Error(), "no space left on device") || strings.Contains(err.Error(), "quota exceeded"))
}
