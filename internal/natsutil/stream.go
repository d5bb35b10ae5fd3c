package natsutil

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const defaultClusterReplicas = 3

// StreamSpec describes a stream to provision. An existing stream keeps every setting that no field here names.
type StreamSpec struct {
	// Config is the configuration of a new stream. Zero Replicas means 3 on a cluster and 1 on a single server.
	// AllowDirect is turned on if there is one replica: with more, a direct read can return stale data.
	// AllowMsgTTL is turned on for an existing stream too, if the client may update it.
	Config jetstream.StreamConfig
	// Update edits the configuration of an existing stream. If it changes nothing, the client needs no permission
	// to update the stream.
	Update func(*jetstream.StreamConfig)
	// StoragePercent is the part of the account's storage that a new stream gets, if the account requires MaxBytes.
	StoragePercent int64
}

// EnsureStream creates, updates or opens the stream that spec describes. It retries during an outage.
func (c *Client) EnsureStream(ctx context.Context, spec StreamSpec) (jetstream.Stream, error) {
	return c.RetryValue(ctx, func() (jetstream.Stream, error) { return c.provisionStream(ctx, spec) })
}

// FindStream returns the named stream, or nil if it does not exist. It retries during an outage.
func (c *Client) FindStream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := c.RetryRequest(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		return c.js.Stream(ctx, name)
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("stream %s: %w", name, err)
	}
	return stream, nil
}

// provisionStream is one attempt of EnsureStream.
func (c *Client) provisionStream(ctx context.Context, spec StreamSpec) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, c.requestTimeout)
	defer cancel()
	stream, err := c.js.Stream(ctx, spec.Config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = c.createStream(ctx, spec)
	} else if err == nil {
		stream, err = c.updateStream(ctx, stream, spec)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		// Another client created the stream concurrently.
		err = fmt.Errorf("%w: %w", ErrTransient, err)
	}
	if err == nil {
		err = c.js.checkLeaderVersion(stream.CachedInfo())
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", spec.Config.Name, err)
	}
	return stream, nil
}

// createStream applies the defaults for Replicas and AllowDirect, and creates the stream.
func (c *Client) createStream(ctx context.Context, spec StreamSpec) (jetstream.Stream, error) {
	config := spec.Config
	if config.Replicas == 0 && c.Conn().ConnectedClusterName() != "" {
		replicated := config
		replicated.Replicas = defaultClusterReplicas
		stream, err := c.createWithinAccountLimits(ctx, replicated, spec.StoragePercent)
		// A single server can have a cluster name, and then rejects replicas. So does an account with no such tier.
		if !hasErrorCode(err, codeReplicasNotSupported, codeNoLimitsForTier) {
			return stream, err
		}
	}
	if config.Replicas == 0 || config.Replicas == 1 {
		config.Replicas = 1
		config.AllowDirect = true
	}
	return c.createWithinAccountLimits(ctx, config, spec.StoragePercent)
}

// updateStream applies spec.Update, and then the settings that a client applies only if it may.
func (c *Client) updateStream(
	ctx context.Context, stream jetstream.Stream, spec StreamSpec,
) (_ jetstream.Stream, err error) {
	restrictDirectReads := func(config *jetstream.StreamConfig) {
		config.AllowDirect = config.AllowDirect && (config.Replicas == 1 || spec.Config.AllowDirect)
	}
	if config, changed := editStreamConfig(stream, spec.Update); changed {
		restrictDirectReads(&config)
		if stream, err = c.js.UpdateStream(ctx, config); err != nil {
			return nil, err
		}
	}
	config, changed := editStreamConfig(stream, func(config *jetstream.StreamConfig) {
		restrictDirectReads(config)
		config.AllowMsgTTL = config.AllowMsgTTL || spec.Config.AllowMsgTTL
	})
	if !changed {
		return stream, nil
	}
	if permitted, err := c.isPublishPermitted(ctx, streamUpdatePrefix+config.Name); !permitted {
		return stream, err
	}
	updated, err := c.js.UpdateStream(ctx, config)
	if _, rejected := errors.AsType[*jetstream.APIError](err); rejected && !IsOutage(err) {
		// For example, the disk is full, or the server can set AllowMsgTTL only on a new stream.
		return stream, nil
	}
	return updated, err
}

// editStreamConfig applies edit, which may be nil, to a copy of the stream's cached configuration.
func editStreamConfig(
	stream jetstream.Stream, edit func(*jetstream.StreamConfig),
) (config jetstream.StreamConfig, changed bool) {
	current := stream.CachedInfo().Config
	config = current
	config.Metadata = maps.Clone(current.Metadata)
	if edit != nil {
		edit(&config)
	}
	return config, !reflect.DeepEqual(config, current)
}

// SetMetadata sets one metadata entry of config, and keeps the others.
func SetMetadata(config *jetstream.StreamConfig, key, value string) {
	metadata := map[string]string{}
	maps.Copy(metadata, config.Metadata)
	metadata[key] = value
	config.Metadata = metadata
}

// SetMaxAge sets config.MaxAge, where 0 is unlimited, and shortens the duplicate window to fit.
func SetMaxAge(config *jetstream.StreamConfig, maxAge time.Duration) {
	config.MaxAge = maxAge
	if maxAge != 0 {
		config.Duplicates = min(config.Duplicates, maxAge)
	}
}

// RaiseMaxAge is SetMaxAge, unless that would shorten the retention.
func RaiseMaxAge(config *jetstream.StreamConfig, maxAge time.Duration) {
	if config.MaxAge != 0 && (maxAge == 0 || maxAge > config.MaxAge) {
		config.MaxAge = maxAge
	}
}
