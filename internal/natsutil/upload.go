package natsutil

import (
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"
	"uuid"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	maxChunkBytes = 1 << 20
	// maxPendingChunks is the number of unacknowledged chunks that one upload may have.
	maxPendingChunks = 4
	// purgeTimeout bounds the deletion of failed uploads, which continues after the caller's context ends.
	purgeTimeout = 3 * time.Second
)

// Put stores the concatenation of parts as an object, and returns its name: name, with a unique suffix if name
// is already in use. An error for which IsFull is true is not retried.
//
// Put writes the Object Store format itself, because ObjectStore.Put has no flow control. During a leader
// election that method also resends chunks late and from a reused buffer, and reports a corrupt object as stored.
func (b *Bucket) Put(ctx context.Context, name string, parts ...[]byte) (string, error) {
	return b.PutWithTTL(ctx, name, 0, parts...)
}

// PutWithTTL is Put for an object that expires after ttl, which must be 0 or at least one second.
// The bucket's TTL applies instead if ttl is 0 or longer, or if the stream does not have AllowMsgTTL.
func (b *Bucket) PutWithTTL(ctx context.Context, name string, ttl time.Duration, parts ...[]byte) (string, error) {
	name, err := b.putObject(ctx, name, ttl, parts)
	if err != nil {
		return "", fmt.Errorf("upload to %s: %w", b.name, err)
	}
	return name, nil
}

func (b *Bucket) putObject(ctx context.Context, name string, ttl time.Duration, parts [][]byte) (string, error) {
	var stream jetstream.Stream
	existing, err := b.client.RetryValue(ctx, func() (_ *jetstream.RawStreamMsg, err error) {
		if stream, err = b.getStream(ctx); err != nil {
			return nil, err
		}
		return b.client.GetLastMessage(ctx, stream, formatMetadataSubject(b.name, encodeObjectName(name)))
	})
	if err != nil {
		return "", err
	}
	if existing != nil {
		name += "." + uuid.New().String()
	}
	// The content is hashed once for all attempts, while the first one sends it.
	getDigest := sync.OnceValue(func() string { return computeDigest(parts) })
	go getDigest()
	defer getDigest()
	source := uploadSource{name: name, parts: parts, getDigest: getDigest}
	config := stream.CachedInfo().Config
	source.chunkBytes = b.computeChunkBytes(config)
	if ttl > 0 && config.AllowMsgTTL && (config.MaxAge == 0 || ttl < config.MaxAge) {
		source.options = []jetstream.PublishOpt{jetstream.WithMsgTTL(ttl)}
	}
	var failedUploadIDs []string
	err = b.client.Retry(ctx, func() error {
		// The prefix lets Delete find the chunks of an upload that stored no metadata.
		uploadID := encodeObjectName(name) + "." + uuid.New().String()
		err := b.uploadObject(ctx, uploadID, source)
		if err != nil {
			failedUploadIDs = append(failedUploadIDs, uploadID)
		}
		if IsFull(err) {
			return MarkPermanent(err)
		}
		return err
	})
	b.purgeUploads(ctx, stream, failedUploadIDs)
	return name, err
}

// purgeUploads deletes the chunks of uploadIDs. If that fails, they expire with the bucket's TTL.
func (b *Bucket) purgeUploads(ctx context.Context, stream jetstream.Stream, uploadIDs []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), purgeTimeout)
	defer cancel()
	for _, uploadID := range uploadIDs {
		_ = b.client.Retry(ctx, func() error { return b.purgeChunks(ctx, stream, uploadID) })
	}
}

// uploadSource is what all attempts to upload one object have in common.
type uploadSource struct {
	name       string
	parts      [][]byte
	getDigest  func() string
	chunkBytes int64
	options    []jetstream.PublishOpt
}

// computeChunkBytes returns nearly the largest chunk size, because a server that syncs every write does so per chunk.
func (b *Bucket) computeChunkBytes(config jetstream.StreamConfig) int64 {
	maxPayload := b.client.Conn().MaxPayload()
	if config.Replicas > 1 || !config.AllowDirect {
		// The leader returns a chunk in base64, and a leaf node rejects a reply above maxPayload.
		return min(maxChunkBytes, maxPayload*11/16)
	}
	return min(maxChunkBytes, maxPayload*15/16)
}

// uploadObject sends each chunk once, and publishes the metadata only after all chunks are stored in order.
func (b *Bucket) uploadObject(ctx context.Context, uploadID string, source uploadSource) error {
	// Chunks are copied, because the stopped timer of a PubAckFuture would keep a slice of parts from being collected.
	chunk := make([]byte, source.chunkBytes)
	chunkSubject := formatChunkSubject(b.name, uploadID)
	chunkOptions := append(slices.Clip(source.options), jetstream.WithRetryAttempts(0))
	var window ackWindow
	for unsent := net.Buffers(slices.Clone(source.parts)); len(unsent) > 0; {
		size, _ := unsent.Read(chunk) // Read fails only with io.EOF.
		if size == 0 {
			break
		}
		ack, err := b.client.js.PublishAsync(chunkSubject, chunk[:size], chunkOptions...)
		if err != nil {
			return err
		}
		window.index = window.index.appendChunk(0, chunk[:size])
		window.pending = append(window.pending, ack)
		if err := window.waitForAcks(ctx, maxPendingChunks); err != nil {
			return err
		}
	}
	if err := window.waitForAcks(ctx, 0); err != nil {
		return err
	}
	index := window.index
	info := jetstream.ObjectInfo{
		Bucket: b.name, NUID: uploadID, Name: source.name, Digest: source.getDigest(),
		Size: uint64(index.getStartOffset(len(index))), Chunks: uint32(len(index)),
		Opts: &jetstream.ObjectMetaOptions{ChunkSize: uint32(len(chunk))},
	}
	// With a small max_payload, the index of a large object does not fit in a message. Open then rebuilds it.
	if encoded := encodeIndex(uploadID, index); len(encoded) <= len(chunk)/2 {
		info.Metadata = map[string]string{indexMetadataKey: encoded}
	}
	return b.publishMetadata(ctx, info, source.options...)
}

func computeDigest(parts [][]byte) string {
	digest := sha256.New()
	for _, part := range parts {
		digest.Write(part)
	}
	return jetstream.GetObjectDigestValue(digest)
}

func (b *Bucket) publishMetadata(
	ctx context.Context, info jetstream.ObjectInfo, options ...jetstream.PublishOpt,
) error {
	metadata, err := json.Marshal(info)
	if err != nil {
		return err
	}
	_, err = b.client.PublishMessage(ctx, &nats.Msg{
		Subject: formatMetadataSubject(b.name, encodeObjectName(info.Name)),
		Header:  nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}},
		Data:    metadata,
	}, options...)
	return err
}

// ackWindow holds the pending acknowledgements of one upload, in chunk order.
type ackWindow struct {
	pending      []jetstream.PubAckFuture
	lastSequence uint64
	// index has an entry for each chunk that was sent. An acknowledgement sets the entry's sequence.
	index chunkIndex
}

// waitForAcks blocks until at most maxPending acknowledgements are pending. It fails if chunks were reordered.
func (w *ackWindow) waitForAcks(ctx context.Context, maxPending int) error {
	for ; len(w.pending) > maxPending; w.pending = w.pending[1:] {
		select {
		case ack := <-w.pending[0].Ok():
			if ack.Sequence <= w.lastSequence {
				return fmt.Errorf("%w: chunk sequence %d is not above %d", ErrTransient, ack.Sequence, w.lastSequence)
			}
			w.lastSequence = ack.Sequence
			w.index[len(w.index)-len(w.pending)].sequence = ack.Sequence
		case err := <-w.pending[0].Err():
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
