package jobstore

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/job"
)

const (
	// packedThreshold is the content size above which the packed encoding is faster than JSON.
	packedThreshold = 8 * job.KiB
	// ConcurrentDigestBytes is the input size above which a job is hashed on a goroutine of its own.
	ConcurrentDigestBytes = 1 << 20
	// maxJSONBytes is the largest content size that is encoded as JSON.
	maxJSONBytes = 16 * job.MiB
	// maxInlineBytes is the largest body that is stored in its message instead of an object.
	maxInlineBytes = 512 * job.KiB
	// maxObjectBytes is the largest result, plus a margin for file names and arguments.
	maxObjectBytes = job.MaxResultBytes + 64*job.MiB
)

// marshalOptions replaces invalid UTF-8 in strings, such as a result's Message, instead of failing.
var marshalOptions = jsontext.AllowInvalidUTF8(true)

// LenientJSON makes Unmarshal accept JSON from other clients that has invalid UTF-8, or member names that are
// duplicated or differ in case. Byte fields and file names stay strict.
var LenientJSON = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.MatchCaseInsensitiveNames(true))

// codec encodes and decodes the body of a job or a result.
type codec[T any] struct {
	decodeJSON func([]byte) (T, error)
	mapFields  func(T, fieldMapper) T
}

// objectGetter returns the parts of the named object.
type objectGetter func(ctx context.Context, name string) ([][]byte, error)

// newObjectGetter returns a getter that tries s.bodyCache, and then download, which is a method of bucket.
func (s *Store) newObjectGetter(
	bucket *natsutil.Bucket, download func(context.Context, string) ([]byte, error),
) objectGetter {
	return func(ctx context.Context, name string) ([][]byte, error) {
		if parts := s.bodyCache.takeBody(bodyKey{bucket.Name(), name}); parts != nil {
			return parts, nil
		}
		body, err := download(ctx, name)
		return [][]byte{body}, err
	}
}

// encodeBody returns the parts of record's body, and sets HeaderEncoding if packed is true.
func (c codec[T]) encodeBody(header nats.Header, record T, packed bool) ([][]byte, error) {
	if packed {
		header.Set(HeaderEncoding, EncodingPacked)
		return c.encodePacked(record)
	}
	body, err := json.Marshal(record, marshalOptions)
	return [][]byte{body}, err
}

// loadRecord is the inverse of encodeBody and attachBody. It does not validate the record.
// An unsupported version or encoding, or an oversized object, is a *job.InvalidError.
func (c codec[T]) loadRecord(
	ctx context.Context, getObject objectGetter, header nats.Header, body []byte,
) (record T, err error) {
	if err := validateVersion(header); err != nil {
		return record, err
	}
	parts := [][]byte{body}
	if objectName := header.Get(HeaderObject); objectName != "" {
		if parts, err = getObject(ctx, objectName); err != nil {
			return record, convertTooLargeError(err)
		}
	}
	switch encoding := header.Get(HeaderEncoding); encoding {
	case "", "json":
		return c.decodeJSON(parts[0])
	case EncodingPacked:
		return c.decodePacked(parts)
	default:
		return record, job.Invalidf(HeaderEncoding, "%.20q is not json or packed", encoding)
	}
}

func validateVersion(header nats.Header) error {
	if version := header.Get(HeaderVersion); version != "" && version != formatVersion {
		return job.Invalidf(HeaderVersion, "%.20q is not supported; this glovebox reads version %s", version, formatVersion)
	}
	return nil
}

// convertTooLargeError returns a *job.InvalidError for an oversized object, and any other err unchanged.
func convertTooLargeError(err error) error {
	if tooLarge, ok := errors.AsType[*natsutil.ObjectTooLargeError](err); ok {
		return job.Invalidf(HeaderObject, "the object is %d bytes, above the limit of %v", tooLarge.Size, maxObjectBytes)
	}
	return err
}

// attachBody sets msg.Data if parts fit in a message. Otherwise it uploads them to bucket and sets HeaderObject.
// If msg has a TTL header, the object expires a margin after msg.
func (s *Store) attachBody(
	ctx context.Context, msg *nats.Msg, bucket *natsutil.Bucket, objectName string, parts [][]byte,
) error {
	switch size := sumSizes(parts); {
	case size > maxObjectBytes:
		return fmt.Errorf("%w: the encoded size is %v, above the limit of %v", ErrTooLarge, size, maxObjectBytes)
	case size > min(maxInlineBytes, job.Size(s.Conn().MaxPayload()/2)):
		ttl, _ := time.ParseDuration(msg.Header.Get(jetstream.MsgTTLHeader)) // With no header, ttl is 0.
		storedName, err := bucket.PutWithTTL(ctx, objectName, ttl+min(ttl, objectTTLMargin), parts...)
		if err != nil {
			return WrapFullError(err)
		}
		msg.Header.Set(HeaderObject, storedName)
		s.bodyCache.addBody(bodyKey{bucket.Name(), storedName}, parts)
	case len(parts) == 1:
		msg.Data = parts[0]
	default:
		msg.Data = bytes.Join(parts, nil)
	}
	return nil
}

func sumSizes(parts [][]byte) (size job.Size) {
	for _, part := range parts {
		size += job.Size(len(part))
	}
	return size
}
