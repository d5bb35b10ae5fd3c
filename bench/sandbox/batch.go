//go:build linux

package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/bench/internal/service"
	"github.com/glovebox/glovebox/job"
)

// batchProcess adds the warm-up of a workload to a `glovebox batch` child process.
type batchProcess struct{ *service.Batch }

func startBatch(opts options, engine string, extraFlags ...string) (*batchProcess, error) {
	flags := append([]string{"--engine", engine, "--parallel", strconv.Itoa(concurrency)}, extraFlags...)
	batch, err := service.StartBatch(opts.gloveboxPath, flags...)
	if err != nil {
		return nil, err
	}
	return &batchProcess{batch}, nil
}

func (b *batchProcess) newExecutor() executor { return executor{"glovebox", b.runJob} }

func (b *batchProcess) runJob(j job.Job) error {
	_, err := b.RunJob(j)
	return err
}

// warmUp runs the jobs of w, often enough for their modules to get templates of their own, and waits for those.
func (b *batchProcess) warmUp(w workload) error {
	const frequentJobCount = 8
	for _, jobCount := range []int{1, max(len(w.jobs), frequentJobCount)} {
		if _, err := measure.SampleLatency(jobCount, 0, w.newOperation(b.newExecutor())); err != nil {
			return err
		}
		if err := b.waitUntilIdle(); err != nil {
			return err
		}
	}
	return nil
}

// waitUntilIdle returns once no template is starting and the pools are full.
func (b *batchProcess) waitUntilIdle() error {
	const (
		checkInterval  = 40 * time.Millisecond
		idleCheckCount = 5
		idleTimeout    = 2 * time.Minute
	)
	startTime := time.Now()
	for count := 0; count < idleCheckCount; count++ {
		if time.Since(startTime) > idleTimeout {
			return fmt.Errorf("glovebox batch is still busy after %v without a job", idleTimeout)
		}
		time.Sleep(checkInterval)
		tree, err := listProcessTree(b.PID())
		if err != nil {
			return err
		}
		if tree.isBusy() {
			count = -1
		}
	}
	return nil
}
