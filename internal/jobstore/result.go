package jobstore

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/job"
)

var resultCodec = codec[job.Result]{decodeJSON: decodeResultJSON, mapFields: mapResultFields}

func decodeResultJSON(data []byte) (result job.Result, err error) {
	err = json.Unmarshal(data, &result, LenientJSON)
	return result, err
}

// AttachResult validates result and encodes it as the body of msg. It uploads a large body to s.Outputs as
// objectName. Unless acceptsPacked is true, it uses the packed encoding only above maxJSONBytes.
// The error matches ErrTooLarge or ErrFull if the size of result is the cause.
func (s *Store) AttachResult(
	ctx context.Context, msg *nats.Msg, result job.Result, objectName string, acceptsPacked bool,
) error {
	size := job.Size(result.OutputBytes())
	if size > job.MaxResultBytes {
		return fmt.Errorf("%w: the output size is %v, above the limit of %v", ErrTooLarge, size, job.MaxResultBytes)
	}
	if err := result.Validate(); err != nil {
		return err
	}
	packed := size > maxJSONBytes || size > packedThreshold && acceptsPacked
	parts, err := resultCodec.encodeBody(msg.Header, result, packed)
	if err != nil {
		return err
	}
	return s.attachBody(ctx, msg, s.Outputs, objectName, parts)
}

// LoadResult returns the validated result that record represents, or ErrNotFound if its object has expired.
func (s *Store) LoadResult(ctx context.Context, id string, record *TerminalRecord) (job.Result, error) {
	if record.Canceled {
		return record.NewCanceledResult(id), nil
	}
	result, err := resultCodec.loadRecord(ctx, s.newObjectGetter(s.Outputs, s.Outputs.Get), record.Header, record.Body)
	if err == nil {
		err = result.Validate()
	}
	if err != nil {
		return job.Result{}, convertResultError(id, err)
	}
	return result, nil
}

// convertResultError returns the caller's error for a failure to read the result of job id.
func convertResultError(id string, err error) error {
	if invalid, ok := errors.AsType[*job.InvalidError](err); ok {
		// Do not wrap it: to a caller, a *job.InvalidError means that the job was rejected.
		return fmt.Errorf("read the result: %s", invalid.Error())
	}
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return fmt.Errorf("job %q: %w", id, ErrNotFound)
	}
	return fmt.Errorf("read the result: %w", err)
}
