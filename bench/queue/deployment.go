//go:build linux

package main

import (
	"context"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/natsserver/natstest"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker"
)

const slotsPerWorker = 16

// topology is a configuration of NATS.
type topology struct {
	name string
	// processCount is the number of nats-server processes. Zero selects an embedded server.
	processCount int
	syncWrites   bool
}

var topologies = []topology{
	{name: "embedded, in memory"},
	{name: "embedded, synced to disk", syncWrites: true},
	{name: "one server", processCount: 1},
	{name: "three replicas", processCount: 3},
}

// deployment is a running topology. Either embedded or cluster is set.
type deployment struct {
	topology      topology
	dataDirectory string
	embedded      *natsserver.Server
	cluster       *natstest.Cluster
}

func startDeployment(topology topology) (d *deployment, err error) {
	d = &deployment{topology: topology}
	if d.dataDirectory, err = os.MkdirTemp("", "glovebox-bench-"); err != nil {
		return nil, err
	}
	switch {
	case topology.processCount > 0:
		d.cluster, err = natstest.StartCluster(d.dataDirectory, topology.processCount)
	case topology.syncWrites:
		d.embedded, err = natsserver.Start(natsserver.Config{DataDirectory: d.dataDirectory})
	default:
		d.embedded, err = natsserver.Start(natsserver.Config{})
	}
	if err != nil {
		os.RemoveAll(d.dataDirectory)
	}
	return d, err
}

func (d *deployment) Close() {
	if d.cluster != nil {
		d.cluster.KillAllServers()
	} else {
		d.embedded.Close()
	}
	os.RemoveAll(d.dataDirectory)
}

func (d *deployment) connectClient(ctx context.Context) (*queue.Client, error) {
	if d.cluster != nil {
		return queue.Connect(ctx, queue.Config{URL: d.cluster.URL()})
	}
	return queue.Connect(ctx, queue.Config{Ephemeral: d.embedded.IsEphemeral()}, d.embedded.ClientOptions()...)
}

// noopRunner counts its jobs and runs nothing.
type noopRunner struct{ jobCount *atomic.Int64 }

func (r noopRunner) Run(context.Context, job.Validated, job.OutputFunc) (job.Result, error) {
	r.jobCount.Add(1)
	return job.Result{Status: job.OK, Stdout: job.Bytes("1\n")}, nil
}

func (noopRunner) CheckHealth(context.Context) error { return nil }

// startWorkers creates count workers, each with a separate connection and all built-in
// profiles, then starts them together. stop terminates them.
func (d *deployment) startWorkers(
	ctx context.Context, count int, jobCount *atomic.Int64,
) (stop func(), err error) {
	var workers []*worker.Worker
	var clients []*queue.Client
	var workerGroup sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	stop = func() {
		cancel()
		workerGroup.Wait()
		for _, client := range clients {
			client.Close()
		}
	}
	for range count {
		client, err := d.connectClient(ctx)
		var w *worker.Worker
		if err == nil {
			clients = append(clients, client)
			w, err = worker.New(ctx, worker.Config{
				Conn: client.Conn(), Runner: noopRunner{jobCount}, Profiles: profiles.Builtin().All(),
				Slots: slotsPerWorker, Drain: time.Second,
			})
		}
		if err != nil {
			stop()
			return nil, err
		}
		workers = append(workers, w)
	}
	for _, w := range workers {
		workerGroup.Go(func() {
			if err := w.Run(ctx); err != nil {
				log.Print(err)
			}
		})
	}
	return stop, nil
}

// cpuTimes is the cumulative CPU time of the nats-server processes and of the benchmark process.
type cpuTimes struct{ serverSeconds, benchmarkSeconds float64 }

func (d *deployment) readCPUTimes() cpuTimes {
	times := cpuTimes{benchmarkSeconds: readCPUSeconds(os.Getpid())}
	if d.cluster != nil {
		for _, pid := range d.cluster.ListPIDs() {
			times.serverSeconds += readCPUSeconds(pid)
		}
	}
	return times
}

func readCPUSeconds(pid int) float64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		log.Fatal(err)
	}
	stat, err := process.Stat()
	if err != nil {
		log.Fatal(err)
	}
	return stat.CPUTime()
}
