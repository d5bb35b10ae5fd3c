package jobstore

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/job"
)

const (
	// provisionTimeout is the retry timeout for creating or opening a stream.
	provisionTimeout = 10 * time.Second
	// objectTTLMargin makes an object expire later than the record that references it.
	objectTTLMargin = 10 * time.Minute
	// An ephemeral queue discards its oldest results and output objects above these sizes.
	ephemeralResultBytes = 64 * job.MiB
	ephemeralOutputBytes = 4 * job.GiB
	// ephemeralDiskDivisor leaves disk space for the inputs, and for other queues in the same temporary directory.
	ephemeralDiskDivisor = 4
	// minEphemeralDiskBytes fits the largest result and some inputs. With less, the buckets are kept in memory.
	minEphemeralDiskBytes = job.GiB
)

func (s *Store) openStreams(ctx context.Context, settings Settings) (err error) {
	client := s.NATS.WithRetryTimeout(provisionTimeout)
	if enabled, _ := s.Conn().ConnectedServerJetStream(); !enabled {
		// Make one attempt, in case another server in the cluster provides JetStream.
		client = s.NATS.WithRetryTimeout(0)
	}
	if s.Results, err = client.EnsureStream(ctx, s.buildResultsSpec(settings)); err != nil {
		return err
	}
	if s.Jobs, err = client.EnsureStream(ctx, s.buildJobsSpec(settings)); err != nil {
		return err
	}
	if serverTime := s.Jobs.CachedInfo().TimeStamp; !serverTime.IsZero() {
		s.clockSkew = time.Until(serverTime)
	}
	return s.openBuckets(ctx, settings)
}

func (s *Store) buildResultsSpec(settings Settings) natsutil.StreamSpec {
	config := jetstream.StreamConfig{
		Name:        FormatResultsStreamName(settings.Prefix),
		Description: "How each glovebox job ended",
		Subjects: []string{
			s.Names.FormatResultSubject("*"), s.Names.formatCancelSubject("*"), s.Names.FormatAttemptSubject("*", "*"),
		},
		MaxAge:      cmp.Or(settings.ResultTTL, DefaultResultTTL),
		Replicas:    settings.Replicas,
		AllowMsgTTL: true,
		// RePublish notifies waiting callers once a terminal record is stored, so they need no consumer.
		RePublish: &jetstream.RePublish{
			Source:      s.Names.formatTerminalFilter("*"),
			Destination: s.Names.FormatDoneSubject("{{wildcard(2)}}"),
		},
	}
	if settings.Ephemeral {
		config.Storage = jetstream.MemoryStorage
		config.MaxBytes = int64(ephemeralResultBytes)
	}
	update := func(config *jetstream.StreamConfig) {
		config.Replicas = cmp.Or(settings.Replicas, config.Replicas)
		natsutil.SetMaxAge(config, cmp.Or(settings.ResultTTL, config.MaxAge))
	}
	return natsutil.StreamSpec{Config: config, Update: update, StoragePercent: ResultsStoragePercent}
}

func (s *Store) buildJobsSpec(settings Settings) natsutil.StreamSpec {
	results := s.Results.CachedInfo().Config
	return natsutil.StreamSpec{
		Config: jetstream.StreamConfig{
			Name:                 s.Names.JobsStream(),
			Description:          "glovebox jobs that are waiting or running",
			Subjects:             []string{s.Names.FormatJobSubject("*", "*")},
			Retention:            jetstream.WorkQueuePolicy,
			Discard:              jetstream.DiscardNew,
			MaxMsgs:              cmp.Or(settings.MaxQueued, DefaultMaxQueued),
			MaxMsgsPerSubject:    1,
			DiscardNewPerSubject: true,
			Storage:              results.Storage,
			Replicas:             results.Replicas,
		},
		Update: func(config *jetstream.StreamConfig) {
			config.Replicas = cmp.Or(settings.Replicas, config.Replicas)
			config.MaxMsgs = cmp.Or(settings.MaxQueued, config.MaxMsgs)
		},
		StoragePercent: jobsStoragePercent,
	}
}

func (s *Store) openBuckets(ctx context.Context, settings Settings) error {
	results := s.Results.CachedInfo().Config
	inputs := s.buildBucketSpec("INPUTS", MaxQueueTimeout+objectTTLMargin, inputsStoragePercent)
	outputs := s.buildBucketSpec("OUTPUTS", results.MaxAge+min(results.MaxAge, objectTTLMargin), outputsStoragePercent)
	outputs.Config.AllowMsgTTL = true
	ephemeral := results.Storage == jetstream.MemoryStorage
	if ephemeral {
		s.sizeEphemeralBuckets(&inputs.Config, &outputs.Config)
	} else {
		inputs.Update = func(config *jetstream.StreamConfig) {
			config.Replicas = cmp.Or(settings.Replicas, config.Replicas)
		}
		outputs.Update = func(config *jetstream.StreamConfig) {
			config.Replicas = cmp.Or(settings.Replicas, config.Replicas)
			if settings.ResultTTL != 0 {
				natsutil.SetMaxAge(config, outputs.Config.MaxAge)
			}
		}
	}
	s.Inputs = s.NATS.NewBucket(inputs, uint64(maxObjectBytes))
	s.Outputs = s.NATS.NewBucket(outputs, uint64(maxObjectBytes))
	if ephemeral {
		// Buckets use file storage and most ephemeral queues need none, so they are created on first use.
		return nil
	}
	if err := s.Inputs.EnsureStream(ctx, provisionTimeout); err != nil {
		return err
	}
	return s.Outputs.EnsureStream(ctx, provisionTimeout)
}

// sizeEphemeralBuckets fits the buckets to the free space of the server's temporary directory.
func (s *Store) sizeEphemeralBuckets(inputs, outputs *jetstream.StreamConfig) {
	outputs.Discard = jetstream.DiscardOld
	outputs.MaxBytes = int64(ephemeralOutputBytes)
	availableBytes, ok := s.NATS.CountAvailableDiskBytes()
	if !ok {
		return
	}
	outputs.MaxBytes = max(min(outputs.MaxBytes, availableBytes/ephemeralDiskDivisor), int64(maxObjectBytes))
	if availableBytes < int64(minEphemeralDiskBytes) {
		inputs.Storage, outputs.Storage = jetstream.MemoryStorage, jetstream.MemoryStorage
	}
}

func (s *Store) buildBucketSpec(nameSuffix string, ttl time.Duration, storagePercent int64) natsutil.StreamSpec {
	config := natsutil.NewBucketStreamConfig(s.Names.formatStreamName(nameSuffix), ttl)
	config.Description = "Large glovebox payloads"
	// No object reaches this limit. With any such limit, the server halves
	// the size of its storage blocks, several of which it holds in memory.
	config.MaxMsgsPerSubject = math.MaxInt32
	config.Replicas = s.Results.CachedInfo().Config.Replicas
	return natsutil.StreamSpec{Config: config, StoragePercent: storagePercent}
}
