// Package jobstore is the storage format of the job queue, which callers and workers share: streams, subjects,
// headers, body encodings and terminal records. docs/protocol.md specifies that format.
//
// The package trusts the NATS account that it is given, and decodes every job and result as untrusted input.
package jobstore

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsutil"
)

// minServerVersion is the first that evaluates Nats-Expected-Last-Subject-Sequence-Subject. An older server ignores
// that header, and stores both a result and a cancellation for one job.
var minServerVersion = natsutil.Version{Major: 2, Minor: 11}

// Store is one queue's streams and buckets. It is safe for concurrent use.
type Store struct {
	NATS  *natsutil.Client
	Names Names

	// Jobs holds the jobs that are queued or running. Results holds terminal records and attempt records.
	Jobs, Results jetstream.Stream
	// Inputs and Outputs hold the bodies that do not fit in a message.
	Inputs, Outputs *natsutil.Bucket

	localState
	// clockSkew is the server's time minus the local time.
	clockSkew      time.Duration
	resolveBuiltin ProfileResolver
	// profileNames maps the lower-case names and aliases that workers have registered to canonical names.
	profileNames sync.Map
	openResults  resultCache
}

// Open creates the queue on conn if it does not exist, and applies settings. The caller owns conn.
func Open(ctx context.Context, conn *nats.Conn, settings Settings, resolveBuiltin ProfileResolver) (*Store, error) {
	if err := settings.validate(); err != nil {
		return nil, err
	}
	client, err := natsutil.NewClient(conn)
	if err != nil {
		return nil, err
	}
	if err := client.RequireServerVersion(minServerVersion); err != nil {
		return nil, fmt.Errorf("open the queue: %w", err)
	}
	store := &Store{
		NATS: client, Names: newNames(settings.Prefix), localState: getLocalState(conn), resolveBuiltin: resolveBuiltin,
	}
	err = store.openStreams(ctx, settings)
	if natsutil.IsJetStreamDisabled(err) {
		return nil, fmt.Errorf(
			"open the queue: start nats-server with -js, and enable JetStream for this account: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("open the queue: %w", err)
	}
	return store, nil
}

// Conn returns the store's NATS connection.
func (s *Store) Conn() *nats.Conn { return s.NATS.Conn() }

// AllowsResultTTL reports whether a result can have a shorter TTL than the queue's, as of opening. It is false until
// a client that may update the streams has opened a queue that was created without that setting.
func (s *Store) AllowsResultTTL() bool { return s.Results.CachedInfo().Config.AllowMsgTTL }

// Now returns the estimated time on the server. Queue deadlines are in server time.
func (s *Store) Now() time.Time { return time.Now().Add(s.clockSkew) }
