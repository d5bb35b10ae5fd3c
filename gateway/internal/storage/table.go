package storage

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
)

// A conflict is resolved within one round trip, so its backoff is much shorter than that for an outage.
const (
	initialConflictBackoff = 100 * time.Microsecond
	maxConflictBackoff     = 2 * time.Millisecond
)

var (
	// ErrConflict means that the record is no longer at the expected revision.
	ErrConflict = errors.New("record was modified concurrently")
	// ErrSkipWrite is returned by the modify function of Update to make Update succeed without a write.
	ErrSkipWrite = errors.New("record is unchanged")
)

// Table keeps the last record under each key. It uses a plain stream because a
// key-value bucket can read from a stale replica, and so miss a revocation.
type Table[T any] struct {
	// Optimistic makes Update try the record that this Table last wrote before it
	// reads, so an uncontended update takes one round trip. Set it before the first use.
	Optimistic bool

	client        *natsutil.Client
	stream        jetstream.Stream
	subjectPrefix string
	hashSeed      maphash.Seed
	stripes       [256]lockStripe
}

// lockStripe serializes this replica's updates of the keys that hash to it, and caches the last write.
type lockStripe struct {
	lock           chan struct{}
	cachedKey      string
	cachedData     []byte
	cachedRevision uint64
}

// OpenTable provisions a stream for one table.
func (b *Backend) OpenTable[T any](ctx context.Context, name string, retention time.Duration) (*Table[T], error) {
	stream, err := b.OpenStream(ctx, b.NewStreamConfig(name, retention))
	if err != nil {
		return nil, err
	}
	return b.NewTable[T](stream, name), nil
}

// NewTable returns the table on the subjects under name, which stream must contain.
func (b *Backend) NewTable[T any](stream jetstream.Stream, name string) *Table[T] {
	t := &Table[T]{
		client: b.client, stream: stream, subjectPrefix: b.FormatSubject(name) + ".", hashSeed: maphash.MakeSeed(),
	}
	for i := range t.stripes {
		t.stripes[i].lock = make(chan struct{}, 1)
	}
	return t
}

// Get returns the record under key. revision is 0 if there is none.
func (t *Table[T]) Get(ctx context.Context, key string) (record T, revision uint64, err error) {
	message, err := t.client.GetLastMessage(ctx, t.stream, t.subjectPrefix+key)
	if err != nil {
		return record, 0, fmt.Errorf("read %s: %w", t.subjectPrefix+key, err)
	}
	if message == nil {
		return record, 0, nil
	}
	record, err = DecodeRecord[T](message.Data)
	return record, message.Sequence, err
}

// Put stores record and returns its revision. It returns ErrConflict unless key is at expectedRevision.
func (t *Table[T]) Put(ctx context.Context, key string, record T, expectedRevision uint64) (uint64, error) {
	data, err := EncodeRecord(record)
	if err != nil {
		return 0, err
	}
	return t.PutEncoded(ctx, key, data, expectedRevision)
}

// PutEncoded is Put for a result of EncodeRecord.
func (t *Table[T]) PutEncoded(ctx context.Context, key string, data []byte, expectedRevision uint64) (uint64, error) {
	return t.publishRecord(ctx, key, data, jetstream.WithExpectLastSequencePerSubject(expectedRevision))
}

// Overwrite is Put for any current revision.
func (t *Table[T]) Overwrite(ctx context.Context, key string, record T) (uint64, error) {
	data, err := EncodeRecord(record)
	if err != nil {
		return 0, err
	}
	return t.publishRecord(ctx, key, data)
}

// Delete removes the record under key. It returns ErrConflict unless key is at expectedRevision.
func (t *Table[T]) Delete(ctx context.Context, key string, expectedRevision uint64) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	err := t.stream.DeleteMsg(ctx, expectedRevision)
	if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) { // That error has no typed cause.
		if _, revision, getErr := t.Get(ctx, key); getErr == nil && revision != expectedRevision {
			return ErrConflict
		}
	}
	if err != nil {
		return fmt.Errorf("delete %s: %w", t.subjectPrefix+key, err)
	}
	return nil
}

func (t *Table[T]) publishRecord(
	ctx context.Context, key string, data []byte, options ...jetstream.PublishOpt,
) (uint64, error) {
	message := &nats.Msg{Subject: t.subjectPrefix + key, Data: data}
	ack, err := t.client.PublishMessage(ctx, message, options...)
	if natsutil.IsSequenceConflict(err) {
		return 0, ErrConflict
	}
	if err != nil {
		return 0, fmt.Errorf("write %s: %w", message.Subject, err)
	}
	return ack.Sequence, nil
}

// Update applies modify atomically across replicas. It can call modify several
// times, and returns an error from modify only if modify received the current record.
// It retries only conflicts: after any other error, the write may have been applied.
func (t *Table[T]) Update(ctx context.Context, key string, modify func(*T) error) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	stripe := &t.stripes[maphash.String(t.hashSeed, key)%uint64(len(t.stripes))]
	select {
	case stripe.lock <- struct{}{}:
		defer func() { <-stripe.lock }()
	case <-ctx.Done():
		return fmt.Errorf("update %s: %w", t.subjectPrefix+key, ctx.Err())
	}

	if t.Optimistic && stripe.cachedKey == key {
		if record, err := DecodeRecord[T](stripe.cachedData); err == nil && modify(&record) == nil {
			if err := t.putAndCache(ctx, stripe, key, record, stripe.cachedRevision); !errors.Is(err, ErrConflict) {
				return err
			}
		}
	}
	return retryOnConflict(ctx, func() error {
		record, revision, err := t.Get(ctx, key)
		if err != nil {
			return err
		}
		if err := modify(&record); errors.Is(err, ErrSkipWrite) {
			return nil
		} else if err != nil {
			return err
		}
		return t.putAndCache(ctx, stripe, key, record, revision)
	})
}

// putAndCache is Put for a caller that holds stripe.lock.
func (t *Table[T]) putAndCache(ctx context.Context, stripe *lockStripe, key string, record T, revision uint64) error {
	stripe.cachedKey = ""
	data, err := EncodeRecord(record)
	if err != nil {
		return err
	}
	newRevision, err := t.PutEncoded(ctx, key, data, revision)
	if err != nil {
		return err
	}
	stripe.cachedKey = key
	stripe.cachedData = data
	stripe.cachedRevision = newRevision
	return nil
}

// retryOnConflict calls operation, with jittered backoff, until its result is not ErrConflict or ctx ends.
func retryOnConflict(ctx context.Context, operation func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := operation()
		if !errors.Is(err, ErrConflict) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval:     initialConflictBackoff,
		MaxInterval:         maxConflictBackoff,
		Multiplier:          backoff.DefaultMultiplier,
		RandomizationFactor: 1,
	}))
	return backoff.LastError(err)
}

// ListKeys returns the keys that match keyFilter, which can contain subject wildcards.
func (t *Table[T]) ListKeys(ctx context.Context, keyFilter string) (keys []string, err error) {
	info, err := t.stream.Info(ctx, jetstream.WithSubjectFilter(t.subjectPrefix+keyFilter))
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", t.subjectPrefix+keyFilter, err)
	}
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, t.subjectPrefix))
	}
	return keys, nil
}

// List returns the records under the keys that ListKeys returns.
func (t *Table[T]) List(ctx context.Context, keyFilter string) ([]T, error) {
	keys, err := t.ListKeys(ctx, keyFilter)
	if err != nil {
		return nil, err
	}
	var records []T
	for _, key := range keys {
		record, revision, err := t.Get(ctx, key)
		if err != nil {
			return nil, err
		}
		if revision != 0 {
			records = append(records, record)
		}
	}
	return records, nil
}

// HasRecords reports whether the table's stream contains any message. It reads no record.
func (t *Table[T]) HasRecords(ctx context.Context) (bool, error) {
	info, err := t.stream.Info(ctx)
	if err != nil {
		return false, fmt.Errorf("count %s>: %w", t.subjectPrefix, err)
	}
	return info.State.Msgs > 0, nil
}
