package consumer_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
	"github.com/glovebox/glovebox/worker/workertest"
)

// deployment is a NATS server on which each worker and caller has its own connection.
type deployment struct {
	t           *testing.T
	connectRole func(role string) *queue.Client
	// clients holds the callers, and then the workers.
	clients []*queue.Client
}

func startDeployment(t *testing.T) *deployment {
	server := workertest.StartServer(t, natsserver.Config{})
	return &deployment{t: t, connectRole: func(string) *queue.Client {
		return workertest.ConnectClient(t, server, queue.Settings{})
	}}
}

func (d *deployment) connectCaller() *queue.Client {
	client := d.connectRole("caller")
	d.clients = append([]*queue.Client{client}, d.clients...)
	return client
}

// startWorker starts a worker of the python and bash profiles, and returns its client once it receives offers.
func (d *deployment) startWorker(slotCount int, runner worker.Runner) *queue.Client {
	client := d.connectRole("worker")
	d.clients = append(d.clients, client)
	initialCount := client.Conn().NumSubscriptions()
	workertest.StartWorker(d.t, worker.Config{
		Conn: client.Conn(), Runner: runner, Slots: slotCount,
		Profiles: []*profiles.Profile{{Name: "python"}, {Name: "bash"}},
	})
	// A worker subscribes to discovery requests, two kinds of pull replies and offers.
	testutil.WaitUntil(d.t, "the worker has subscribed", func() bool {
		return client.Conn().NumSubscriptions() >= initialCount+4
	})
	d.flushOffers()
	return client
}

// flushOffers returns when every worker has the offers that were sent before the call.
func (d *deployment) flushOffers() {
	for _, client := range d.clients {
		if !client.Conn().IsClosed() {
			testutil.RequireNoError(d.t, client.Conn().Flush())
		}
	}
}

// startJob starts the job "tenant-index". An empty tenant is a caller that names none.
func (d *deployment) startJob(client *queue.Client, profile, tenant string, index int) *queue.Handle {
	j := workertest.NewJob(fmt.Sprint(tenant, "-", index), "")
	j.Profile = profile
	return workertest.StartJob(d.t, client, j, queue.WithTenant(tenant), queue.WithUniqueID())
}

// startBacklog starts the python jobs "tenant-0" and so on, and waits until runningCount of them are running.
func (d *deployment) startBacklog(
	runner *gatedRunner, tenant string, jobCount, runningCount int,
) (runningIDs []string) {
	client := d.connectCaller()
	for index := range jobCount {
		d.startJob(client, "python", tenant, index)
		if index < runningCount {
			runningIDs = append(runningIDs, testutil.Receive(d.t, runner.started))
		}
	}
	return runningIDs
}

// gatedRunner blocks each job until the test releases its ID.
type gatedRunner struct {
	started chan string
	gates   sync.Map
}

func newGatedRunner() *gatedRunner { return &gatedRunner{started: make(chan string, 1024)} }

func (r *gatedRunner) getGate(id string) chan struct{} {
	gate, _ := r.gates.LoadOrStore(id, make(chan struct{}))
	return gate.(chan struct{})
}

// releaseJob ends a running job, and returns the ID of the next job that starts.
func (r *gatedRunner) releaseJob(t *testing.T, id string) (nextID string) {
	t.Helper()
	close(r.getGate(id))
	return testutil.Receive(t, r.started)
}

func (r *gatedRunner) Run(ctx context.Context, validated job.Validated, _ job.OutputFunc) (job.Result, error) {
	id := validated.Job().ID
	r.started <- id
	select {
	case <-r.getGate(id):
		return job.Result{Status: job.OK}, nil
	case <-ctx.Done():
		return job.Result{Status: job.Canceled}, nil
	}
}

func (*gatedRunner) CheckHealth(context.Context) error { return nil }
