package callstore

import (
	"context"

	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/job"
)

// maxInlineBytes keeps a record well below the default NATS payload limit. A larger record becomes a blob.
const maxInlineBytes = 256 << 10

// ReleaseClaim stores response for a call that did not start, and allows its request id to run again.
func (s *Store) ReleaseClaim(ctx context.Context, claim Claim, response reply.Response) error {
	claim.Retryable = true
	return s.writeOutcome(ctx, claim, response)
}

// SaveOutcome stores response, whose files must have their Content, as the outcome of claim. It retries
// during an outage until ctx ends, and writes nothing if the record has changed since the claim.
func (s *Store) SaveOutcome(ctx context.Context, claim Claim, response reply.Response) error {
	claim.Retryable = claim.isRetryableStatus(response.Status)
	return ignoreConflict(s.client.Retry(ctx, func() error { return s.writeOutcome(ctx, claim, response) }))
}

func (s *Store) writeOutcome(ctx context.Context, claim Claim, response reply.Response) error {
	record := claim.Record
	record.Outcome = newOutcome(response)
	if reply.CountContentBytes(response) <= maxInlineBytes {
		data, err := storage.EncodeRecord(record)
		if err != nil {
			return err
		}
		if len(data) <= maxInlineBytes {
			_, err = s.records.PutEncoded(ctx, claim.key, data, claim.revision)
			return err
		}
	}
	blobParts, err := encodeBlob(record)
	if err != nil {
		return err
	}
	record.Outcome = nil
	record.HeaderBytes = int64(len(blobParts[0]))
	if record.BlobName, err = s.config.Blobs.Put(ctx, blobParts...); err != nil {
		return err
	}
	_, err = s.records.Put(ctx, claim.key, record, claim.revision)
	return err
}

// ReadOutcome returns the response for a record that has no JobResult. The caller must close it.
func (s *Store) ReadOutcome(ctx context.Context, owner auth.Identity, record Record) (reply.Lazy, error) {
	var response reply.Response
	switch {
	case record.BlobName != "":
		return s.readBlob(ctx, owner, record)
	case record.Outcome != nil:
		response = record.Outcome.restoreResponse()
	case !record.isAbandoned():
		response = reply.NewRunningResponse()
	case record.ReadOnly:
		response = reply.NewInterruptedResponse(job.InternalError)
	default:
		response = reply.NewInterruptedResponse(reply.Unknown)
	}
	return reply.Lazy{Response: response}, nil
}
