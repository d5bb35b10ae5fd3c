//go:build linux

package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
)

const (
	dataProfileName = "python-data"
	// A round takes up to maxRoundSampleCount samples of a program, and stops early after maxRoundDuration.
	maxRoundSampleCount = 5
	maxRoundDuration    = time.Second
	// latencySampleDelay lets the pool refill.
	latencySampleDelay = 50 * time.Millisecond
)

// runLatencySuite compares Python programs under python-data with bare processes. Each target program
// gets a new worker, so that its first job finds only the lean template. The samples share one.
func runLatencySuite(ctx context.Context, opts options) error {
	bareExecutor, unmountImage, err := newBareExecutor(ctx, newDataWorkload("", "").profile)
	if err != nil {
		return err
	}
	defer unmountImage()
	targetPaths, _ := filepath.Glob("bench/programs/targets/*.py")
	samplePaths, _ := filepath.Glob("bench/programs/samples/*.py")
	printHeader("Program", "First job, ms", "glovebox, ms", "Bare, ms", "Faster by")
	for _, paths := range append(slices.Collect(slices.Chunk(targetPaths, 1)), samplePaths) {
		paths = slices.DeleteFunc(paths, func(path string) bool { return !strings.Contains(path, opts.rowFilter) })
		if err := compareOnOneWorker(opts, bareExecutor, paths); err != nil {
			return err
		}
	}
	return nil
}

func newDataWorkload(name, source string) workload {
	return newWorkload(name, dataProfileName, []byte(source))
}

// startDataBatch returns an idle worker whose only template is the lean one of python-data.
func startDataBatch(opts options) (*batchProcess, error) {
	batch, err := startBatch(opts, "native")
	if err != nil {
		return nil, err
	}
	if err := batch.warmUp(newDataWorkload("print", "print(1)")); err != nil {
		batch.Close()
		return nil, err
	}
	return batch, nil
}

func compareOnOneWorker(opts options, bareExecutor executor, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	batch, err := startDataBatch(opts)
	if err != nil {
		return err
	}
	defer batch.Close()
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		w := newDataWorkload(formatProgramName(path), string(source))
		if err := compareLatency(batch, bareExecutor, w); err != nil {
			return err
		}
	}
	return nil
}

func compareLatency(batch *batchProcess, bareExecutor executor, w workload) error {
	gloveboxOperation := w.newOperation(batch.newExecutor())
	firstSample, err := measure.SampleLatency(1, 0, gloveboxOperation)
	if err != nil {
		return err
	}
	if err := batch.warmUp(w); err != nil {
		return err
	}
	var latencies [2]measure.RoundValues
	for range measure.RoundCount {
		for i, operation := range []measure.Operation{gloveboxOperation, w.newOperation(bareExecutor)} {
			median, err := measureRoundLatency(operation)
			if err != nil {
				return err
			}
			latencies[i] = append(latencies[i], convertToMilliseconds(median))
		}
	}
	printRow(w.name, measure.FormatTwoDigits(convertToMilliseconds(firstSample[0])), latencies[0].FormatWithRange(""),
		latencies[1].FormatWithRange(""), latencies[1].DivideBy(latencies[0]).FormatWithRange("x"))
	return nil
}

func measureRoundLatency(operation measure.Operation) (time.Duration, error) {
	var samples []time.Duration
	for startTime := time.Now(); len(samples) < maxRoundSampleCount && time.Since(startTime) < maxRoundDuration; {
		sample, err := measure.SampleLatency(1, latencySampleDelay, operation)
		if err != nil {
			return 0, err
		}
		samples = append(samples, sample...)
	}
	return measure.NewSamples(samples).Median(), nil
}

func convertToMilliseconds(duration time.Duration) float64 {
	return float64(duration) / float64(time.Millisecond)
}

// runMemorySuite measures an idle worker before and after jobs have asked for each on_import entry of python-data.
func runMemorySuite(_ context.Context, opts options) error {
	batch, err := startDataBatch(opts)
	if err != nil {
		return err
	}
	defer batch.Close()
	printHeader("Idle worker, with NATS and its pools", "Templates", "MiB")
	if err := printMemoryRow("After `print(1)`", batch); err != nil {
		return err
	}
	entries := newDataWorkload("", "").profile.Python.OnImport
	requestedSets := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		moduleSet := fmt.Sprint(slices.Sorted(slices.Values(entries[key])))
		if requestedSets[moduleSet] {
			continue
		}
		requestedSets[moduleSet] = true
		source := "if False:\n    import " + key
		if strings.HasPrefix(key, ".") {
			source = "if False:\n    value" + key
		}
		if err := batch.warmUp(newDataWorkload(key, source)); err != nil {
			return err
		}
	}
	return printMemoryRow("After jobs for every `on_import` entry", batch)
}

func printMemoryRow(name string, batch *batchProcess) error {
	tree, err := listProcessTree(batch.PID())
	if err == nil {
		printRow(name, fmt.Sprint(tree.countTemplates()), measure.FormatTwoDigits(float64(tree.readMemoryMiB())))
	}
	return err
}
