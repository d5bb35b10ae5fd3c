//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/profiles"
)

const (
	sampleCount = 7
	// sampleDelay is the delay between samples, in which a pool refills and an interpreter prestarts.
	sampleDelay = 150 * time.Millisecond
)

// measureMedians returns the median latency of each operation. It interleaves them, and discards the first sample.
func measureMedians(operations ...measure.Operation) ([]time.Duration, error) {
	latencies := make([][]time.Duration, len(operations))
	for range sampleCount + 1 {
		for i, operation := range operations {
			sample, err := measure.SampleLatency(1, sampleDelay, operation)
			if err != nil {
				return nil, err
			}
			latencies[i] = append(latencies[i], sample[0])
		}
	}
	medianLatencies := make([]time.Duration, len(operations))
	for i := range latencies {
		medianLatencies[i] = measure.NewSamples(latencies[i][1:]).Median()
	}
	return medianLatencies, nil
}

func printSpeedupRow(name string, gloveboxTime, baselineTime time.Duration) {
	speedup := fmt.Sprintf("%.1fx", float64(baselineTime)/float64(gloveboxTime))
	printRow(name, measure.FormatMilliseconds(gloveboxTime), measure.FormatMilliseconds(baselineTime), speedup)
}

func runLanguagesSuite(ctx context.Context, opts options) error {
	batch, err := startBatch(opts, "native")
	if err != nil {
		return err
	}
	defer batch.Close()
	paths, _ := filepath.Glob("bench/programs/*/*")
	printHeader("Program", "glovebox, ms", "Bare, ms", "Faster by")
	for _, path := range paths {
		_, profileErr := profiles.Builtin().Get(filepath.Base(filepath.Dir(path)))
		if profileErr == nil && strings.Contains(path, opts.rowFilter) { // The latency suite runs the other directories.
			if err := compareProgram(ctx, batch, path); err != nil {
				return err
			}
		}
	}
	return nil
}

func loadProgramWorkload(path string) (workload, error) {
	source, err := os.ReadFile(path)
	return newWorkload(formatProgramName(path), filepath.Base(filepath.Dir(path)), source), err
}

func formatProgramName(path string) string {
	return filepath.Base(filepath.Dir(path)) + ", " + strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}

// measureBesideBare returns the median latency of w in glovebox, and then as a bare process.
func measureBesideBare(ctx context.Context, batch *batchProcess, w workload) ([]time.Duration, error) {
	bareExecutor, unmountImage, err := newBareExecutor(ctx, w.profile)
	if err != nil {
		return nil, err
	}
	defer unmountImage()
	if w.profile.Python != nil {
		if err := batch.warmUp(w); err != nil {
			return nil, err
		}
	}
	return measureMedians(w.newOperation(batch.newExecutor()), w.newOperation(bareExecutor))
}

func compareProgram(ctx context.Context, batch *batchProcess, path string) error {
	w, err := loadProgramWorkload(path)
	if err != nil {
		return err
	}
	medians, err := measureBesideBare(ctx, batch, w)
	if err == nil {
		printSpeedupRow(w.name, medians[0], medians[1])
	}
	return err
}

// runColdStartSuite measures a complete `glovebox run`, with no server or container pool started in advance.
func runColdStartSuite(_ context.Context, opts options) error {
	const programPath = "bench/programs/python/hello.py"
	w, err := loadProgramWorkload(programPath)
	if err != nil {
		return err
	}
	newColdStartOperation := func(engine string) measure.Operation {
		return func(int) error {
			return runCommand(exec.Command(opts.gloveboxPath, "run", "--engine", engine, programPath))
		}
	}
	medians, err := measureMedians(newColdStartOperation("native"), newColdStartOperation("docker"),
		w.newOperation(newDockerRunExecutor(w.profile)))
	if err != nil {
		return err
	}
	printHeader("Cold `glovebox run hello.py`", "glovebox, ms", "`docker run`, ms", "Faster by")
	printSpeedupRow("native engine", medians[0], medians[2])
	printSpeedupRow("docker engine", medians[1], medians[2])
	return nil
}
