//go:build linux && cgo

// Command parse compares the end-to-end latency of each format in glovebox (queue,
// worker, a new container, the client's checks) with that of a conventional tool outside a sandbox.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/bench/internal/measure"
	"github.com/glovebox/glovebox/internal/natsserver"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/runner/engines"
	"github.com/glovebox/glovebox/worker"
)

var (
	quick           = flag.Bool("quick", false, "take one sample per file, and reduce the size of the large files")
	engine          = flag.String("engine", "", "container engine: docker or native")
	extensionFilter = flag.String("only", "", "measure only the files with these comma-separated extensions")
)

func main() {
	flag.Parse()
	if err := runBenchmark(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func runBenchmark(ctx context.Context) error {
	baseline, err := startBaselineContainer(ctx)
	if err != nil {
		return err
	}
	defer baseline.Close()
	return runWithWorker(ctx, func(client *queue.Client, poolRefillDelay time.Duration) error {
		b := &benchmark{client: client, baseline: baseline, poolRefillDelay: poolRefillDelay}
		if err := b.compareFormats(ctx); err != nil {
			return err
		}
		return b.compareLargeFiles(ctx)
	})
}

// runWithWorker starts a worker, and calls callback with a client and the pool's time to replace a container.
func runWithWorker(ctx context.Context, callback func(*queue.Client, time.Duration) error) error {
	discardLogger := slog.New(slog.DiscardHandler)
	profile, err := profiles.Builtin().Get(attachment.Profile)
	if err != nil {
		return err
	}
	jobRunner, err := engines.Open(ctx, engines.Config{
		Engine: *engine, Profiles: profiles.Builtin(), Warm: 2, Logger: discardLogger,
	})
	if err != nil {
		return err
	}
	defer jobRunner.Close()
	if err := jobRunner.PrepareProfile(ctx, profile.Name); err != nil {
		return err
	}
	server, err := natsserver.Start(natsserver.Config{Logger: discardLogger})
	if err != nil {
		return err
	}
	defer server.Close()
	client, err := queue.Connect(ctx, queue.Config{Ephemeral: server.IsEphemeral()}, server.ClientOptions()...)
	if err != nil {
		return err
	}
	defer client.Close()
	w, err := worker.New(ctx, worker.Config{
		Conn: client.Conn(), Runner: jobRunner, Profiles: []*profiles.Profile{profile}, Logger: discardLogger,
	})
	if err != nil {
		return err
	}
	var workerGroup sync.WaitGroup
	defer workerGroup.Wait()
	workerCtx, stopWorker := context.WithCancel(ctx)
	defer stopWorker()
	workerGroup.Go(func() { _ = w.Run(workerCtx) }) // If Run fails, the next job returns an error.
	fmt.Printf("Attachments on the %s engine, one at a time, median ms:\n\n", jobRunner.Engine())
	if jobRunner.Engine() == "docker" {
		return callback(client, 400*time.Millisecond)
	}
	return callback(client, 50*time.Millisecond)
}

func isFileSelected(file docfixture.File) bool {
	return *extensionFilter == "" || slices.Contains(strings.Split(*extensionFilter, ","), filepath.Ext(file.Name)[1:])
}

type benchmark struct {
	client          *queue.Client
	baseline        *baselineContainer
	poolRefillDelay time.Duration
}

func (b *benchmark) compareFormats(ctx context.Context) error {
	fmt.Println("| File | glovebox | Bare tool | Bare | Difference | Times faster |\n|---|--:|---|--:|--:|--:|")
	for _, file := range slices.Concat(docfixture.BuildToolSamples(), docfixture.BuildSamples()) {
		if !isFileSelected(file) {
			continue
		}
		file, err := b.baseline.regenerateOfficeFile(ctx, file)
		if err != nil {
			return err
		}
		sampleCount := 15
		if strings.HasPrefix(file.Name, "scan") {
			sampleCount = 3
		}
		gloveboxTime, _, err := b.measureParse(ctx, file, sampleCount)
		if err != nil {
			return err
		}
		tool, hasBaseline := toolByExtension[filepath.Ext(file.Name)]
		if file.Name == "scan.pdf" {
			tool = scannedPDFTool
		}
		if !hasBaseline {
			fmt.Printf("| %s | %s | | | | |\n", file.Name, measure.FormatMilliseconds(gloveboxTime))
			continue
		}
		baselineTime, err := b.baseline.measureTool(ctx, tool, file, tool.sampleCount)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %s | %s | %s | %+.1f | %.1f |\n",
			file.Name, measure.FormatMilliseconds(gloveboxTime),
			tool.name, measure.FormatMilliseconds(baselineTime),
			(gloveboxTime-baselineTime).Seconds()*1000, float64(baselineTime)/float64(gloveboxTime))
	}
	return nil
}

// generateLargeFiles returns PDF files and workbooks of increasing size.
func (b *benchmark) generateLargeFiles(ctx context.Context) ([]docfixture.File, error) {
	sizeDivisor := 1
	if *quick {
		sizeDivisor = 10
	}
	var files []docfixture.File
	for _, pageCount := range []int{125 / sizeDivisor, 500 / sizeDivisor} {
		pages := make([]docfixture.Page, pageCount)
		for n := range pages {
			pages[n] = docfixture.NewTextPage(n)
		}
		files = append(files, docfixture.File{
			Name:         fmt.Sprintf("%d-pages.pdf", pageCount),
			Data:         docfixture.BuildPDF(pages...),
			ExpectedText: docfixture.FormatSentence(40*pageCount - 1),
		})
	}
	// The fixture has no font and no kerning, so it is cheaper for pdftotext than a real file.
	const linesPerPage = 56
	lineCount := 500 * linesPerPage / sizeDivisor
	exported := docfixture.File{Name: "exported.pdf", ExpectedText: docfixture.FormatSentence(lineCount - 1)}
	if isFileSelected(exported) {
		body := docfixture.FormatParagraphs(lineCount)
		source := docfixture.File{Name: "source.docx", Data: docfixture.BuildDOCX(body, nil)}
		exported, err := b.baseline.convertFile(ctx, source, exported)
		if err != nil {
			return nil, err
		}
		files = append(files, exported)
	}
	for _, rowCount := range []int{50_000 / sizeDivisor, 200_000 / sizeDivisor} {
		files = append(files, docfixture.File{
			Name:         fmt.Sprintf("%d-rows.xlsx", rowCount),
			Data:         docfixture.BuildXLSX(rowCount),
			ExpectedText: fmt.Sprintf("| Item %d |", rowCount-1),
		})
	}
	return files, nil
}

func (b *benchmark) compareLargeFiles(ctx context.Context) error {
	files, err := b.generateLargeFiles(ctx)
	if err != nil {
		return err
	}
	fmt.Println("\n| File | Pages | glovebox, ms | Peak memory, MiB | Bare tool | Bare, ms |")
	fmt.Println("|---|--:|--:|--:|---|--:|")
	for _, file := range files {
		if !isFileSelected(file) {
			continue
		}
		gloveboxTime, doc, err := b.measureParse(ctx, file, 3)
		if err != nil {
			return err
		}
		tool := toolByExtension[filepath.Ext(file.Name)]
		baselineTime, err := b.baseline.measureTool(ctx, tool, file, (tool.sampleCount+4)/5)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %d | %s | %d | %s | %s |\n", file.Name, doc.Pages,
			measure.FormatMilliseconds(gloveboxTime), doc.Usage.MemoryBytes>>20,
			tool.name, measure.FormatMilliseconds(baselineTime))
	}
	return nil
}

func (b *benchmark) measureParse(
	ctx context.Context, file docfixture.File, sampleCount int,
) (median time.Duration, doc attachment.Document, err error) {
	if *quick {
		sampleCount = 1
	}
	latencies, err := measure.SampleLatency(sampleCount, b.poolRefillDelay, func(int) (err error) {
		doc, err = attachment.Parse(ctx, b.client, file.Name, file.Data)
		if err == nil && (doc.Status != attachment.OK || !strings.Contains(doc.Text, file.ExpectedText)) {
			err = fmt.Errorf("parse %s: expected status ok and text containing %q, got status %s (%s) and %.500q",
				file.Name, file.ExpectedText, doc.Status, doc.Message, doc.Text)
		}
		return err
	})
	if err != nil {
		return 0, doc, err
	}
	return latencies.Median(), doc, nil
}
