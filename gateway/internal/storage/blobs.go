package storage

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/glovebox/glovebox/internal/natsutil"
)

const (
	// maxBlobBytes bounds a download. It is far above the default limits on a call's arguments and outcome.
	maxBlobBytes = 4 << 30
	// maxRetentionMargin makes a blob expire after the record that refers to it, which is written later.
	maxRetentionMargin = time.Hour
)

// BlobStore holds values that are too large for a record.
type BlobStore struct {
	// uploads retries during an outage. downloads makes one attempt, because the caller can poll again.
	uploads, downloads *natsutil.Bucket
}

// OpenBlobStore provisions the object store for the blobs of records that are kept for recordRetention.
func (b *Backend) OpenBlobStore(ctx context.Context, recordRetention time.Duration) (*BlobStore, error) {
	retention := recordRetention + min(recordRetention, maxRetentionMargin)
	config := natsutil.NewBucketStreamConfig(b.formatStreamName("blobs"), retention)
	config.AllowDirect = true // A blob is immutable, so no replica has a stale version of it.
	spec := b.newStreamSpec(config)
	store := &BlobStore{
		uploads:   b.provisioner.WithRetryTimeout(natsutil.DefaultRetryTimeout).NewBucket(spec, maxBlobBytes),
		downloads: b.client.WithRetryTimeout(0).NewBucket(spec, maxBlobBytes),
	}
	if err := store.uploads.EnsureStream(ctx, b.provisionTimeout); err != nil {
		return nil, err
	}
	return store, nil
}

// Put stores the concatenation of parts under a random name, and returns that name.
func (s *BlobStore) Put(ctx context.Context, parts ...[]byte) (name string, err error) {
	name = rand.Text()
	return name, s.PutNamed(ctx, name, parts...)
}

// PutNamed is Put for a unique name, which the caller can record before the blob exists.
func (s *BlobStore) PutNamed(ctx context.Context, name string, parts ...[]byte) error {
	if _, err := s.uploads.Put(ctx, name, parts...); err != nil {
		return fmt.Errorf("store a blob: %w", err)
	}
	return nil
}

// Get returns the content of the named blob.
func (s *BlobStore) Get(ctx context.Context, name string) ([]byte, error) {
	return s.downloads.Get(ctx, name)
}

// Open returns the named blob, for reading in parts.
func (s *BlobStore) Open(ctx context.Context, name string) (*natsutil.Object, error) {
	return s.uploads.Open(ctx, name)
}

// Delete removes the named blob. An empty name or a missing blob is not an error.
func (s *BlobStore) Delete(ctx context.Context, name string) error {
	return s.uploads.Delete(ctx, name)
}
