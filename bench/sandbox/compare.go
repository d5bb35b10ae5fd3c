//go:build linux

package main

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
)

// concurrency is the number of jobs in flight during a throughput measurement.
var concurrency = 2 * runtime.NumCPU()

// executorStats accumulates one executor's measurements over all rounds.
type executorStats struct {
	// rates are in jobs per second. cpuMilliseconds and pageFaults are the whole host's, per job.
	rates, cpuMilliseconds, pageFaults measure.RoundValues
	// backToBackLatencies are measured with no delay between jobs.
	backToBackLatencies []time.Duration
	// spacedLatencies are measured with a delay that lets a container pool refill.
	spacedLatencies []time.Duration
}

func (s *executorStats) measureRound(operation measure.Operation, duration, delay time.Duration) error {
	// The warm-up also drains the containers that a pool created while other executors ran.
	if _, _, err := measure.SampleThroughput(duration/4, concurrency, operation); err != nil {
		return err
	}
	cpuTimeBefore, err := readHostCPUTime()
	if err != nil {
		return err
	}
	pageFaultsBefore, err := readHostPageFaults()
	if err != nil {
		return err
	}
	jobCount, elapsed, err := measure.SampleThroughput(duration, concurrency, operation)
	if err != nil {
		return err
	}
	cpuTimeAfter, err := readHostCPUTime()
	if err != nil {
		return err
	}
	pageFaultsAfter, err := readHostPageFaults()
	if err != nil {
		return err
	}
	s.rates = append(s.rates, float64(jobCount)/elapsed.Seconds())
	s.cpuMilliseconds = append(s.cpuMilliseconds, convertToMilliseconds(cpuTimeAfter-cpuTimeBefore)/float64(jobCount))
	s.pageFaults = append(s.pageFaults, float64(pageFaultsAfter-pageFaultsBefore)/float64(jobCount))

	backToBack, err := measure.SampleLatency(max(jobCount/4, 8), 0, operation)
	if err != nil {
		return err
	}
	spaced, err := measure.SampleLatency(max(min(int(duration/delay)/2, jobCount/2), 5), delay, operation)
	s.backToBackLatencies = append(s.backToBackLatencies, backToBack...)
	s.spacedLatencies = append(s.spacedLatencies, spaced...)
	return err
}

// formatSyscallsPerJob runs operation for duration, apart from the timed rounds, because counting slows it.
func formatSyscallsPerJob(operation measure.Operation, duration time.Duration) (string, error) {
	var jobCount int
	syscallCount, err := countHostSyscalls(func() (err error) {
		jobCount, _, err = measure.SampleThroughput(duration, concurrency, operation)
		return err
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return "-", nil
	}
	return measure.FormatTwoDigits(float64(syscallCount) / float64(jobCount)), err
}

func printComparisonHeader() {
	printHeader("Work", "Side", "Jobs/s", "CPU ms/job", "Page faults/job", "System calls/job",
		"Median ms, spaced", "Median ms, back to back", "p99 ms, back to back")
}

// compareExecutors prints a row for each executor, and returns jobs per second by executor name.
func compareExecutors(
	w workload, executors []executor, duration, delay time.Duration,
) (map[string]measure.RoundValues, error) {
	allStats := make([]executorStats, len(executors))
	for range measure.RoundCount {
		for i, e := range executors {
			if err := allStats[i].measureRound(w.newOperation(e), duration/measure.RoundCount, delay); err != nil {
				return nil, err
			}
		}
	}
	formatLatency := func(latency time.Duration) string { return measure.FormatTwoDigits(convertToMilliseconds(latency)) }
	ratesByExecutor := map[string]measure.RoundValues{}
	for i, stats := range allStats {
		syscallsPerJob, err := formatSyscallsPerJob(w.newOperation(executors[i]), duration/measure.RoundCount/2)
		if err != nil {
			return nil, err
		}
		backToBack := measure.NewSamples(stats.backToBackLatencies)
		ratesByExecutor[executors[i].name] = stats.rates
		printRow(w.name, executors[i].name, stats.rates.FormatWithRange(""),
			measure.FormatTwoDigits(stats.cpuMilliseconds.ComputeMedian()),
			measure.FormatTwoDigits(stats.pageFaults.ComputeMedian()), syscallsPerJob,
			formatLatency(measure.NewSamples(stats.spacedLatencies).Median()),
			formatLatency(backToBack.Median()), formatLatency(backToBack.Percentile(0.99)))
	}
	return ratesByExecutor, nil
}

// printRateRatios prints glovebox's rate as a multiple of the others'.
func printRateRatios(groups []chartGroup) {
	printHeader("Jobs/s", "Beside go-judge", "Beside bare")
	for _, group := range groups {
		cells := []string{group.workloadName}
		for _, baselineName := range []string{"go-judge", "bare"} {
			var ratios measure.RoundValues
			if baselineRates, isMeasured := group.ratesByExecutor[baselineName]; isMeasured {
				ratios = group.ratesByExecutor["glovebox"].DivideBy(baselineRates)
			}
			cells = append(cells, ratios.FormatWithRange("x"))
		}
		printRow(cells...)
	}
}

func runNativeSuite(ctx context.Context, opts options) error {
	workloads, err := loadNativeWorkloads(opts.corpusDirectory)
	if err != nil {
		return err
	}
	printComparisonHeader()
	var chartGroups []chartGroup
	for _, w := range workloads {
		if !strings.Contains(w.name, opts.rowFilter) {
			continue
		}
		rates, err := compareNativeEngine(ctx, opts, w)
		if err != nil {
			return err
		}
		chartGroups = append(chartGroups, chartGroup{w.name, rates})
	}
	printRateRatios(chartGroups)
	if opts.goJudgeURL == "" || opts.rowFilter != "" {
		return nil
	}
	return writeChart(opts.chartPath, chartGroups)
}

// compareNativeEngine compares the native engine with bare processes and, if configured, with go-judge.
func compareNativeEngine(ctx context.Context, opts options, w workload) (map[string]measure.RoundValues, error) {
	bareExecutor, unmountImage, err := newBareExecutor(ctx, w.profile)
	if err != nil {
		return nil, err
	}
	defer unmountImage()
	batch, err := startBatch(opts, "native")
	if err != nil {
		return nil, err
	}
	defer batch.Close()
	executors := []executor{batch.newExecutor(), bareExecutor}
	if opts.goJudgeURL != "" {
		executors = append(executors, newGoJudgeExecutor(opts.goJudgeURL, w.profile))
	}
	if err := batch.warmUp(w); err != nil {
		return nil, err
	}
	return compareExecutors(w, executors, opts.duration, 20*time.Millisecond)
}

func runDockerSuite(_ context.Context, opts options) error {
	batch, err := startBatch(opts, "docker")
	if err != nil {
		return err
	}
	defer batch.Close()
	w := newPrintWorkload()
	executors := []executor{{"glovebox, docker engine", batch.runJob}, newDockerRunExecutor(w.profile)}
	printComparisonHeader()
	_, err = compareExecutors(w, executors, 3*opts.duration, 500*time.Millisecond)
	return err
}
