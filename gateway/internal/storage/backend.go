// Package storage keeps the gateway's state in JetStream: it names and
// provisions the streams, and provides versioned records, tables and blobs.
//
// It trusts NATS. Callers must hash untrusted text before they use it as a key.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway/internal/lazyregexp"
	"github.com/glovebox/glovebox/internal/natsutil"
)

const (
	// RequestTimeout bounds one NATS request, and one compare-and-set loop.
	RequestTimeout = 10 * time.Second
	// clusterReadyTimeout is longer than the start of a cluster and its first leader election.
	clusterReadyTimeout = 30 * time.Second
)

// The names of the streams, without the prefix.
const (
	usersName     = "users"
	auditName     = "audit"
	callsName     = "calls"
	blobsName     = "blobs"
	approvalsName = "approvals"
	limitsName    = "limits"
	replicasName  = "replicas"

	bucketPrefix        = "OBJ_"
	singleReplicaSuffix = "_SINGLE"
)

// minServerVersion is the first with asynchronous persistence, which OpenUnsyncedStream uses.
var minServerVersion = natsutil.Version{Major: 2, Minor: 12}

var prefixPattern = lazyregexp.New(`^[A-Za-z0-9_-]+$`)

// Config selects the names and the replication of the gateway's streams.
type Config struct {
	// Prefix starts every subject and stream name. The default is "glovebox".
	Prefix string
	// Replicas, if 0, leaves existing streams unchanged, and is 3 on a cluster and 1 on a single server for new ones.
	Replicas int
}

// Backend is the set of streams under one prefix. Its Open methods are not safe for concurrent use.
type Backend struct {
	client *natsutil.Client
	// provisioner has a shorter request timeout, because a cluster with no leader may not reply.
	provisioner *natsutil.Client
	// provisionTimeout is how long provisioning is retried. It is 0 on a single server.
	provisionTimeout time.Duration
	prefix           string
	// replicas is for new streams. It is configuredReplicas, or else that of the first stream that is opened.
	replicas, configuredReplicas int
	// hasConfiguredRetention holds the names for which ResolveRetention got a configured value.
	hasConfiguredRetention map[string]bool
	// isGateway is false for an operator's client, which only manages keys and reads the audit log.
	isGateway atomic.Bool
	// reserve is nil unless this backend maintains it, at reserveBytes.
	reserve      jetstream.Stream
	reserveBytes int64
	health       healthState
	// externalLimitBytes caches GetStorageLimit for a server that is not embedded.
	externalLimitBytes *int64
}

// NewBackend returns a backend on conn. It checks the server's version, and sends no request.
func NewBackend(conn *nats.Conn, config Config) (*Backend, error) {
	prefix := cmp.Or(config.Prefix, "glovebox")
	if !prefixPattern().MatchString(prefix) {
		return nil, fmt.Errorf("prefix %q must contain only letters, digits, - and _", prefix)
	}
	client, err := natsutil.NewClient(conn)
	if err != nil {
		return nil, err
	}
	if err := client.RequireServerVersion(minServerVersion); err != nil {
		return nil, err
	}
	b := &Backend{
		prefix: prefix, replicas: config.Replicas, configuredReplicas: config.Replicas,
		hasConfiguredRetention: map[string]bool{},
	}
	b.client = client.WithRequestTimeout(RequestTimeout).WithPublishHook(b.handlePublishResult)
	if conn.ConnectedClusterName() != "" {
		b.provisionTimeout = clusterReadyTimeout
	}
	b.provisioner = client.WithRetryTimeout(b.provisionTimeout)
	return b, nil
}

// Client returns the JetStream client, whose request timeout is RequestTimeout.
func (b *Backend) Client() *natsutil.Client { return b.client }

// Close releases the backend's subscriptions. The connection stays open.
func (b *Backend) Close() { b.client.Close() }

// FormatSubject returns PREFIX.gateway.name.
func (b *Backend) FormatSubject(name string) string { return b.prefix + ".gateway." + name }

func (b *Backend) formatStreamName(name string) string {
	return strings.ToUpper(b.prefix + "_gateway_" + name)
}

// parseStreamName is the inverse of formatStreamName. It also accepts the name of a bucket or of an unsynced stream.
func parseStreamName(streamName string) string {
	_, name, _ := strings.CutLast(strings.TrimSuffix(streamName, singleReplicaSuffix), "_")
	return strings.ToLower(name)
}

// NewStreamConfig returns the settings of a stream that keeps the last message
// on each subject under name. A retention of 0 keeps it indefinitely.
func (b *Backend) NewStreamConfig(name string, retention time.Duration) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:              b.formatStreamName(name),
		Subjects:          []string{b.FormatSubject(name) + ".>"},
		MaxMsgsPerSubject: 1,
		MaxAge:            retention,
	}
}

// OpenStream provisions the stream that config describes, with the backend's replica count.
// An existing stream keeps its settings, except as ResolveRetention and Config.Replicas describe.
func (b *Backend) OpenStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := b.provisioner.EnsureStream(ctx, b.newStreamSpec(config))
	if err != nil {
		return nil, err
	}
	b.replicas = cmp.Or(b.replicas, stream.CachedInfo().Config.Replicas)
	return stream, nil
}

func (b *Backend) newStreamSpec(config jetstream.StreamConfig) natsutil.StreamSpec {
	config.Replicas = b.replicas
	return natsutil.StreamSpec{
		Config: config, Update: b.newStreamUpdate(config),
		StoragePercent: getStoragePercent(parseStreamName(config.Name)),
	}
}

// OpenUnsyncedStream provisions a stream whose writes do not wait for fsync, so
// a power failure can lose the last few. It depends on the replica count, so call OpenStream first.
//
// NATS supports asynchronous persistence only with one replica, and cannot change
// it on an existing stream. The single-replica stream therefore has the suffix
// _SINGLE, and the stream with the other name is deleted.
func (b *Backend) OpenUnsyncedStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	obsoleteName := config.Name + singleReplicaSuffix
	if b.replicas == 1 {
		config.PersistMode = jetstream.AsyncPersistMode
		config.Name, obsoleteName = obsoleteName, config.Name
	}
	_, err := b.provisioner.RetryRequest(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, b.client.JetStream().DeleteStream(ctx, obsoleteName)
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("delete stream %s: %w", obsoleteName, err)
	}
	return b.OpenStream(ctx, config)
}
