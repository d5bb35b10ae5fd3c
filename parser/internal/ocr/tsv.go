package ocr

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/layout"
)

// Columns of Tesseract's TSV output.
const (
	columnLevel      = 0
	columnLeft       = 6
	columnTop        = 7
	columnWidth      = 8
	columnHeight     = 9
	columnConfidence = 10
	columnText       = 11
	columnCount      = 12
)

// Values of columnLevel.
const (
	levelParagraph = "3"
	levelLine      = "4"
	levelWord      = "5"
)

// Result is the OCR result for one page.
type Result struct {
	Page layout.Page
	// Completed is false if OCR failed or did not run.
	Completed bool

	// confidence is the mean word confidence, weighted by word length.
	confidence float64
	// score increases with both confidence and the amount of text. It ranks the passes over one page.
	score                 float64
	wordCount             int
	lowConfidenceCJKCount int
	// totalDeltaX and totalDeltaY sum the displacements between consecutive words of each line.
	totalDeltaX, totalDeltaY float64
}

// HasText reports whether the result has at least one line.
func (r Result) HasText() bool { return len(r.Page.Lines) > 0 }

// isSkewed reports whether the skew exceeds about three degrees, at which Tesseract's column detection splits lines.
func (r Result) isSkewed() bool {
	return math.Abs(r.totalDeltaY) > 0.055*math.Abs(r.totalDeltaX) && math.Abs(r.totalDeltaY) < r.totalDeltaX
}

// parseTSV parses Tesseract's TSV output, which has a row for each page, block, paragraph, line and word.
func parseTSV(tsv string) Result {
	builder := resultBuilder{result: Result{Completed: true}}
	for row := range strings.Lines(tsv) {
		fields := strings.Split(strings.TrimRight(row, "\r\n"), "\t")
		if len(fields) != columnCount {
			continue
		}
		parseField := func(column int) float64 {
			value, _ := strconv.ParseFloat(fields[column], 64)
			return value
		}
		box := layout.Box{Left: parseField(columnLeft), Top: parseField(columnTop)}
		box.Right = box.Left + parseField(columnWidth)
		box.Bottom = box.Top + parseField(columnHeight)
		switch word := strings.TrimSpace(fields[columnText]); {
		case fields[columnLevel] == levelParagraph:
			builder.blockID++
		case fields[columnLevel] == levelLine:
			builder.lineBox = box
			builder.atLineStart = true
		case fields[columnLevel] == levelWord && word != "":
			builder.addWord(word, box, parseField(columnConfidence))
		}
	}
	return builder.buildResult()
}

// resultBuilder accumulates words into a Result.
type resultBuilder struct {
	result          Result
	blockID         int
	lineBox         layout.Box
	previousWordBox layout.Box
	atLineStart     bool
	textBytes       int
	confidenceSum   float64
	// netRightwardCount is the number of words to the right of their predecessor, minus the number to its left.
	netRightwardCount int
}

func (b *resultBuilder) addWord(word string, box layout.Box, confidence float64) {
	result := &b.result
	if previous := b.previousWordBox; !b.atLineStart {
		b.netRightwardCount += cmp.Compare(box.Left, (previous.Left+previous.Right)/2)
		result.totalDeltaX += (box.Left + box.Right - previous.Left - previous.Right) / 2
		result.totalDeltaY += box.CenterY() - previous.CenterY()
	}
	b.previousWordBox = box

	// A wide gap starts a new layout.Line, so that each table cell is a separate line.
	lines := result.Page.Lines
	if b.atLineStart || len(lines) == 0 || box.Left-lines[len(lines)-1].Right > 1.3*b.lineBox.Height() {
		lineBox := layout.Box{Left: box.Left, Top: b.lineBox.Top, Right: box.Right, Bottom: b.lineBox.Bottom}
		lines = append(lines, layout.Line{Box: lineBox, BlockID: b.blockID})
	}
	line := &lines[len(lines)-1]
	line.Text = layout.JoinWords(line.Text, word)
	line.Right = max(line.Right, box.Right)
	result.Page.Lines = lines
	b.atLineStart = false

	result.wordCount++
	if confidence < lowConfidence && strings.ContainsFunc(word, layout.IsCJK) {
		result.lowConfidenceCJKCount++
	}
	result.score += float64(len(word)) * (confidence - lowConfidence/2)
	b.confidenceSum += float64(len(word)) * confidence
	b.textBytes += len(word)
}

func (b *resultBuilder) buildResult() Result {
	result := b.result
	// Tesseract reports unrotated boxes for a page that it rotated. Those and skewed boxes are unusable for tables.
	for i := range result.Page.Lines {
		result.Page.Lines[i].IsRotated = b.netRightwardCount < 0 || result.isSkewed()
	}
	result.confidence = b.confidenceSum / float64(max(b.textBytes, 1))
	return result
}
