package jobstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/job"
)

// MetadataAliases is the consumer metadata key that lists a profile's aliases, separated by spaces.
const MetadataAliases = "glovebox.aliases"

// ProfileResolver returns the canonical name for a profile's name or alias, or a *job.InvalidError.
type ProfileResolver func(name string) (string, error)

// CacheProfile records a registered profile, so that ResolveProfile needs no request for its name or aliases.
func (s *Store) CacheProfile(name string, aliases []string) {
	for _, alias := range append([]string{name}, aliases...) {
		s.profileNames.Store(strings.ToLower(alias), name)
	}
}

// ResolveKnownProfile is ResolveProfile for the profiles that are built in or cached. It makes no request.
func (s *Store) ResolveKnownProfile(name string) (string, error) {
	if canonicalName, ok := s.profileNames.Load(strings.ToLower(name)); ok {
		return canonicalName.(string), nil
	}
	return s.resolveBuiltin(name)
}

// ResolveProfile returns the canonical name of a profile that is built in or that a worker has ever registered.
func (s *Store) ResolveProfile(ctx context.Context, name string) (string, error) {
	if canonicalName, err := s.ResolveKnownProfile(name); err == nil {
		return canonicalName, nil
	}
	names, err := s.NATS.RetryValue(ctx, func() ([]string, error) { return s.ListProfiles(ctx) })
	if err != nil {
		return "", fmt.Errorf("list the profiles: %w", err)
	}
	canonicalName, builtinErr := s.ResolveKnownProfile(name)
	if builtinErr == nil {
		return canonicalName, nil
	}
	customNames := slices.DeleteFunc(names, func(name string) bool {
		_, err := s.resolveBuiltin(name)
		return err == nil
	})
	if invalid, ok := errors.AsType[*job.InvalidError](builtinErr); ok && len(customNames) > 0 {
		slices.Sort(customNames)
		return "", job.Invalidf(invalid.Field,
			"%s (workers here also serve %s)", invalid.Reason, strings.Join(customNames, ", "))
	}
	return "", builtinErr
}

// ListProfiles returns the names of the registered profiles, and caches their aliases. It makes one attempt.
func (s *Store) ListProfiles(ctx context.Context) (names []string, err error) {
	consumers, err := s.ListConsumers(ctx)
	if err != nil {
		return nil, err
	}
	for _, consumer := range consumers {
		s.CacheProfile(consumer.Name, strings.Fields(consumer.Config.Metadata[MetadataAliases]))
		names = append(names, consumer.Name)
	}
	return names, nil
}

// ListConsumers returns the consumers of s.Jobs, one for each registered profile. It makes one attempt.
func (s *Store) ListConsumers(ctx context.Context) ([]*jetstream.ConsumerInfo, error) {
	return s.NATS.SendRequest(ctx, func(ctx context.Context) ([]*jetstream.ConsumerInfo, error) {
		var consumers []*jetstream.ConsumerInfo
		lister := s.Jobs.ListConsumers(ctx)
		for consumer := range lister.Info() {
			consumers = append(consumers, consumer)
		}
		return consumers, lister.Err()
	})
}
