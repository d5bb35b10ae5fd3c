//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
)

const (
	// writeFilesProgram writes a given number of files of 1 KiB. Each has its own name, padded with spaces.
	writeFilesProgram = "for i in range(%d): open(str(i), 'w').write(str(i).rjust(1024))"
	// settleDelay lets the server replace the job's container, so that its CPU time is that of the download.
	settleDelay = 300 * time.Millisecond
)

// downloadCost has the latency and the server's CPU time of each download.
type downloadCost struct{ latencies, cpuTimes []time.Duration }

// measureDownloads compares the downloads of one file from results with few and with many files.
func (b benchmark) measureDownloads() error {
	fileCounts := []int{5, b.selectSize(5000, 600)}
	var first, later [2]downloadCost
	err := b.runWithServer(func(s *server) error {
		for range b.selectSize(9, 1) {
			for i, fileCount := range fileCounts {
				reply, err := s.client.RunPython(fmt.Sprintf(writeFilesProgram, fileCount), false)
				if err != nil {
					return err
				}
				time.Sleep(settleDelay)
				err = first[i].measureDownload(s, reply.RequestID, fileCount)
				for count := b.selectSize(100, 10); count > 0 && err == nil; count-- {
					err = later[i].measureDownload(s, reply.RequestID, fileCount)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	printCosts := func(name string, costs [2]downloadCost) {
		printRow(fmt.Sprintf("%s of 1 KiB, among %d and among %d files: median", name, fileCounts[0], fileCounts[1]),
			"the same", fmt.Sprintf("%s and %s ms; server CPU %s and %s ms",
				formatMedian(costs[0].latencies), formatMedian(costs[1].latencies),
				formatMedian(costs[0].cpuTimes), formatMedian(costs[1].cpuTimes)))
	}
	printCosts("First download", first)
	printCosts("Later download", later)
	return nil
}

// measureDownload downloads and verifies a random one of a call's files.
func (c *downloadCost) measureDownload(s *server, requestID string, fileCount int) error {
	name := strconv.Itoa(rand.IntN(fileCount))
	expected := fmt.Appendf(nil, "%1024s", name)
	initialCPUTime, initialErr := s.process.ReadCPUTime()
	startTime := time.Now()
	err := s.client.VerifyFile(requestID, name, expected)
	c.latencies = append(c.latencies, time.Since(startTime))
	finalCPUTime, finalErr := s.process.ReadCPUTime()
	c.cpuTimes = append(c.cpuTimes, finalCPUTime-initialCPUTime)
	return cmp.Or(err, initialErr, finalErr)
}

func formatMedian(durations []time.Duration) string {
	return measure.FormatMilliseconds(measure.NewSamples(durations).Median())
}
