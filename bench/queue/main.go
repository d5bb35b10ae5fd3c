//go:build linux

// Command queue measures the queue's overhead with a no-op runner. Callers,
// workers and servers share the machine. It requires nats-server on PATH.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/job"
)

const concurrency = 128

var (
	quick      = flag.Bool("quick", false, "take few samples, as a smoke test")
	nameFilter = flag.String("only", "", "measure only the servers whose name contains this `text`")

	sampleCount        = 500
	throughputDuration = 2 * time.Second
	backlogSize        = 100_000

	printJob = job.Job{Profile: "python", Files: job.Files{"main.py": job.Bytes("print(1)")}}
)

func main() {
	flag.Parse()
	if *quick {
		sampleCount = 50
		throughputDuration = 200 * time.Millisecond
		backlogSize = 2_000
	}
	fmt.Println("| Server | Workers | Backlog | Median ms | p99 ms | Jobs/s | Server CPU µs/job | All CPU µs/job |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, topology := range topologies {
		if strings.Contains(topology.name, *nameFilter) {
			if err := measureTopology(context.Background(), topology); err != nil {
				log.Fatalf("measure %s: %v", topology.name, err)
			}
		}
	}
}

func measureTopology(ctx context.Context, topology topology) error {
	d, err := startDeployment(topology)
	if err != nil {
		return err
	}
	defer d.Close()
	workerCounts := []int{1, 10, 100}
	if topology.processCount == 0 {
		workerCounts = workerCounts[:1]
	}
	for _, workerCount := range workerCounts {
		if err := measureWorkers(ctx, d, workerCount); err != nil {
			return err
		}
	}
	if topology.processCount == 0 {
		return nil
	}
	return measureBacklog(ctx, d)
}

// measureWorkers measures the latency from submit to result, then the throughput, with workerCount workers.
func measureWorkers(ctx context.Context, d *deployment, workerCount int) error {
	client, err := d.connectClient(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	stopWorkers, err := d.startWorkers(ctx, workerCount, new(atomic.Int64))
	if err != nil {
		return err
	}
	defer stopWorkers()
	runJob := func(int) error {
		result, err := client.Run(ctx, printJob)
		if err == nil && result.Status != job.OK {
			err = fmt.Errorf("expected status ok, got %s: %s", result.Status, result.Message)
		}
		return err
	}
	latency, err := measure.SampleLatency(sampleCount, time.Millisecond, runJob)
	if err != nil {
		return err
	}
	cpuBefore := d.readCPUTimes()
	jobCount, elapsed, err := measure.SampleThroughput(throughputDuration, concurrency, runJob)
	if err != nil {
		return err
	}
	fmt.Printf("| %s | %d | 0 | %s | %s | %s |\n", d.topology.name, workerCount,
		measure.FormatMilliseconds(latency.Median()), measure.FormatMilliseconds(latency.Percentile(0.99)),
		d.formatRateColumns(cpuBefore, jobCount, elapsed))
	return nil
}

// measureBacklog measures the rate of filling the queue, then the rate of draining it for up to throughputDuration.
func measureBacklog(ctx context.Context, d *deployment) error {
	const workerCount = 10
	client, err := d.connectClient(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	var submitGroup errgroup.Group
	submitGroup.SetLimit(concurrency)
	cpuBefore := d.readCPUTimes()
	startTime := time.Now()
	for range backlogSize {
		submitGroup.Go(func() error {
			_, err := client.Submit(ctx, printJob)
			return err
		})
	}
	if err := submitGroup.Wait(); err != nil {
		return err
	}
	fmt.Printf("| %s, filling | 0 | %d | | | %s |\n", d.topology.name, backlogSize,
		d.formatRateColumns(cpuBefore, backlogSize, time.Since(startTime)))

	var drainedCount atomic.Int64
	stopWorkers, err := d.startWorkers(ctx, workerCount, &drainedCount)
	if err != nil {
		return err
	}
	defer stopWorkers()
	cpuBefore = d.readCPUTimes()
	startTime = time.Now()
	for time.Since(startTime) < throughputDuration && drainedCount.Load() < int64(backlogSize) {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Printf("| %s, draining | %d | %d | | | %s |\n", d.topology.name, workerCount, backlogSize,
		d.formatRateColumns(cpuBefore, int(drainedCount.Load()), time.Since(startTime)))
	return nil
}

func (d *deployment) formatRateColumns(cpuBefore cpuTimes, jobCount int, elapsed time.Duration) string {
	cpuAfter := d.readCPUTimes()
	formatMicrosecondsPerJob := func(seconds float64) string {
		return fmt.Sprintf("%.0f", seconds*1e6/float64(jobCount))
	}
	serverSeconds := cpuAfter.serverSeconds - cpuBefore.serverSeconds
	benchmarkSeconds := cpuAfter.benchmarkSeconds - cpuBefore.benchmarkSeconds
	serverColumn := ""
	if d.cluster != nil {
		serverColumn = formatMicrosecondsPerJob(serverSeconds)
	}
	return fmt.Sprintf("%.0f | %s | %s",
		float64(jobCount)/elapsed.Seconds(), serverColumn, formatMicrosecondsPerJob(serverSeconds+benchmarkSeconds))
}
