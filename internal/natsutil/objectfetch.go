package natsutil

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/segmentio/asm/base64"
)

// maxPendingFetches limits the chunk requests of all readers of a bucket.
// The server closes a connection that has more than 64 MiB of replies pending.
const maxPendingFetches = 8

// messageRequest is the body of a message get request.
type messageRequest struct {
	Sequence uint64 `json:"seq,omitzero"`
	// NextForSubject selects the first message on that subject whose sequence is at least Sequence.
	NextForSubject string `json:"next_by_subj,omitzero"`
	LastForSubject string `json:"last_by_subj,omitzero"`
}

// storedMessage is the part of a stream's message that a bucket reads.
type storedMessage struct {
	Sequence uint64 `json:"seq"`
	Data     []byte `json:"data"`
}

// fetchMessage returns the chunk that request selects, or jetstream.ErrObjectNotFound. It retries during an outage.
func (b *Bucket) fetchMessage(
	ctx context.Context, stream jetstream.Stream, request messageRequest,
) (storedMessage, error) {
	timeout := b.client.requestTimeout
	return b.client.RetryValue(ctx, func() (storedMessage, error) {
		if err := b.fetchSlots.Acquire(ctx, 1); err != nil {
			return storedMessage{}, err
		}
		defer b.fetchSlots.Release(1)
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		msg, err := b.getFromAnyReplica(ctx, stream, request)
		if ctx.Err() != nil {
			timeout += timeout / 2 // The link may be slow, and not down.
		}
		return msg, err
	})
}

// getFromAnyReplica uses a direct get if the stream allows that. A chunk is immutable, so a replica that
// has it has the current version.
func (b *Bucket) getFromAnyReplica(
	ctx context.Context, stream jetstream.Stream, request messageRequest,
) (storedMessage, error) {
	if stream.CachedInfo().Config.AllowDirect {
		msg, err := stream.GetMsg(ctx, request.Sequence, jetstream.WithGetMsgSubject(request.NextForSubject))
		if err == nil {
			return storedMessage{Sequence: msg.Sequence, Data: msg.Data}, nil
		}
		// The replica may be behind, or the stream may be deleted or no longer allow a direct get.
		if !errors.Is(err, jetstream.ErrMsgNotFound) && !errors.Is(err, nats.ErrNoResponders) {
			return storedMessage{}, err
		}
	}
	return b.getFromLeader(ctx, request)
}

// getFromLeader makes one attempt to get a message from the stream's leader, whose answer is never stale.
// If the message or the stream does not exist, the error is jetstream.ErrObjectNotFound.
func (b *Bucket) getFromLeader(ctx context.Context, request messageRequest) (storedMessage, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return storedMessage{}, err
	}
	subject := jetstream.DefaultAPIPrefix + "STREAM.MSG.GET." + b.spec.Config.Name
	reply, err := b.client.Conn().RequestWithContext(ctx, subject, body)
	if err != nil {
		return storedMessage{}, err
	}
	return decodeMessageResponse(reply.Data)
}

// decodeMessageResponse decodes the reply to a message get. It cuts the base64 data out of the JSON
// and decodes it with SIMD instructions, which takes a fraction of the time of package json.
func decodeMessageResponse(reply []byte) (storedMessage, error) {
	const dataPrefix = `"data":"` // Inside a JSON string, these quotes would be escaped.
	var encoded []byte
	if before, remainder, found := bytes.Cut(reply, []byte(dataPrefix)); found {
		encoded, remainder, _ = bytes.Cut(remainder, []byte(`"`))
		reply = slices.Concat(before, []byte(dataPrefix+`"`), remainder)
	}
	var response struct {
		Error   *jetstream.APIError `json:"error"`
		Message storedMessage       `json:"message"`
	}
	err := json.Unmarshal(reply, &response)
	if err == nil && len(encoded) > 0 {
		data := make([]byte, base64.StdEncoding.DecodedLen(len(encoded)))
		var size int
		size, err = base64.StdEncoding.Decode(data, encoded)
		response.Message.Data = data[:size]
	}
	switch {
	case err != nil:
		return storedMessage{}, fmt.Errorf("%w: %w", jetstream.ErrInvalidJetStreamResponse, err)
	case response.Error == nil:
		return response.Message, nil
	case hasErrorCode(response.Error, jetstream.JSErrCodeMessageNotFound, jetstream.JSErrCodeStreamNotFound):
		return storedMessage{}, jetstream.ErrObjectNotFound
	default:
		return storedMessage{}, response.Error
	}
}

// getMetadata returns the object's metadata, even if it is marked as deleted, or jetstream.ErrObjectNotFound.
func (b *Bucket) getMetadata(ctx context.Context, name string) (info jetstream.ObjectInfo, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.client.requestTimeout)
	defer cancel()
	msg, err := b.getFromLeader(ctx, messageRequest{LastForSubject: formatMetadataSubject(b.name, encodeObjectName(name))})
	if err != nil {
		return info, err
	}
	if err := json.Unmarshal(msg.Data, &info); err != nil {
		return info, fmt.Errorf("%w: %w", jetstream.ErrBadObjectMeta, err)
	}
	return info, nil
}

// getObjectInfo returns the metadata of a readable object, jetstream.ErrObjectNotFound or an *ObjectTooLargeError.
func (b *Bucket) getObjectInfo(ctx context.Context, name string) (jetstream.ObjectInfo, error) {
	info, err := b.getMetadata(ctx, name)
	switch {
	case err == nil && info.Deleted:
		return info, jetstream.ErrObjectNotFound
	case err == nil && info.Size > b.maxObjectBytes:
		return info, &ObjectTooLargeError{Size: info.Size, Limit: b.maxObjectBytes}
	}
	return info, err
}
