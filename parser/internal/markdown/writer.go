// Package markdown writes Markdown blocks. Document text is untrusted, and is
// escaped so that it cannot form a heading, a link or an HTML tag.
package markdown

import (
	"strings"
	"unicode/utf8"
)

const (
	maxHeadingLevel = 6
	maxListDepth    = 9
	listIndent      = "    "
)

// Writer buffers blocks up to a size limit. Its methods take inline Markdown,
// as Escape and Inline return it, and omit blank blocks.
type Writer struct {
	// HeadingOffset is added to the level of every heading, to nest one file under another.
	HeadingOffset int

	text      []byte
	maxBytes  int
	truncated bool
	inList    bool
	// flat renders blocks as plain lines.
	flat bool
}

// NewWriter returns a Writer that truncates its output at maxBytes.
func NewWriter(maxBytes int) *Writer { return &Writer{maxBytes: maxBytes} }

// NewFragment returns an empty Writer with the settings of w, for blocks that are passed to w.WriteRaw later.
func (w *Writer) NewFragment() *Writer {
	return &Writer{HeadingOffset: w.HeadingOffset, maxBytes: w.maxBytes, flat: w.flat}
}

// NewFlatFragment returns an empty Writer that renders blocks as plain lines, for a table cell or a footnote.
func (w *Writer) NewFlatFragment() *Writer { return &Writer{maxBytes: w.maxBytes, flat: true} }

// Bytes returns the buffered Markdown.
func (w *Writer) Bytes() []byte { return w.text }

// Len returns the size of the buffered Markdown in bytes.
func (w *Writer) Len() int { return len(w.text) }

// IsTruncated reports whether output was discarded because of the size limit.
func (w *Writer) IsTruncated() bool { return w.truncated }

// AdjustHeadingLevel adds HeadingOffset to level, and clamps the result to Markdown's range.
func (w *Writer) AdjustHeadingLevel(level int) int {
	return max(1, min(w.HeadingOffset+level, maxHeadingLevel))
}

// WriteHeading writes a heading. Level 1 is the top level.
func (w *Writer) WriteHeading(level int, text string) {
	if text = collapseWhitespace(text); text == "" || w.flat {
		w.WriteRaw(text)
	} else {
		w.WriteRaw(strings.Repeat("#", w.AdjustHeadingLevel(level)) + " " + text)
	}
}

// WriteParagraph writes a paragraph, preserving its line breaks.
func (w *Writer) WriteParagraph(text string) { w.WriteRaw(w.normalizeLines(text, "\n")) }

// WriteListItem writes a list item. marker is "-" or a label such as "2." or "(a)".
func (w *Writer) WriteListItem(depth int, marker, text string) {
	indent := strings.Repeat(listIndent, max(0, min(depth, maxListDepth)))
	if text = w.normalizeLines(text, "\n"+indent+listIndent); text == "" {
		return
	}
	if marker != "-" && strings.TrimLeft(marker, "0123456789") != "." {
		marker = strings.TrimSpace("- " + marker)
	}
	if !w.inList {
		w.startBlock()
	}
	w.appendText(indent + marker + " " + text + "\n")
	w.inList = true
}

// WriteFootnote writes the definition that FormatFootnoteReference(label) refers to.
func (w *Writer) WriteFootnote(label, text string) {
	if text = w.normalizeLines(text, "\n"+listIndent); text != "" {
		w.WriteRaw(FormatFootnoteReference(label) + ": " + text)
	}
}

// WriteCodeBlock writes plain text inside a fence that is longer than any run of backticks in text.
func (w *Writer) WriteCodeBlock(language, text string) {
	maxRunLength, runLength := 2, 0
	for i := range len(text) {
		if text[i] == '`' {
			runLength++
		} else {
			runLength = 0
		}
		maxRunLength = max(maxRunLength, runLength)
	}
	fence := strings.Repeat("`", maxRunLength+1)
	w.WriteRaw(fence + language + "\n" + strings.TrimSpace(text) + "\n" + fence)
}

// WriteRaw writes Markdown blocks without escaping them.
func (w *Writer) WriteRaw(blocks string) {
	if blocks = strings.Trim(blocks, "\n"); strings.TrimSpace(blocks) != "" {
		w.startBlock()
		w.appendText(blocks)
		w.appendText("\n")
	}
}

// startBlock ends the current list, and writes a blank line after any previous block.
func (w *Writer) startBlock() {
	w.inList = false
	if len(w.text) > 0 {
		w.appendText("\n")
	}
}

func (w *Writer) appendText(text string) {
	if !w.truncated {
		w.text = append(w.text, text[:max(0, min(len(text), w.maxBytes+1-len(w.text)))]...)
		w.enforceLimit()
	}
}

// enforceLimit truncates the buffer at the last rune boundary within maxBytes.
func (w *Writer) enforceLimit() {
	if len(w.text) > w.maxBytes {
		end := w.maxBytes
		for end > 0 && !utf8.RuneStart(w.text[end]) {
			end--
		}
		w.text = w.text[:end]
		w.truncated = true
	}
}

func collapseWhitespace(text string) string { return strings.Join(strings.Fields(text), " ") }

// normalizeLines trims each line, removes blank lines, escapes block syntax, and joins the lines with separator.
func (w *Writer) normalizeLines(text, separator string) string {
	var joined strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if joined.Len() > 0 {
			joined.WriteString(separator)
		}
		if !w.flat && hasBlockSyntax(line) {
			joined.WriteByte('\\')
		}
		joined.WriteString(line)
	}
	return joined.String()
}

// hasBlockSyntax reports whether line would start a heading, quote, table, code fence or thematic break.
func hasBlockSyntax(line string) bool {
	switch line[0] {
	case '#':
		rest := strings.TrimLeft(line, "#")
		return rest == "" || rest[0] == ' ' || rest[0] == '\t'
	case '>', '|':
		return true
	case '`', '~':
		return strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~")
	case '-', '=':
		return strings.Trim(line, line[:1]) == ""
	}
	return false
}
