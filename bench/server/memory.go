//go:build linux

package main

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/bench/internal/service"
	"github.com/glovebox/glovebox/job"
)

// measureMemory reports the peak RSS of a new server for each load.
func (b benchmark) measureMemory() error {
	size, baseCount := b.selectSize(50*job.MiB, 2*job.MiB), b.selectSize(20, 3)
	content := make([]byte, size)
	_, _ = rand.Read(content)
	fields := map[string]string{"language": "python", "code": service.CopyProgram}
	for _, load := range []struct{ callCount, concurrency int }{
		{baseCount, baseCount}, {10 * baseCount, baseCount}, {10 * baseCount, 10 * baseCount},
	} {
		err := b.runWithServer(func(s *server) error {
			startTime := time.Now()
			err := measure.RunConcurrently(load.callCount, load.concurrency, func(int) error {
				reply, err := s.client.UploadFile("run_code", content, fields)
				if err != nil {
					return err
				}
				return s.client.VerifyFile(reply.RequestID, "output", content)
			})
			if err != nil {
				return err
			}
			target := "under 1,024 MiB"
			if load.callCount > baseCount {
				target += fmt.Sprintf(", and no more than for %d calls", baseCount)
			}
			printRow(fmt.Sprintf("Peak RSS: %d calls, %d at a time, with %v in and out", load.callCount, load.concurrency, size),
				target, fmt.Sprintf("%d MiB, in %.0f s", s.process.SamplePeakRSS()/job.MiB, time.Since(startTime).Seconds()))
			return nil
		})
		if err != nil {
			return fmt.Errorf("%d calls, %d at a time: %w", load.callCount, load.concurrency, err)
		}
	}
	return nil
}
