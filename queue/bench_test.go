package queue_test

import (
	"strconv"
	"testing"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
	"github.com/glovebox/glovebox/worker/workertest"
)

func BenchmarkRun(b *testing.B) {
	client := workertest.StartQueue(b)
	workertest.StartWorker(b, worker.Config{
		Conn: client.Conn(), Runner: workertest.RunnerFunc(workertest.EchoJob), Profiles: profiles.Builtin().All(),
	})
	for i := 0; b.Loop(); i++ {
		_, err := client.Run(b.Context(), workertest.NewJob(strconv.Itoa(i), ""))
		testutil.RequireNoError(b, err)
	}
}

// BenchmarkColdStart measures the queue's part of the latency of `glovebox run`.
func BenchmarkColdStart(b *testing.B) {
	for b.Loop() {
		server := testutil.Must(natsserver.Start(natsserver.Config{}))
		config := queue.Config{Ephemeral: server.IsEphemeral()}
		client := testutil.Must(queue.Connect(b.Context(), config, server.ClientOptions()...))
		w := workertest.StartFuncWorker(b, client, workertest.EchoJob)
		testutil.Must(client.Run(b.Context(), workertest.NewJob("", "")))
		testutil.RequireNoError(b, w.Stop())
		testutil.RequireNoError(b, client.Close())
		testutil.RequireNoError(b, server.Close())
	}
}
