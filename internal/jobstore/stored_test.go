package jobstore_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestOpenRecord_ReleasesSharedBody(t *testing.T) {
	store := openStore(t, jobstore.EnableLocalShortcuts(false))
	result := job.Result{Status: job.OK, Stdout: job.Bytes("out"), Files: job.Files{"f": make(job.Bytes, job.MiB)}}
	pointer := weak.Make(&result.Files["f"][0])
	msg := jobstore.NewMessage("glovebox.results.a", "")
	testutil.RequireNoError(t, store.AttachResult(t.Context(), msg, result, "object", true))
	stored := testutil.Must(store.OpenRecord(t.Context(), "a", &jobstore.TerminalRecord{Header: msg.Header}))
	runtime.GC()
	testutil.AssertEqual(t, pointer.Value() == nil, true)
	actual, _, err := stored.Read(t.Context(), 10)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, string(actual.Stdout), "out")
}

func TestAttachResult_ObjectOutlivesMessageTTL(t *testing.T) {
	natsServer := natstest.StartServer(t, &server.Options{JetStream: true, DontListen: true, StoreDir: t.TempDir()})
	conn := testutil.Must(nats.Connect("", nats.InProcessServer(natsServer)))
	t.Cleanup(conn.Close)
	store := testutil.Must(jobstore.Open(t.Context(), conn, jobstore.Settings{}, resolveTestProfile))
	msg := jobstore.NewMessage("glovebox.results.a", "")
	msg.Header.Set(jetstream.MsgTTLHeader, "1h")
	result := job.Result{Status: job.OK, Stdout: make(job.Bytes, job.MiB)}
	testutil.RequireNoError(t, store.AttachResult(t.Context(), msg, result, "object", true))
	stream := testutil.Must(store.NATS.JetStream().Stream(t.Context(), "OBJ_GLOVEBOX_OUTPUTS"))
	for _, subject := range []string{"$O.GLOVEBOX_OUTPUTS.C.>", "$O.GLOVEBOX_OUTPUTS.M.>"} {
		stored := testutil.Must(stream.GetLastMsgForSubject(t.Context(), subject))
		testutil.AssertEqual(t, stored.Header.Get(jetstream.MsgTTLHeader), "1h10m0s")
	}
}
