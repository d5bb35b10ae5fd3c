// Package layout infers paragraphs, headings, lists and tables from the
// geometry of text lines, which is the only structure that pdftotext and
// Tesseract report. The lines are untrusted, and their text is escaped on output.
package layout

import (
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// Box is a bounding box. The y axis points down.
type Box struct{ Left, Top, Right, Bottom float64 }

// Width returns the horizontal extent of b.
func (b Box) Width() float64 { return b.Right - b.Left }

// Height returns the vertical extent of b.
func (b Box) Height() float64 { return b.Bottom - b.Top }

// CenterY returns the vertical center of b.
func (b Box) CenterY() float64 { return (b.Top + b.Bottom) / 2 }

// expandToInclude returns the smallest box that contains b and other.
func (b Box) expandToInclude(other Box) Box {
	return Box{min(b.Left, other.Left), min(b.Top, other.Top), max(b.Right, other.Right), max(b.Bottom, other.Bottom)}
}

// Line is a horizontal sequence of words: one line of a paragraph or of a table cell.
type Line struct {
	Box
	Text string
	// BlockID identifies the block to which poppler or Tesseract assigned the line.
	BlockID  int
	FontSize float64
	// QuarterTurns is the clockwise rotation of the text, in multiples of 90 degrees.
	QuarterTurns int
	// IsRotated is true if the line's direction differs from that of the page.
	IsRotated bool
	Gaps      []Gap

	// isProse is true in a wrapped paragraph, which excludes the line from tables.
	isProse bool
	table   *detectedTable
}

// Gap is a wide space in a Line, which may separate two cells.
type Gap struct {
	// TextOffset is the index of the space in Line.Text.
	TextOffset  int
	Left, Right float64
}

// Page holds the lines of one page in reading order.
type Page struct{ Lines []Line }

// HeadingClassifier returns the heading level for fontSize, or 0 for body text.
type HeadingClassifier func(fontSize float64) int

// WriteMarkdown writes the page to out, and modifies the elements of p.Lines.
// If classifyHeading is nil, it writes no headings.
func (p Page) WriteMarkdown(out *markdown.Writer, classifyHeading HeadingClassifier) {
	const maxHeadingLines = 3
	p.markProse()
	p.unmarkMultilineCells()
	p.Lines = p.splitLinesAtGutters()
	p.detectTables()
	lines := slices.DeleteFunc(p.Lines, func(line Line) bool { return line.Text == "" })
	for len(lines) > 0 {
		first := lines[0]
		if first.table != nil {
			first.table.writeOnce(out)
			lines = lines[1:]
			continue
		}
		group := lines[:countUniformLines(lines)]
		lines = lines[len(group):]
		headingLevel := 0
		if classifyHeading != nil && !first.IsRotated && len(group) <= maxHeadingLines {
			headingLevel = classifyHeading(first.FontSize)
		}
		if text := joinLines(group); headingLevel > 0 && isHeadingText(text) {
			out.WriteHeading(headingLevel, markdown.Escape(text))
		} else {
			writeParagraphs(out, group)
		}
	}
}

// countUniformLines counts the leading lines that are in no table, and have the block and font size of lines[0].
func countUniformLines(lines []Line) int {
	first := &lines[0]
	count := 1
	for count < len(lines) && lines[count].BlockID == first.BlockID && lines[count].table == nil &&
		math.Abs(lines[count].FontSize-first.FontSize) <= 0.15*first.FontSize {
		count++
	}
	return count
}

func isHeadingText(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return len(text) > 2 && len(text) < 200 && !IsBullet(first) && !unicode.IsLower(first) &&
		!strings.HasSuffix(text, ".") && !strings.HasSuffix(text, ",") && strings.ContainsFunc(text, unicode.IsLetter)
}

// markProse sets isProse in each block in which most lines have many words and span the block's width.
func (p Page) markProse() {
	for block := range p.iterateBlocks {
		bounds := computeBounds(block)
		fullLineCount := 0
		for _, line := range block {
			if hasManyWords(line.Text) && line.Width() > 0.85*bounds.Width() {
				fullLineCount++
			}
		}
		for i := range block {
			block[i].isProse = fullLineCount >= 2 && len(block) >= 3 && 5*fullLineCount >= 3*len(block)
		}
	}
}

// unmarkMultilineCells clears isProse in each short block that has a single
// row of short values beside it, such as an item description in an invoice.
func (p Page) unmarkMultilineCells() {
	const maxCellLines = 8
	for block := range p.iterateBlocks {
		if !block[0].isProse || len(block) > maxCellLines {
			continue
		}
		bounds := computeBounds(block)
		var neighbors []Line
		for _, line := range p.Lines {
			if line.BlockID != block[0].BlockID && line.CenterY() > bounds.Top && line.CenterY() < bounds.Bottom {
				neighbors = append(neighbors, line)
			}
		}
		if len(neighbors) > 0 && !slices.ContainsFunc(neighbors, func(line Line) bool { return hasManyWords(line.Text) }) &&
			computeBounds(neighbors).Height() < 1.5*neighbors[0].Height() {
			for i := range block {
				block[i].isProse = false
			}
		}
	}
}

// iterateBlocks yields each maximal subslice of p.Lines that has one BlockID.
func (p Page) iterateBlocks(yield func([]Line) bool) {
	for remaining := p.Lines; len(remaining) > 0; {
		count := 1
		for count < len(remaining) && remaining[count].BlockID == remaining[0].BlockID {
			count++
		}
		if !yield(remaining[:count]) {
			return
		}
		remaining = remaining[count:]
	}
}

func computeBounds(lines []Line) Box {
	bounds := lines[0].Box
	for _, line := range lines {
		bounds = bounds.expandToInclude(line.Box)
	}
	return bounds
}

// RemoveDuplicateLines removes each line of more than 3 bytes whose text, ignoring whitespace, occurs in reference.
func (p *Page) RemoveDuplicateLines(reference Page) {
	if len(p.Lines) == 0 {
		return
	}
	removeWhitespace := func(text string) string { return strings.Join(strings.Fields(text), "") }
	var referenceText strings.Builder
	for _, line := range reference.Lines {
		referenceText.WriteString(removeWhitespace(line.Text))
	}
	p.Lines = slices.DeleteFunc(p.Lines, func(line Line) bool {
		return len(line.Text) > 3 && strings.Contains(referenceText.String(), removeWhitespace(line.Text))
	})
}
