//go:build linux

package main

import (
	"runtime"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/bench/internal/service"
	"github.com/glovebox/glovebox/job"
)

const rateProgram = "print(1)"

// measureRate compares the job rates of the server and of `glovebox batch`, in alternating rounds.
func (b benchmark) measureRate() error {
	batch, err := service.StartBatch(b.gloveboxPath)
	if err != nil {
		return err
	}
	defer batch.Close()
	// The default is two slots per CPU. With several calls per slot, neither side waits for its client.
	concurrency := 8 * runtime.NumCPU()
	return b.runWithServer(func(s *server) error {
		operations := []measure.Operation{
			func(int) error {
				_, err := batch.RunJob(job.Job{Profile: profile, Files: job.Files{"main.py": job.Bytes(rateProgram)}})
				return err
			},
			func(int) error {
				_, err := s.client.RunPython(rateProgram, false)
				return err
			},
		}
		var rates [2]measure.RoundValues
		for round := range 1 + measure.RoundCount {
			for i, operation := range operations {
				time.Sleep(settleDelay)
				count, elapsed, err := measure.SampleThroughput(b.selectSize(4*time.Second, time.Second/3), concurrency, operation)
				if err != nil {
					return err
				}
				if round > 0 { // The first round starts the templates.
					rates[i] = append(rates[i], float64(count)/elapsed.Seconds())
				}
			}
		}
		printRow("`print(1)` through `glovebox batch`, jobs/s: median (range)", "", rates[0].FormatWithRange(""))
		printRow("`print(1)` over HTTP, jobs/s", "", rates[1].FormatWithRange(""))
		printRow("HTTP relative to `batch`", "at least 0.8x", rates[1].DivideBy(rates[0]).FormatWithRange("x"))
		return nil
	})
}
