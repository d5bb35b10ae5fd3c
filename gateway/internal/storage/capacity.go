package storage

import (
	"cmp"
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/natsutil"
)

// minDiskLimitBytes keeps a start on a disk that is briefly full from fixing a limit of nearly nothing.
const minDiskLimitBytes = 32 << 20

// getStoragePercent divides the part of an account's storage that the queue's streams leave.
// Only the streams of listBulkStreams are limited, unless the account requires a limit for all.
func getStoragePercent(name string) int64 {
	switch name {
	case auditName:
		return 12
	case callsName, blobsName:
		return 4
	}
	return 1
}

// GetStorageLimit returns how many bytes are available to job and call data, or 0 if that is unknown.
//
// If the streams have limits of their own, it returns that of the results stream: no job can end once that is full.
// After one successful call it is safe for concurrent use, and only the limit of an embedded server changes.
func (b *Backend) GetStorageLimit(ctx context.Context) (int64, error) {
	if b.externalLimitBytes != nil {
		return *b.externalLimitBytes, nil
	}
	storage, err := b.getAccountStorage(ctx)
	if err != nil {
		return 0, err
	}
	if availableBytes, ok := b.client.CountAvailableDiskBytes(); ok {
		return max(availableBytes+storage.UsedBytes, minDiskLimitBytes), nil
	}
	limitBytes, err := b.findExternalLimit(ctx, storage)
	if err == nil {
		b.externalLimitBytes = &limitBytes
	}
	return limitBytes, err
}

func (b *Backend) findExternalLimit(ctx context.Context, storage natsutil.AccountStorage) (int64, error) {
	results, err := b.provisioner.FindStream(ctx, jobstore.FormatResultsStreamName(b.prefix))
	if err != nil {
		return 0, err
	}
	if results != nil {
		if config := results.CachedInfo().Config; config.MaxBytes > 0 && config.Discard == jetstream.DiscardNew {
			return config.MaxBytes, nil
		}
	}
	if storage.LimitBytes != 0 {
		return storage.ComputeShare(jobstore.ResultsStoragePercent), nil
	}
	if err := b.openReserve(ctx, storage); err != nil || b.reserve == nil {
		return 0, err
	}
	return b.provisioner.MeasureServerLimit(ctx, b.reserve)
}

func (b *Backend) getAccountStorage(ctx context.Context) (natsutil.AccountStorage, error) {
	return b.provisioner.RetryValue(ctx, func() (natsutil.AccountStorage, error) {
		return b.provisioner.GetAccountStorage(ctx, cmp.Or(b.replicas, 1))
	})
}

// ReserveOperatorStorage keeps job and call data from taking the storage that keys and their audit records need.
// A gateway calls it once, after it has opened its streams.
//
// It limits the streams only within an account's limit. A server's limit is shared with other accounts,
// and by default follows the free disk space, so reservations against it can fail after a restart.
func (b *Backend) ReserveOperatorStorage(ctx context.Context) error {
	b.isGateway.Store(true)
	storage, err := b.getAccountStorage(ctx)
	if err != nil {
		return err
	}
	if err := b.openReserve(ctx, storage); err != nil {
		return err
	}
	b.refillReserve(ctx)
	if storage.LimitBytes == 0 {
		return nil
	}
	for _, share := range b.listBulkStreams() {
		if err := b.provisioner.LimitStreamSize(ctx, share.StreamName, share.Percent); err != nil {
			return err
		}
	}
	return nil
}

// listBulkStreams returns the streams that grow with the calls, except the audit stream.
func (b *Backend) listBulkStreams() []jobstore.StorageShare {
	return append(jobstore.ListStorageShares(b.prefix), []jobstore.StorageShare{
		{StreamName: bucketPrefix + b.formatStreamName(blobsName), Percent: getStoragePercent(blobsName)},
		{StreamName: b.formatStreamName(callsName), Percent: getStoragePercent(callsName)},
		{StreamName: b.formatStreamName(approvalsName), Percent: getStoragePercent(approvalsName)},
	}...)
}
