package storage

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
)

func TestProbeStorage_ReportsWriteErrorOfExternalServer(t *testing.T) {
	disk := natstest.MountDisk(t, 8)
	conn := connect(t, natstest.StartServer(t, &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: disk,
	}))
	b := openDeployment(t, conn)
	testutil.RequireNoError(t, b.probeStorage(t.Context()))
	freeSpace := natstest.FillDisk(t, disk)
	testutil.RequireNoError(t, conn.Publish("glovebox.results.id", make([]byte, 64<<10)))
	testutil.WaitUntil(t, "the write has failed", func() bool { return b.inspectStreams(t.Context()) != nil })
	freeSpace()
	testutil.AssertErrorContains(t, b.probeStorage(t.Context()), "GLOVEBOX_RESULTS", "out of disk space")
}

func TestGetStorageLimit_FollowsFreeSpaceOfEmbeddedServer(t *testing.T) {
	const diskMiB = 64
	disk := natstest.MountDisk(t, diskMiB)
	embedded := testutil.Must(natsserver.Start(natsserver.Config{DataDirectory: disk}))
	defer embedded.Close()
	conn := testutil.Must(nats.Connect("", embedded.ClientOptions()...))
	defer conn.Close()
	b := testutil.Must(NewBackend(conn, Config{}))
	freeSpace := natstest.FillDisk(t, disk)
	testutil.AssertEqual(t, testutil.Must(b.GetStorageLimit(t.Context())), minDiskLimitBytes)
	freeSpace()
	// The reserve and two margins take a quarter of the disk.
	testutil.AssertEqual(t, testutil.Must(b.GetStorageLimit(t.Context())), diskMiB<<20/4*3)
}
