// Package ocr recognizes text with Tesseract, in image files and in rendered
// PDF pages. Images are untrusted: only Tesseract decodes their pixels, and an
// image file's dimensions are checked first.
package ocr

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/tool"
)

// Thresholds on Tesseract's confidence, which ranges from 0 to 100.
const (
	highConfidence = 80
	lowConfidence  = 60
)

// Tesseract's page segmentation modes (--psm).
const (
	modeAutoWithOrientation = "1"
	modeAuto                = "3"
	modeSingleBlock         = "6"
)

// Recognizer recognizes one page. It passes the image to Tesseract as a file,
// because Tesseract reads an image from stdin one byte at a time.
type Recognizer struct {
	doc *document.Document
	// inputArg is the image's path, or "stdin" to make Tesseract read the path from fileList.
	inputArg  string
	fileList  string
	extraArgs []string
	// isSmallImage is true if the image may contain only one word.
	isSmallImage bool
	firstPass    *tool.Process
}

// StartRecognizer starts Tesseract for an image of the given resolution, before
// the image exists. The caller must call Close.
func StartRecognizer(doc *document.Document, dpi int) (*Recognizer, error) {
	r := &Recognizer{
		doc:       doc,
		inputArg:  "stdin",
		extraArgs: []string{"-c", "stream_filelist=true", "--dpi", strconv.Itoa(dpi)},
	}
	if err := r.startFirstPass(); err != nil {
		return nil, err
	}
	return r, nil
}

// RecognizeFile recognizes the image at path. It may be called only once.
func (r *Recognizer) RecognizeFile(path string) (Result, error) {
	r.fileList = path + "\n"
	return r.runPasses()
}

// Close terminates Tesseract if RecognizeFile was not called.
func (r *Recognizer) Close() { r.firstPass.Kill() }

// formatLanguages returns the value of Tesseract's -l option for the first pass.
func (r *Recognizer) formatLanguages() string {
	return cmp.Or(strings.Join(r.doc.Languages(), "+"), "eng+chi_sim")
}

func (r *Recognizer) startFirstPass() (err error) {
	r.firstPass, err = r.startTesseract(r.formatLanguages(), modeAuto)
	return err
}

func (r *Recognizer) startTesseract(languages, mode string) (*tool.Process, error) {
	args := slices.Concat([]string{r.inputArg, "stdout", "-l", languages, "--psm", mode}, r.extraArgs, []string{"tsv"})
	return tool.Start("tesseract", args...)
}

// runPasses collects the first pass, runs slower passes if its result is poor, and returns the best result.
func (r *Recognizer) runPasses() (Result, error) {
	best, err := r.collectResult(r.firstPass)
	if err != nil {
		return best, err
	}
	bestMode := modeAuto
	// A pass that fails leaves best unchanged.
	tryPass := func(languages, mode string, minConfidence float64) {
		process, err := r.startTesseract(languages, mode)
		if err != nil {
			return
		}
		result, err := r.collectResult(process)
		if err == nil && result.score > best.score && result.confidence >= minConfidence {
			best = result
			bestMode = mode
		}
	}
	switch {
	case best.isSkewed() && best.confidence >= lowConfidence:
		tryPass(r.formatLanguages(), modeSingleBlock, best.confidence-5)
	case best.HasText() && best.confidence < highConfidence:
		tryPass(r.formatLanguages(), modeAutoWithOrientation, 0)
	case !best.HasText() && r.isSmallImage: // Automatic segmentation discards an isolated word or number.
		tryPass(r.formatLanguages(), modeSingleBlock, highConfidence)
	}
	// The Simplified Chinese model substitutes most Traditional characters with high
	// confidence, so a few low-confidence CJK words indicate Traditional text.
	if r.doc.Languages() == nil && best.confidence > lowConfidence && best.lowConfidenceCJKCount*50 > best.wordCount {
		tryPass("eng+chi_tra", bestMode, best.confidence+1)
	}
	return best, r.doc.Context().Err()
}

func (r *Recognizer) collectResult(process *tool.Process) (Result, error) {
	tsv, err := process.RunWithInput(r.doc.Context(), []byte(r.fileList))
	if process.StderrContains("Failed loading language") {
		return Result{}, failure.NewUnsupported("the parse image has no OCR model for one of the languages %q",
			r.formatLanguages())
	}
	if err != nil {
		return Result{}, err
	}
	return parseTSV(string(tsv)), nil
}

// WriteResult writes the recognized text of a page to doc, with a warning about its accuracy.
func WriteResult(doc *document.Document, pageNumber int, result Result) {
	switch {
	case !result.HasText():
		doc.Warnf("OCR found no text on page %d", pageNumber)
	case result.confidence < lowConfidence:
		doc.Warnf("OCR confidence on page %d is %.0f%%, so its text may be incorrect", pageNumber, result.confidence)
	case result.isSkewed():
		doc.Warnf("page %d is skewed, so OCR may have returned its lines out of order", pageNumber)
	default:
		doc.Warnf("text was extracted by OCR, and may contain recognition errors")
	}
	// The height of scanned lines varies too much for heading detection.
	result.Page.WriteMarkdown(doc.Out, nil)
}
