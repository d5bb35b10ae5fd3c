//go:build linux

package main

import (
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/bench/internal/service"
)

const (
	// timestampProgram prints its start time, and then holds its slot for a given number of seconds.
	timestampProgram = "import time; print(time.time_ns()); time.sleep(%g)"
	// meanJobDuration is long enough for the backlog to build up, and to outlast the probes.
	meanJobDuration   = 400 * time.Millisecond
	submitConcurrency = 8
)

// probe is one job of the tenant that has no backlog.
type probe struct {
	acceptTime, startTime time.Time
	latency               time.Duration
}

// measureFairness runs one tenant's jobs, one at a time, beside the backlog of another.
func (b benchmark) measureFairness() error {
	// The extra jobs replace those that end during the measurement.
	requestIDs := make([]string, b.selectSize(10_500, 150))
	probes := make([]probe, b.selectSize(21, 3))
	return b.runWithServer(func(s *server) error {
		err := measure.RunConcurrently(len(requestIDs), submitConcurrency, func(i int) error {
			// With equal durations, all slots would become free together.
			duration := meanJobDuration/2 + rand.N(meanJobDuration)
			reply, err := s.client.RunPython(fmt.Sprintf(timestampProgram, duration.Seconds()), true)
			requestIDs[i] = reply.RequestID
			return err
		})
		for i := 0; i < len(probes) && err == nil; i++ {
			time.Sleep(rand.N(meanJobDuration))
			probes[i], err = runProbe(s.otherClient)
		}
		if err != nil {
			return err
		}
		lastStartTime := probes[len(probes)-1].startTime
		startTimes, err := listStartTimes(s.client, requestIDs, lastStartTime)
		if err != nil {
			return err
		}
		printFairness(probes, startTimes, len(requestIDs)-len(startTimes))
		return nil
	})
}

func runProbe(client *service.Client) (p probe, err error) {
	sendTime := time.Now()
	reply, err := client.RunPython(fmt.Sprintf(timestampProgram, 0.0), true)
	if err != nil {
		return p, err
	}
	p.acceptTime = time.Now()
	p.startTime, err = waitForStartTime(client, reply.RequestID)
	p.latency = time.Since(sendTime)
	return p, err
}

// waitForStartTime waits for a call of timestampProgram, and returns the time that it printed.
func waitForStartTime(client *service.Client, requestID string) (time.Time, error) {
	reply, err := client.WaitForCall(requestID)
	if err != nil {
		return time.Time{}, err
	}
	var output struct {
		Stdout string `json:"stdout"`
	}
	if err := json.Unmarshal(reply.Output, &output); err != nil {
		return time.Time{}, err
	}
	nanoseconds, err := strconv.ParseInt(strings.TrimSpace(output.Stdout), 10, 64)
	return time.Unix(0, nanoseconds), err
}

// listStartTimes returns the start times before endTime. A tenant's jobs start in nearly the order of requestIDs,
// so it stops after a run of later ones that concurrent submits cannot explain.
func listStartTimes(client *service.Client, requestIDs []string, endTime time.Time) ([]time.Time, error) {
	var startTimes []time.Time
	laterCount := 0
	for _, requestID := range requestIDs {
		startTime, err := waitForStartTime(client, requestID)
		if err != nil {
			return nil, err
		}
		if startTime.Before(endTime) {
			startTimes, laterCount = append(startTimes, startTime), 0
		} else if laterCount++; laterCount == 3*submitConcurrency {
			break
		}
	}
	return startTimes, nil
}

func printFairness(probes []probe, startTimes []time.Time, backlogCount int) {
	counts := make([]int, len(probes))
	latencies := make([]time.Duration, len(probes))
	for i, p := range probes {
		latencies[i] = p.latency
		for _, startTime := range startTimes {
			if startTime.After(p.acceptTime) && startTime.Before(p.startTime) {
				counts[i]++
			}
		}
	}
	slices.Sort(counts)
	const name = "Jobs of a backlog of %d that start while another tenant's job waits: median (range)"
	printRow(fmt.Sprintf(name, backlogCount), "0, except those that already had a slot",
		fmt.Sprintf("%d (%d to %d)", counts[len(counts)/2], counts[0], counts[len(counts)-1]))
	printRow("Latency of that job, ms: median (range)",
		fmt.Sprintf("below one backlog job's mean %v", meanJobDuration), measure.NewSamples(latencies).FormatMedianAndRange())
}
