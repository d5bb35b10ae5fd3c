package pdf

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/tool"
)

const (
	// firstBatchPages is the number of pages that are extracted before the page count is known.
	// It is also the minimum batch size, because a smaller batch does not amortize a process start.
	firstBatchPages = 32
	maxBatchPages   = 500
)

var (
	pageCountPattern     = regexp.MustCompile(`(?m)^Pages:\s+(\d+)$`)
	metadataKeyByInfoKey = map[string]string{
		"Author":       "author",
		"Subject":      "subject",
		"Keywords":     "keywords",
		"Producer":     "producer",
		"CreationDate": "created",
		"ModDate":      "modified",
	}
)

// extractionBatch is one pdftotext process for a range of pages, and its result.
type extractionBatch struct {
	process *tool.Process
	// stdout is a file because a pipe would wake its reader every 4 KiB.
	stdout *os.File
	output bboxOutput
	// hasSyntaxErrors is true if pdftotext reported errors that can cause missing text.
	hasSyntaxErrors bool
}

// startExtractionBatch starts pdftotext for firstPage through lastPage. If path is "-", it reads the PDF from stdin.
func startExtractionBatch(path string, firstPage, lastPage int) (*extractionBatch, error) {
	stdout, err := os.CreateTemp("", "")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(stdout.Name()) // If this fails, the file is deleted with the container.
	process, err := tool.StartWithStdout(stdout,
		"pdftotext", "-bbox-layout", "-f", strconv.Itoa(firstPage), "-l", strconv.Itoa(lastPage), path, "-")
	if err != nil {
		_ = stdout.Close()
		return nil, err
	}
	return &extractionBatch{process: process, stdout: stdout}, nil
}

// collectOutput writes input to pdftotext, waits for it to exit, and parses its output.
func (b *extractionBatch) collectOutput(ctx context.Context, input []byte) error {
	defer b.stdout.Close()
	_, err := b.process.RunWithInput(ctx, input)
	switch {
	case err != nil && b.process.StderrContains("Incorrect password"):
		return errPasswordRequired
	case err != nil && b.process.StderrContains("security handler"):
		return failure.NewUnsupportedCipher("a certificate or DRM")
	case err != nil:
		return err
	}
	syntaxErrorMessages := []string{
		"flate stream", "Weird page contents", "wrong type (null)", "page tree", "Pages tree", "Unterminated string",
	}
	b.hasSyntaxErrors = slices.ContainsFunc(syntaxErrorMessages, b.process.StderrContains)
	b.output, err = parseBBoxOutput(io.NewSectionReader(b.stdout, 0, math.MaxInt64))
	return err
}

// extractTextLayer fills f.pages, and sets the document's metadata and page count.
func (f *pdfFile) extractTextLayer() error {
	batches, err := f.extractAllBatches()
	if err != nil {
		return err
	}
	head := batches[0].output.head
	f.doc.SetMetadata("title", head.FindFirst("title").Text())
	for meta := range head.FindAll("meta") {
		f.doc.SetMetadata(metadataKeyByInfoKey[meta.Attr("name")], meta.Attr("content"))
	}
	for _, batch := range batches {
		f.pages = append(f.pages, batch.output.pages...)
		if batch.hasSyntaxErrors {
			f.doc.WarnIncompletef("pdftotext reported syntax errors in the PDF, so text may be missing")
		}
	}
	if len(f.pages) == 0 {
		return errors.New("pdftotext extracted 0 pages from the PDF")
	}
	return f.doc.SetPageCount(len(f.pages))
}

// extractAllBatches returns at least one batch on success, in page order.
func (f *pdfFile) extractAllBatches() ([]*extractionBatch, error) {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(f.doc.Context())
	defer cancel()
	extractRemainingOnce := sync.OnceValues(func() ([]*extractionBatch, error) { return f.extractRemainingBatches(ctx) })
	// Nearly every page has its own content stream, so a file with few streams does not need pdfinfo's page count.
	if bytes.Count(f.data, []byte("endstream")) > firstBatchPages {
		background.Go(func() { _, _ = extractRemainingOnce() }) // The call below returns the cached result.
	}
	first, err := f.extractFirstBatch()
	if err != nil {
		return nil, err
	}
	batches := []*extractionBatch{first}
	if len(first.output.pages) != firstBatchPages {
		return batches, nil
	}
	remaining, err := extractRemainingOnce()
	return append(batches, remaining...), err
}

func (f *pdfFile) extractFirstBatch() (*extractionBatch, error) {
	if batch := f.reader.prestartedBatch; batch != nil {
		f.reader.prestartedBatch = nil
		return batch, batch.collectOutput(f.doc.Context(), f.data)
	}
	return f.extractPageRange(f.doc.Context(), 1, firstBatchPages)
}

// extractRemainingBatches extracts the pages after the first batch, divided among GOMAXPROCS processes.
func (f *pdfFile) extractRemainingBatches(ctx context.Context) ([]*extractionBatch, error) {
	info, err := tool.Run(ctx, nil, "pdfinfo", f.path)
	// Only the last match is pdfinfo's own field. An earlier match is part of the untrusted title.
	matches := pageCountPattern.FindAllSubmatch(info, -1)
	if matches == nil {
		return nil, cmp.Or(err, errors.New("the output of pdfinfo has no Pages field"))
	}
	pageCount, _ := strconv.Atoi(string(matches[len(matches)-1][1]))
	if err := document.CheckPageCount(pageCount); err != nil || pageCount <= firstBatchPages {
		return nil, err
	}
	remainingPages := pageCount - firstBatchPages
	coreCount := runtime.GOMAXPROCS(0)
	batchPages := max(firstBatchPages, min((remainingPages+coreCount-1)/coreCount, maxBatchPages))
	batches := make([]*extractionBatch, (remainingPages+batchPages-1)/batchPages)
	err = tool.RunParallel(len(batches), func(i int) (err error) {
		firstPage := firstBatchPages + 1 + i*batchPages
		batches[i], err = f.extractPageRange(ctx, firstPage, firstPage+batchPages-1)
		return err
	})
	return batches, err
}

func (f *pdfFile) extractPageRange(ctx context.Context, firstPage, lastPage int) (*extractionBatch, error) {
	batch, err := startExtractionBatch(f.path, firstPage, lastPage)
	if err != nil {
		return nil, err
	}
	return batch, batch.collectOutput(ctx, nil)
}
