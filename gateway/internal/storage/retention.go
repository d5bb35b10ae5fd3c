package storage

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
)

// ResolveRetention returns configured if that is not 0, else the MaxAge of the existing stream, else fallback.
// name is "calls" or "audit". A result of 0 means that records are kept indefinitely.
//
// The backend shortens the MaxAge of an existing stream only after a call with a configured retention: "audit" for
// the audit stream, and "calls" for the others, whose retention derives from it.
func (b *Backend) ResolveRetention(
	ctx context.Context, name string, configured, fallback time.Duration,
) (time.Duration, error) {
	if configured != 0 {
		b.hasConfiguredRetention[name] = true
		return configured, nil
	}
	stream, err := b.provisioner.FindStream(ctx, b.formatStreamName(name))
	if stream == nil {
		return fallback, err
	}
	return stream.CachedInfo().Config.MaxAge, nil
}

// newStreamUpdate returns the edit of an existing stream. It applies what was configured and the metadata of
// expected, and keeps all other settings.
func (b *Backend) newStreamUpdate(expected jetstream.StreamConfig) func(*jetstream.StreamConfig) {
	return func(config *jetstream.StreamConfig) {
		config.Replicas = cmp.Or(b.configuredReplicas, config.Replicas)
		for key, value := range expected.Metadata {
			natsutil.SetMetadata(config, key, value)
		}
		switch name := parseStreamName(expected.Name); name {
		case auditName:
			if b.hasConfiguredRetention[auditName] {
				natsutil.SetMaxAge(config, expected.MaxAge)
			}
		case callsName, blobsName, approvalsName, limitsName:
			if b.hasConfiguredRetention[callsName] {
				natsutil.SetMaxAge(config, expected.MaxAge)
			} else {
				// A record must outlast its call, and a blob or an approval must not expire before the record.
				natsutil.RaiseMaxAge(config, expected.MaxAge)
			}
		}
	}
}
