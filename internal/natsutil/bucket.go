package natsutil

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

const (
	bucketStreamPrefix = "OBJ_"
	// transferIdleTimeout ends an upload or a download that makes no progress.
	transferIdleTimeout = 10 * time.Second
)

// Bucket stores large objects in the NATS Object Store format, so any NATS client can read and write them.
// Its methods retry during an outage, and are safe for concurrent use.
type Bucket struct {
	client         *Client
	name           string
	spec           StreamSpec
	maxObjectBytes uint64
	fetchSlots     *semaphore.Weighted
	objectCaches

	mu     sync.Mutex
	stream jetstream.Stream
}

// NewBucketStreamConfig returns the configuration of the stream that backs the named bucket.
func NewBucketStreamConfig(bucketName string, ttl time.Duration) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        bucketStreamPrefix + bucketName,
		Subjects:    []string{formatChunkSubject(bucketName, ">"), formatMetadataSubject(bucketName, ">")},
		Discard:     jetstream.DiscardNew,
		AllowRollup: true,
		MaxAge:      ttl,
	}
}

// NewBucket returns the bucket that spec describes. spec.Config must come from NewBucketStreamConfig.
// The stream is provisioned by the first call of EnsureStream, Put or Delete.
// Get and Open reject an object that is larger than maxObjectBytes.
func (c *Client) NewBucket(spec StreamSpec, maxObjectBytes uint64) *Bucket {
	name := strings.TrimPrefix(spec.Config.Name, bucketStreamPrefix)
	return &Bucket{
		client: c, name: name, spec: spec, maxObjectBytes: maxObjectBytes,
		fetchSlots: semaphore.NewWeighted(maxPendingFetches), objectCaches: newObjectCaches(),
	}
}

// Name returns the bucket's name.
func (b *Bucket) Name() string { return b.name }

// EnsureStream provisions the bucket's stream, and retries for up to retryTimeout.
func (b *Bucket) EnsureStream(ctx context.Context, retryTimeout time.Duration) error {
	_, err := b.client.WithRetryTimeout(retryTimeout).RetryRequest(ctx, b.getStream)
	return err
}

// Delete removes the named object, or the chunks of an interrupted upload of it.
// An empty name or a missing object is not an error.
func (b *Bucket) Delete(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	return b.client.Retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, b.client.requestTimeout)
		defer cancel()
		stream, err := b.getStream(ctx)
		if err != nil {
			return err
		}
		uploadID, err := b.markDeleted(ctx, name)
		if err != nil {
			return err
		}
		prefix := encodeObjectName(name) + "."
		if uploadID != "" && !strings.HasPrefix(uploadID, prefix) { // Another client stored the object.
			if err := b.purgeChunks(ctx, stream, uploadID); err != nil {
				return err
			}
		}
		return b.purgeChunks(ctx, stream, prefix+"*")
	})
}

// markDeleted replaces the object's metadata with a delete marker, and returns its upload ID, or "" if it has none.
func (b *Bucket) markDeleted(ctx context.Context, name string) (uploadID string, err error) {
	info, err := b.getMetadata(ctx, name)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return "", nil
	}
	if err != nil || info.Deleted {
		return info.NUID, err
	}
	return info.NUID, b.publishMetadata(ctx, jetstream.ObjectInfo{
		Bucket: b.name, NUID: info.NUID, Name: name, Deleted: true,
	})
}

// getStream returns the bucket's stream, and provisions it on first use.
func (b *Bucket) getStream(ctx context.Context) (_ jetstream.Stream, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stream == nil {
		b.stream, err = b.client.provisionStream(ctx, b.spec)
	}
	return b.stream, err
}

// getExistingStream is getStream for a reader: it creates nothing, and can fail with jetstream.ErrStreamNotFound.
func (b *Bucket) getExistingStream(ctx context.Context) (jetstream.Stream, error) {
	b.mu.Lock()
	stream := b.stream
	b.mu.Unlock()
	if stream != nil {
		return stream, nil
	}
	return b.client.js.Stream(ctx, b.spec.Config.Name)
}

// purgeChunks deletes the chunks of the uploads that match uploadID, which may contain a wildcard.
func (b *Bucket) purgeChunks(ctx context.Context, stream jetstream.Stream, uploadID string) error {
	return stream.Purge(ctx, jetstream.WithPurgeSubject(formatChunkSubject(b.name, uploadID)))
}

func formatChunkSubject(bucketName, uploadID string) string {
	return "$O." + bucketName + ".C." + uploadID
}

func formatMetadataSubject(bucketName, encodedName string) string {
	return "$O." + bucketName + ".M." + encodedName
}

// encodeObjectName returns the subject token that the Object Store format uses for an object's name.
func encodeObjectName(name string) string { return base64.URLEncoding.EncodeToString([]byte(name)) }
