//go:build linux

// Command interfaces measures the latency of a job and of an attachment over each
// transport, at increasing input sizes, and the peak memory of each process.
// It prints Markdown tables, and requires nats-server on PATH.
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/bench/internal/service"
	"github.com/glovebox/glovebox/job"
)

const runCount = 3

// inputFile is an input file, in memory and on disk.
type inputFile struct {
	content []byte
	path    string
	// expectedText is a substring of the correct response.
	expectedText string
}

// transport is one method of calling glovebox. call returns the text of the response.
type transport struct {
	name      string
	call      func(inputFile) (string, error)
	processes []*service.Process
}

func main() {
	if err := runBenchmark(); err != nil {
		fmt.Fprintln(os.Stderr, "interfaces:", err)
		os.Exit(1)
	}
}

func runBenchmark() error {
	gloveboxPath := service.DefineGloveboxFlag()
	var filter regexp.Regexp
	flag.TextVar(&filter, "transports", regexp.MustCompile(""), "measure only the transports that match `regexp`")
	var minSize job.Size
	flag.TextVar(&minSize, "min-size", job.KiB, "measure only the inputs of at least `size`")
	flag.Parse()
	group, err := service.NewGroup(context.Background(), *gloveboxPath)
	if err != nil {
		return err
	}
	defer group.Close()
	s := newServices(group)
	if err := s.startAll(); err != nil {
		return err
	}
	for _, t := range []table{
		{"A file in and out", s.listJobTransports(), generateRandomFile,
			[]job.Size{job.KiB, job.MiB, 10 * job.MiB, 100 * job.MiB}},
		{"Parsing a CSV file", s.listParseTransports(), generateCSVFile,
			[]job.Size{job.KiB, 100 * job.KiB, job.MiB, 10 * job.MiB}},
	} {
		if err := t.printRows(group.TempDir, &filter, minSize); err != nil {
			return err
		}
	}
	return nil
}

func generateRandomFile(size job.Size) inputFile {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	return inputFile{content: content, expectedText: "size " + strconv.Itoa(len(content))}
}

func generateCSVFile(size job.Size) inputFile {
	text := bytes.NewBufferString("order,city,total\n")
	for row := 0; text.Len() < int(size); row++ {
		fmt.Fprintf(text, "%d,Zürich,%d.50\n", row, row%977)
	}
	return inputFile{content: text.Bytes(), expectedText: "| 1 | Zürich | 1.50 |"}
}

// table is the latency of each transport at each input size.
type table struct {
	title         string
	transports    []transport
	generateInput func(job.Size) inputFile
	sizes         []job.Size
}

// printRows measures the transports whose names match filter, at the sizes from minSize up.
func (t table) printRows(tempDir string, filter *regexp.Regexp, minSize job.Size) error {
	transports := slices.DeleteFunc(t.transports, func(t transport) bool { return !filter.MatchString(t.name) })
	sizes := slices.DeleteFunc(t.sizes, func(size job.Size) bool { return size < minSize })
	if len(transports) == 0 || len(sizes) == 0 {
		return nil
	}
	heading := t.title + ", ms: median (range)"
	rows := make([]string, len(transports))
	for sizeIndex, size := range sizes {
		input := t.generateInput(size)
		input.path = filepath.Join(tempDir, "input")
		if err := os.WriteFile(input.path, input.content, 0o600); err != nil {
			return err
		}
		heading += " | " + size.String()
		for i, transport := range transports {
			latency, err := measureLatency(transport, input)
			if err != nil {
				return fmt.Errorf("measure %s at size %v: %w", transport.name, size, err)
			}
			rows[i] += " | " + latency
			if sizeIndex == len(sizes)-1 {
				rows[i] += " | " + formatPeakRSS(transport.processes)
			}
		}
	}
	fmt.Printf("\n| %s | Peak RSS at %v, MiB |\n|%s\n", heading, sizes[len(sizes)-1], strings.Repeat("---|", len(sizes)+2))
	for i, transport := range transports {
		fmt.Printf("| %s%s |\n", transport.name, rows[i])
	}
	return nil
}

func formatPeakRSS(processes []*service.Process) string {
	var peaks []string
	for _, p := range processes {
		peaks = append(peaks, fmt.Sprintf("%s %d", p.Name, p.SamplePeakRSS()/job.MiB))
	}
	return strings.Join(peaks, ", ")
}

// measureLatency returns the median and the range of runCount runs. Below 10 MiB, a run is the median of three calls.
func measureLatency(t transport, input inputFile) (string, error) {
	callsPerRun := 3
	if job.Size(len(input.content)) >= 10*job.MiB {
		callsPerRun = 1
	}
	debug.FreeOSMemory() // This process is the Go client, and holds the garbage of the other transports.
	for _, p := range t.processes {
		p.ResetPeakRSS()
	}
	var runs []time.Duration
	for range runCount {
		samples, err := measure.SampleLatency(callsPerRun, 60*time.Millisecond, func(int) error {
			text, err := t.call(input)
			if err == nil && !strings.Contains(text, input.expectedText) {
				err = fmt.Errorf("expected a response containing %q, got %.300q", input.expectedText, text)
			}
			return err
		})
		if err != nil {
			return "", err
		}
		runs = append(runs, samples.Median())
	}
	return measure.NewSamples(runs).FormatMedianAndRange(), nil
}
