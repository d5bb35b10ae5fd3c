package jobstore

import (
	"bytes"
	"context"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
)

func TestOpen_EphemeralOutputsFitTemporaryDirectory(t *testing.T) {
	for diskMiB, expected := range map[int]jetstream.StreamConfig{
		1:    {Storage: jetstream.MemoryStorage, MaxBytes: int64(maxObjectBytes)},
		1100: {Storage: jetstream.FileStorage, MaxBytes: int64(maxObjectBytes)},
		4000: {Storage: jetstream.FileStorage, MaxBytes: 1000 << 20},
	} {
		t.Run(fmt.Sprint(diskMiB, "MiB"), func(t *testing.T) {
			t.Setenv("TMPDIR", natstest.MountDisk(t, diskMiB))
			embedded := testutil.Must(natsserver.Start(natsserver.Config{}))
			defer embedded.Close()
			conn := testutil.Must(nats.Connect("", embedded.ClientOptions()...))
			defer conn.Close()
			store := testutil.Must(Open(t.Context(), conn, Settings{Ephemeral: true}, nil))

			content := bytes.Repeat([]byte("x"), 2<<20)
			name, err := store.Outputs.Put(t.Context(), "output", content)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, bytes.Equal(testutil.Must(store.Outputs.Get(t.Context(), name)), content), true)
			actual := testutil.Must(store.NATS.FindStream(t.Context(), "OBJ_GLOVEBOX_OUTPUTS")).CachedInfo().Config
			testutil.AssertEqual(t, actual.Storage, expected.Storage)
			testutil.AssertEqual(t, actual.MaxBytes, expected.MaxBytes)
			testutil.AssertEqual(t, actual.Discard, jetstream.DiscardOld)
		})
	}
}

func TestPutTerminalRecord_RetriesWhileDiskIsFull(t *testing.T) {
	disk := natstest.MountDisk(t, 16)
	embedded := testutil.Must(natsserver.Start(natsserver.Config{DataDirectory: disk}))
	defer embedded.Close()
	conn := testutil.Must(nats.Connect("", embedded.ClientOptions()...))
	defer conn.Close()
	store := testutil.Must(Open(t.Context(), conn, Settings{}, nil))
	freeSpace := natstest.FillDisk(t, disk)
	var refusals []bool
	store.NATS = store.NATS.WithPublishHook(func(_ context.Context, _ string, err error) (retry bool) {
		if refusals = append(refusals, err != nil); len(refusals) == 2 {
			freeSpace()
		}
		return false
	})
	_, err := store.PutTerminalRecord(t.Context(), "id", nats.NewMsg(store.Names.FormatResultSubject("id")))
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, refusals, []bool{true, true, false})
}
