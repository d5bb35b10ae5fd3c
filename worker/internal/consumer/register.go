package consumer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/profiles"
)

// maxWaitingPulls allows one pull request for each slot of a large deployment.
const maxWaitingPulls = 1 << 16

// registerProfiles creates the durable JetStream consumer of each profile. All workers share that consumer and it
// persists after they exit, so it also records that the profile exists. It updates an existing consumer only if
// updateExisting is true. It makes one attempt.
func (c *Consumer) registerProfiles(ctx context.Context, updateExisting bool) error {
	consumers, err := c.store.ListConsumers(ctx)
	if err != nil {
		return fmt.Errorf("list the profiles: %w", err)
	}
	existingConfigs := map[string]jetstream.ConsumerConfig{}
	for _, info := range consumers {
		existingConfigs[info.Name] = info.Config
	}
	for _, profile := range c.profiles {
		existing, exists := existingConfigs[profile.Name]
		config := c.buildConsumerConfig(existing, profile)
		if !exists || updateExisting && !reflect.DeepEqual(config, existing) {
			_, err := c.store.NATS.SendRequest(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
				return c.store.Jobs.CreateOrUpdateConsumer(ctx, config)
			})
			if err != nil {
				return fmt.Errorf("register profile %q: %w", profile.Name, err)
			}
		}
		c.store.CacheProfile(profile.Name, profile.Aliases)
	}
	return nil
}

// buildConsumerConfig returns config with the fields that workers rely on. An operator's other settings are kept.
func (c *Consumer) buildConsumerConfig(
	config jetstream.ConsumerConfig, profile *profiles.Profile,
) jetstream.ConsumerConfig {
	config.Durable = profile.Name
	config.FilterSubject = c.store.Names.FormatJobSubject(profile.Name, "*")
	config.AckPolicy = jetstream.AckExplicitPolicy
	config.AckWait = ackWait
	config.BackOff = nil // It would replace AckWait.
	// Workers enforce MaxAttempts. A job that reached MaxDeliver would stay in the stream with no result.
	config.MaxDeliver = -1
	config.MaxAckPending = -1
	config.MaxWaiting = cmp.Or(config.MaxWaiting, maxWaitingPulls) // The server does not allow an update.
	metadata := map[string]string{}
	maps.Copy(metadata, config.Metadata)
	metadata[jobstore.MetadataAliases] = strings.Join(profile.Aliases, " ")
	config.Metadata = metadata
	return config
}

// RestoreProfiles registers each profile whose JetStream consumer has been deleted.
func (c *Consumer) RestoreProfiles(ctx context.Context) error { return c.registerProfiles(ctx, false) }
