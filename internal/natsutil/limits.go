package natsutil

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// assumedAccountBytes stands in for the limit of an account that requires MaxBytes and shows no limit.
	assumedAccountBytes = 64 << 30
	// minStreamBytes is the smallest MaxBytes that is tried.
	minStreamBytes = 64 << 10
	// MeasureServerLimit searches between these sizes.
	minMeasuredBytes, maxMeasuredBytes = 1 << 20, 1 << 44
	// metadataMaxBytes records the MaxBytes that was derived from the account. Any other value is the operator's.
	metadataMaxBytes = "glovebox.max_bytes"
)

// AccountStorage is an account's file storage for streams of one replica count, in bytes of one replica.
type AccountStorage struct {
	// LimitBytes and MaxStreamBytes are 0 if the account has no such limit, or if the user may not read it.
	LimitBytes, MaxStreamBytes int64
	// ReservedBytes is the sum of MaxBytes over the streams.
	UsedBytes, ReservedBytes int64
}

// ComputeShare returns percent of the account's limit, and at most the limit for one stream.
func (s AccountStorage) ComputeShare(percent int64) int64 {
	share := cmp.Or(s.LimitBytes, assumedAccountBytes) / 100 * percent
	return min(share, cmp.Or(s.MaxStreamBytes, share))
}

// computeMaxBytes is ComputeShare for a stream that has reserved currentMaxBytes. It takes at most half of the
// unreserved storage, so that the remaining streams can be created in an account that has other users.
func (s AccountStorage) computeMaxBytes(percent, currentMaxBytes int64) int64 {
	maxBytes := s.ComputeShare(percent)
	if s.LimitBytes != 0 {
		maxBytes = min(maxBytes, currentMaxBytes+(s.LimitBytes-s.ReservedBytes)/2)
	}
	return max(maxBytes, minStreamBytes)
}

// GetAccountStorage returns the account's storage for streams with that replica count. It makes one attempt.
func (c *Client) GetAccountStorage(ctx context.Context, replicas int) (AccountStorage, error) {
	ctx, cancel := context.WithTimeout(ctx, c.requestTimeout)
	defer cancel()
	if permitted, err := c.isPublishPermitted(ctx, accountInfoSubject); !permitted {
		return AccountStorage{}, err
	}
	info, err := c.js.AccountInfo(ctx)
	if err != nil {
		return AccountStorage{}, fmt.Errorf("read the account's limits: %w", err)
	}
	copyCount := int64(max(replicas, 1))
	// A tier's limit and reservations count one replica. Those of an account with no tiers count all replicas.
	tier, limitDivisor := info.Tier, copyCount
	if len(info.Tiers) > 0 {
		tier, limitDivisor = info.Tiers[fmt.Sprint("R", copyCount)], 1
	}
	return AccountStorage{
		LimitBytes:     max(tier.Limits.MaxStore, 0) / limitDivisor,
		MaxStreamBytes: max(tier.Limits.StoreMaxStreamBytes, 0),
		UsedBytes:      int64(tier.Store) / copyCount,
		ReservedBytes:  int64(tier.ReservedStore) / limitDivisor,
	}, nil
}

// createWithinAccountLimits creates a stream, with percent of the account's storage if the account requires MaxBytes.
func (c *Client) createWithinAccountLimits(
	ctx context.Context, config jetstream.StreamConfig, percent int64,
) (jetstream.Stream, error) {
	stream, err := c.js.CreateStream(ctx, config)
	if !hasErrorCode(err, codeMaxBytesRequired) {
		return stream, err
	}
	storage, err := c.GetAccountStorage(ctx, config.Replicas)
	if err != nil {
		return nil, err
	}
	initialMaxBytes := storage.computeMaxBytes(percent, 0)
	for maxBytes := initialMaxBytes; ; maxBytes /= 2 {
		setDerivedMaxBytes(&config, maxBytes)
		stream, err := c.js.CreateStream(ctx, config)
		if isReservationRejected(err) && maxBytes/2 >= minStreamBytes {
			continue
		}
		if err != nil || maxBytes == initialMaxBytes {
			return stream, err
		}
		// The stream has reserved most of a limit that cannot be read, such as the server's. Keep only its share.
		setDerivedMaxBytes(&config, max(maxBytes/100*percent, minStreamBytes))
		return c.js.UpdateStream(ctx, config)
	}
}

// LimitStreamSize limits an existing stream to percent of the account's storage, if the account has a limit.
// It deletes no message, and it keeps a MaxBytes that the operator has set. It retries during an outage.
func (c *Client) LimitStreamSize(ctx context.Context, name string, percent int64) error {
	_, err := c.RetryRequest(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := c.FindStream(ctx, name)
		if stream == nil {
			return nil, err
		}
		config := stream.CachedInfo().Config
		if config.MaxBytes > 0 && config.Metadata[metadataMaxBytes] != strconv.FormatInt(config.MaxBytes, 10) {
			return nil, nil
		}
		storage, err := c.GetAccountStorage(ctx, config.Replicas)
		if storage.LimitBytes == 0 {
			return nil, err
		}
		maxBytes := storage.computeMaxBytes(percent, max(config.MaxBytes, 0))
		if config.MaxBytes <= 0 {
			// The update deletes the oldest messages above MaxBytes, and more can arrive before it.
			maxBytes = max(maxBytes, int64(stream.CachedInfo().State.Bytes)+maxBytes/2)
		}
		if maxBytes <= config.MaxBytes {
			return nil, nil
		}
		if permitted, err := c.isPublishPermitted(ctx, streamUpdatePrefix+name); !permitted {
			return nil, err
		}
		setDerivedMaxBytes(&config, maxBytes)
		return c.js.UpdateStream(ctx, config)
	})
	if err != nil && !isReservationRejected(err) {
		return fmt.Errorf("limit the size of stream %s: %w", name, err)
	}
	return nil
}

// MeasureServerLimit returns the unreserved part of the server's storage limit, at most 1/16 too low, or 0 if that
// cannot be measured. No API reports it to an account, so this finds the largest MaxBytes that the server accepts
// for a small stream with no limit, and then removes that MaxBytes.
func (c *Client) MeasureServerLimit(ctx context.Context, stream jetstream.Stream) (int64, error) {
	config := stream.CachedInfo().Config
	if config.Metadata[metadataMaxBytes] != "" {
		return 0, nil
	}
	setMaxBytes := func(ctx context.Context, maxBytes int64) (jetstream.Stream, error) {
		config.MaxBytes = maxBytes
		return c.SendRequest(ctx, func(ctx context.Context) (jetstream.Stream, error) {
			return c.js.UpdateStream(ctx, config)
		})
	}
	var acceptedBytes int64
	for step := int64(maxMeasuredBytes); step >= max(acceptedBytes/16, minMeasuredBytes); step /= 2 {
		if acceptedBytes+step <= int64(stream.CachedInfo().State.Bytes) {
			break // The server would delete messages.
		}
		if _, err := setMaxBytes(ctx, acceptedBytes+step); err == nil {
			acceptedBytes += step
		} else if !isReservationRejected(err) {
			acceptedBytes = 0
			break
		}
	}
	// The reservation is removed even if ctx has ended.
	cleanupCtx := context.WithoutCancel(ctx)
	_, err := c.RetryValue(cleanupCtx, func() (jetstream.Stream, error) { return setMaxBytes(cleanupCtx, -1) })
	if err != nil && acceptedBytes != 0 {
		return 0, fmt.Errorf("remove max_bytes of stream %s: %w", config.Name, err)
	}
	return acceptedBytes, nil
}

// setDerivedMaxBytes makes a full stream reject new messages, instead of deleting acknowledged ones.
func setDerivedMaxBytes(config *jetstream.StreamConfig, maxBytes int64) {
	config.MaxBytes = maxBytes
	config.Discard = jetstream.DiscardNew
	SetMetadata(config, metadataMaxBytes, strconv.FormatInt(maxBytes, 10))
}

func isReservationRejected(err error) bool {
	return hasErrorCode(err, codeStorageResourcesExceeded, codeMaxStreamBytesExceeded)
}
