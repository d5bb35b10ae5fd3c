package natsutil

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/largebuffer"
)

// downloadHeartbeatInterval determines how soon a download resumes after chunks are lost.
const downloadHeartbeatInterval = time.Second

// ObjectTooLargeError means that an object is larger than the bucket's maxObjectBytes.
type ObjectTooLargeError struct{ Size, Limit uint64 }

func (e *ObjectTooLargeError) Error() string {
	return fmt.Sprintf("object is %d bytes, above the limit of %d", e.Size, e.Limit)
}

// Get returns the named object's content, after verifying its digest. The error wraps
// jetstream.ErrObjectNotFound if the object or the bucket does not exist, or an *ObjectTooLargeError.
func (b *Bucket) Get(ctx context.Context, name string) ([]byte, error) {
	return b.getObject(ctx, name, sha256.New())
}

// GetUnverified is Get for a caller that verifies the content with a digest of its own. It checks only the size.
func (b *Bucket) GetUnverified(ctx context.Context, name string) ([]byte, error) {
	return b.getObject(ctx, name, nil)
}

// getObject verifies the content with digest, unless that is nil.
func (b *Bucket) getObject(ctx context.Context, name string, digest hash.Hash) ([]byte, error) {
	data, err := b.client.RetryValue(ctx, func() ([]byte, error) {
		data, err := b.downloadObject(ctx, name, digest)
		_, tooLarge := errors.AsType[*ObjectTooLargeError](err)
		if err == nil || tooLarge || errors.Is(err, jetstream.ErrObjectNotFound) {
			return data, err
		}
		// A server failure can surface as a read timeout, a consumer error or a truncated object.
		return nil, fmt.Errorf("%w: %w", ErrTransient, err)
	})
	if err != nil {
		return nil, b.wrapDownloadError(err)
	}
	return data, nil
}

func (b *Bucket) downloadObject(ctx context.Context, name string, digest hash.Hash) ([]byte, error) {
	info, err := b.getObjectInfo(ctx, name)
	switch {
	case err != nil || info.Size == 0:
		return nil, err
	case digest == nil:
		return b.receiveChunks(ctx, info, io.Discard)
	}
	digest.Reset()
	data, err := b.receiveChunks(ctx, info, digest)
	if err != nil {
		return nil, err
	}
	return data, verifyDigest(info, digest)
}

// verifyDigest checks that digest, the hash of an object's content, equals the one in info.
func verifyDigest(info jetstream.ObjectInfo, digest hash.Hash) error {
	if expected, _ := jetstream.DecodeObjectDigest(info.Digest); !bytes.Equal(digest.Sum(nil), expected) {
		return jetstream.ErrDigestMismatch
	}
	return nil
}

func (b *Bucket) wrapDownloadError(err error) error {
	return fmt.Errorf("download from %s: %w", b.name, err)
}

// receiveChunks returns the concatenation of an object's chunks, and also writes each to digest.
func (b *Bucket) receiveChunks(ctx context.Context, info jetstream.ObjectInfo, digest io.Writer) ([]byte, error) {
	data := largebuffer.Make(int(info.Size))
	// The documented permissions allow only a push consumer, and only this older API has an ordered one.
	js, err := b.client.Conn().JetStream(nats.MaxWait(b.client.requestTimeout))
	if err != nil {
		return nil, err
	}
	chunks, err := js.SubscribeSync(formatChunkSubject(b.name, info.NUID),
		nats.OrderedConsumer(), nats.IdleHeartbeat(downloadHeartbeatInterval), nats.BindStream(b.spec.Config.Name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = chunks.Unsubscribe() }() // If this fails, the server deletes the inactive consumer.
	for {
		chunk, pendingCount, err := receiveChunk(ctx, chunks)
		if err != nil {
			return nil, err
		}
		size := uint64(len(data) + len(chunk))
		if size > info.Size || (size == info.Size) != (pendingCount == 0) {
			return nil, fmt.Errorf("the object's size is %d bytes, but got %d bytes with %d chunks pending",
				info.Size, size, pendingCount)
		}
		data = append(data, chunk...)
		_, _ = digest.Write(chunk) // A hash returns no error.
		if size == info.Size {
			return data, nil
		}
		largebuffer.LimitGarbage()
	}
}

// receiveChunk returns the next chunk, and the number of chunks that follow it in the stream.
func receiveChunk(ctx context.Context, chunks *nats.Subscription) (chunk []byte, pendingCount uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, transferIdleTimeout)
	defer cancel()
	msg, err := chunks.NextMsgWithContext(ctx)
	if err != nil {
		return nil, 0, err
	}
	metadata, err := msg.Metadata()
	if err != nil {
		return nil, 0, err
	}
	return msg.Data, metadata.NumPending, nil
}
