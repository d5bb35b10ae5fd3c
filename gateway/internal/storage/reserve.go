package storage

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
)

// The reserve is a stream of filler messages. When the account or the server is out
// of storage, they are deleted one by one to make room for an operator's records.
const (
	reserveName         = "reserve"
	reserveMessageCount = 32
	// maxReserveBytes is several times what concurrent uploads can store above a server's limit.
	maxReserveBytes = 8 << 20
)

// openReserve sets b.reserve, unless the server is embedded or does not allow another stream.
func (b *Backend) openReserve(ctx context.Context, storage natsutil.AccountStorage) error {
	if b.reserve != nil || b.client.Conn().Opts.InProcessServer != nil {
		return nil
	}
	b.reserveBytes = min(maxReserveBytes, storage.ComputeShare(getStoragePercent(reserveName)))
	stream, err := b.provisioner.EnsureStream(ctx, b.newStreamSpec(jetstream.StreamConfig{
		Name:        b.formatStreamName(reserveName),
		Description: "Storage that glovebox releases for keys and their audit records",
		Subjects:    []string{b.FormatSubject(reserveName)},
		MaxMsgs:     reserveMessageCount,
		Discard:     jetstream.DiscardNew,
	}))
	if _, rejected := errors.AsType[*jetstream.APIError](err); rejected || errors.Is(err, nats.ErrPermissionViolation) {
		return nil
	}
	b.reserve = stream
	return err
}

// refillReserve adds filler messages until the reserve is complete or a write fails.
func (b *Backend) refillReserve(ctx context.Context) {
	if b.reserve == nil {
		return
	}
	_, messageCount := b.inspectReserve(ctx)
	fillerBytes := min(b.reserveBytes/reserveMessageCount, b.client.Conn().MaxPayload())
	for ; messageCount < reserveMessageCount; messageCount++ {
		filler := &nats.Msg{Subject: b.FormatSubject(reserveName), Data: make([]byte, fillerBytes)}
		if _, err := b.client.PublishMessage(ctx, filler); err != nil {
			return
		}
	}
}

// inspectReserve returns the reserve and its message count, or nil and 0 if it cannot be read.
func (b *Backend) inspectReserve(ctx context.Context) (stream jetstream.Stream, messageCount uint64) {
	stream, _ = b.client.WithRetryTimeout(0).FindStream(ctx, b.formatStreamName(reserveName))
	if stream == nil {
		return nil, 0
	}
	return stream, stream.CachedInfo().State.Msgs
}

// handlePublishResult is the natsutil.PublishHook of b.client.
func (b *Backend) handlePublishResult(ctx context.Context, subject string, err error) (retry bool) {
	name, _, _ := strings.Cut(strings.TrimPrefix(subject, b.FormatSubject("")), ".")
	if name == auditName && !errors.Is(err, context.Canceled) {
		b.health.hasAuditFailed.Store(err != nil)
	}
	// The audit records of refused calls would use up the reserve.
	isEssential := name == usersName || name == replicasName || name == auditName && !b.isGateway.Load()
	if !isEssential || !natsutil.IsOutOfStorage(err) {
		return false
	}
	reserve, messageCount := b.inspectReserve(ctx)
	if messageCount == 0 {
		return false
	}
	return reserve.Purge(ctx, jetstream.WithPurgeSequence(reserve.CachedInfo().State.FirstSeq+1)) == nil
}
