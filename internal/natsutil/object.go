package natsutil

import (
	"context"
	"errors"
	"fmt"

	"github.com/jellydator/ttlcache/v3"
	"github.com/nats-io/nats.go/jetstream"
)

// Limits on the caches of one bucket.
const (
	maxCachedChunkBytes = 16 << 20
	maxCachedIndexBytes = 8 << 20
	// cacheEntryBytes is the approximate overhead of one entry.
	cacheEntryBytes = 512
)

// Object is a stored object that can be read in ranges. It is safe for concurrent use.
type Object struct {
	bucket *Bucket
	stream jetstream.Stream
	// info has only the upload ID, the size and the digest.
	info  jetstream.ObjectInfo
	index chunkIndex
}

// chunkKey identifies a chunk's content, because an upload ID is never reused.
type chunkKey struct {
	uploadID string
	sequence uint64
}

// objectCaches holds what the readers of a bucket would otherwise fetch repeatedly.
type objectCaches struct {
	// partialChunks has verified chunks of which a reader may have needed only a part, since other ranges share them.
	partialChunks *ttlcache.Cache[chunkKey, []byte]
	// scannedIndexes has the results of scanChunks, by upload ID.
	scannedIndexes *ttlcache.Cache[string, chunkIndex]
}

func newObjectCaches() objectCaches {
	return objectCaches{
		partialChunks: ttlcache.New(ttlcache.WithMaxCost(maxCachedChunkBytes,
			func(item ttlcache.CostItem[chunkKey, []byte]) uint64 {
				return uint64(cacheEntryBytes + cap(item.Value))
			})),
		scannedIndexes: ttlcache.New(ttlcache.WithMaxCost(maxCachedIndexBytes,
			func(item ttlcache.CostItem[string, chunkIndex]) uint64 {
				return uint64(cacheEntryBytes + chunkEntryBytes*cap(item.Value))
			})),
	}
}

// Open returns the named object. Its errors are those of Get.
//
// It reads only the metadata of an object that Put stored with an index. It reads and verifies any other object
// in full, one chunk at a time, and caches the resulting index.
func (b *Bucket) Open(ctx context.Context, name string) (*Object, error) {
	object := &Object{bucket: b}
	info, err := b.client.RetryValue(ctx, func() (info jetstream.ObjectInfo, err error) {
		if info, err = b.getObjectInfo(ctx, name); err == nil {
			object.stream, err = b.client.SendRequest(ctx, b.getExistingStream)
		}
		return info, err
	})
	if err == nil && info.Size > 0 {
		object.info = jetstream.ObjectInfo{NUID: info.NUID, Size: info.Size, Digest: info.Digest}
		if object.index = decodeIndex(info); object.index == nil {
			object.index, err = b.loadScannedIndex(ctx, object.stream, info)
		}
	}
	if err != nil {
		return nil, b.wrapDownloadError(err)
	}
	return object, nil
}

// Size returns the object's size in bytes.
func (o *Object) Size() int64 { return o.index.getStartOffset(len(o.index)) }

// CountMemoryBytes returns the approximate memory that o takes.
func (o *Object) CountMemoryBytes() int64 {
	return int64(len(o.info.NUID) + chunkEntryBytes*cap(o.index))
}

// loadChunk returns chunk i, after verifying it. The caller must not modify it.
func (o *Object) loadChunk(ctx context.Context, i int, isPartial bool) ([]byte, error) {
	sequence := o.index[i].sequence
	key := chunkKey{o.info.NUID, sequence}
	if cached := o.bucket.partialChunks.Get(key); cached != nil && int64(len(cached.Value())) == o.index.getSize(i) {
		return cached.Value(), nil
	}
	chunk, err := o.fetchChunk(ctx, i, sequence)
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrDigestMismatch) {
		// Copying a bucket's messages to another stream changes their sequences.
		scanned, _ := o.bucket.loadScannedIndex(ctx, o.stream, o.info)
		if len(scanned) == len(o.index) && scanned[i].sequence != sequence {
			chunk, err = o.fetchChunk(ctx, i, scanned[i].sequence)
		}
	}
	if err == nil && isPartial {
		o.bucket.partialChunks.Set(key, chunk, ttlcache.NoTTL)
	}
	return chunk, err
}

// fetchChunk returns the message at sequence, if it has the size and the checksum of chunk i.
func (o *Object) fetchChunk(ctx context.Context, i int, sequence uint64) ([]byte, error) {
	msg, err := o.bucket.fetchMessage(ctx, o.stream, messageRequest{Sequence: sequence})
	if err != nil {
		return nil, err
	}
	if int64(len(msg.Data)) != o.index.getSize(i) || computeChecksum(msg.Data) != o.index[i].checksum {
		return nil, fmt.Errorf("%w: chunk %d, at sequence %d, is corrupt", jetstream.ErrDigestMismatch, i, sequence)
	}
	return msg.Data, nil
}
