package natsutil_test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

func TestEnsureStream_DerivesMaxBytesFromTier(t *testing.T) {
	natsServer := natstest.StartServer(t, &server.Options{JetStream: true, DontListen: true, StoreDir: t.TempDir()})
	testutil.RequireNoError(t, natsServer.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{
		"R1": {MaxStore: 10_000_000, MaxStreams: -1, MaxConsumers: -1, MaxBytesRequired: true},
		"R3": {MaxStore: 90_000_000, MaxStreams: -1, MaxConsumers: -1, MaxBytesRequired: true},
	}))
	client := connectClient(t, nats.InProcessServer(natsServer))
	// Without an account JWT, the server lists only the tiers that are in use.
	ensureStream(t, client, natsutil.StreamSpec{Config: jetstream.StreamConfig{Name: "other", MaxBytes: 1_000_000}})
	testutil.Must(client.PublishMessage(t.Context(), nats.NewMsg("other")))
	stream := ensureStream(t, client, natsutil.StreamSpec{Config: newStreamConfig(1), StoragePercent: 20})
	testutil.AssertEqual(t, stream.CachedInfo().Config.MaxBytes, 2_000_000)
	storage := testutil.Must(client.GetAccountStorage(t.Context(), 1))
	testutil.AssertEqual(t, [2]int64{storage.LimitBytes, storage.ReservedBytes}, [2]int64{10_000_000, 3_000_000})
}
