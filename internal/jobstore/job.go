package jobstore

import (
	"cmp"
	"context"
	"errors"
	"uuid"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/job"
)

var jobCodec = codec[job.Job]{decodeJSON: job.DecodeUnvalidated, mapFields: mapJobFields}

// AttachJob encodes j as the body of msg. It uploads a large body to s.Inputs.
func (s *Store) AttachJob(ctx context.Context, msg *nats.Msg, j job.Job) error {
	parts, err := jobCodec.encodeBody(msg.Header, j, job.Size(j.InputBytes()) > packedThreshold)
	if err != nil {
		return job.Invalidf("job", "cannot be encoded as JSON: %v", err)
	}
	err = s.attachBody(ctx, msg, s.Inputs, EncodeKey(j.ID)+"."+uuid.New().String(), parts)
	if errors.Is(err, ErrTooLarge) {
		return job.Invalidf("job", "%v", err)
	}
	return err
}

// PublishJob makes one attempt to store msg. It fails with a sequence conflict if a job with that key is queued
// under any profile, and with ErrFull at a storage limit.
func (s *Store) PublishJob(ctx context.Context, key string, msg *nats.Msg) (sequence uint64, err error) {
	return s.publishIfAbsent(ctx, msg, s.Names.FormatJobSubject("*", key))
}

// LoadJob decodes the job in a message, takes its ID and canonical profile name from subject, and validates it once.
// A malformed job is a *job.InvalidError.
func (s *Store) LoadJob(ctx context.Context, subject string, header nats.Header, body []byte) (job.Validated, error) {
	claimedDigest, objectName := header.Get(HeaderDigest), header.Get(HeaderObject)
	if claimedDigest != "" && objectName != "" && !s.bodyCache.hasBody(bodyKey{s.Inputs.Name(), objectName}) {
		// The job's digest is computed anyway. If it equals the caller's, the object is intact and needs no second hash.
		validated, err := s.decodeJob(ctx, s.newObjectGetter(s.Inputs, s.Inputs.GetUnverified), subject, header, body)
		if err == nil && validated.Digest() == claimedDigest {
			return validated, nil
		}
		if _, isInvalid := errors.AsType[*job.InvalidError](err); err != nil && !isInvalid {
			return job.Validated{}, err
		}
		// Only the object's digest distinguishes a corrupt object from a malformed job or a wrong claimedDigest.
	}
	return s.decodeJob(ctx, s.newObjectGetter(s.Inputs, s.Inputs.Get), subject, header, body)
}

func (s *Store) decodeJob(
	ctx context.Context, getObject objectGetter, subject string, header nats.Header, body []byte,
) (job.Validated, error) {
	j, err := jobCodec.loadRecord(ctx, getObject, header, body)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return job.Validated{}, job.Invalidf(HeaderObject, "there is no such object in %s", s.Inputs.Name())
	}
	if err == nil {
		err = s.applySubject(ctx, &j, subject)
	} else if !errors.Is(err, errPackedSizeMismatch) {
		return job.Validated{}, err
	}
	if err != nil {
		// An invalid field takes precedence over a mismatch of the packed sizes or the subject.
		return job.Validated{}, cmp.Or(j.Validate(), err)
	}
	return job.NewValidated(j)
}

// applySubject sets j.ID and j.Profile from subject. If they conflict with subject, it leaves j unchanged and fails.
func (s *Store) applySubject(ctx context.Context, j *job.Job, subject string) error {
	profile, key := s.Names.ParseJobSubject(subject)
	id := DecodeKey(key)
	if id == "" || j.ID != "" && j.ID != id {
		return job.Invalidf("id", "the subject must end with the job's id, percent-encoded, not with %.80q", key)
	}
	if j.Profile != profile && !s.isProfileAlias(ctx, j.Profile, profile) {
		return job.Invalidf("profile", "%.128q does not match the subject, which names %q", j.Profile, profile)
	}
	j.ID = id
	j.Profile = profile
	return nil
}

// isProfileAlias reports whether the untrusted name is well-formed and resolves to profile.
func (s *Store) isProfileAlias(ctx context.Context, name, profile string) bool {
	// The job is validated only after name is replaced, so the syntax of name is checked here.
	if job.ValidateProfileName(name) != nil {
		return false
	}
	resolved, _ := s.ResolveProfile(ctx, name)
	return resolved == profile
}

// GetJobDigest returns the digest of a queued job, or "" if it has no HeaderDigest and cannot be loaded.
func (s *Store) GetJobDigest(ctx context.Context, queued *jetstream.RawStreamMsg) string {
	if digest := queued.Header.Get(HeaderDigest); digest != "" {
		return digest
	}
	validated, err := s.LoadJob(ctx, queued.Subject, queued.Header, queued.Data)
	if err != nil {
		return ""
	}
	return validated.Digest()
}
