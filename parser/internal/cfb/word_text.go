package cfb

import (
	"cmp"
	"strings"
	"unicode/utf16"

	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
)

// Control characters in the text of a Word file.
const (
	charCellMark          = 0x07
	charFieldBegin        = 0x13
	charFieldSeparator    = 0x14
	charFieldEnd          = 0x15
	charNonBreakingHyphen = 0x1E
)

// wordField is an open field. Its instruction is followed by an optional result, which is the visible text.
type wordField struct {
	instruction []uint16
	// precedingMarkup is the paragraph's content before the result.
	precedingMarkup string
	inResult        bool
}

// writeRange writes the text from character position start up to end.
func (w *wordReader) writeRange(start, end int) {
	flow := office.NewFlow(w.doc.Out)
	paragraph := &flow.Paragraph
	var fields []wordField
	var runText []uint16
	var runStyle office.RunStyle
	openInstructionCount := 0 // The number of open fields that have not reached their separator.
	flushRun := func() {
		runStyle.AppendRun(paragraph, string(utf16.Decode(runText)))
		runText = runText[:0]
	}
	for position := start; position < min(end, len(w.text)); position++ {
		unit := w.text[position]
		innermost := len(fields) - 1
		switch {
		case unit == charFieldBegin:
			fields = append(fields, wordField{})
			openInstructionCount++
		case unit == charFieldSeparator && innermost >= 0 && !fields[innermost].inResult:
			flushRun()
			fields[innermost].inResult = true
			fields[innermost].precedingMarkup = paragraph.Flush()
			openInstructionCount--
		case unit == charFieldEnd && innermost >= 0:
			flushRun()
			field := fields[innermost]
			fields = fields[:innermost]
			instruction := string(utf16.Decode(field.instruction))
			if field.inResult {
				link := markdown.FormatLink(paragraph.Flush(), office.ParseHyperlinkField(instruction))
				paragraph.AppendMarkup(field.precedingMarkup + link)
				continue
			}
			openInstructionCount--
			if openInstructionCount == 0 {
				paragraph.AppendText(office.EvaluateField(instruction))
			}
		case openInstructionCount > 0:
			fields[innermost].instruction = append(fields[innermost].instruction, unit)
		case unit == '\r' || unit == charCellMark || unit == '\f':
			flushRun()
			restorePrecedingMarkup(paragraph, fields)
			w.endParagraph(flow, position, unit == charCellMark)
		case w.noteReferences[position] != "":
			flushRun()
			paragraph.AppendMarkup(w.noteReferences[position])
		case unit == '\v':
			runText = append(runText, '\n')
		case unit == charNonBreakingHyphen:
			runText = append(runText, '-')
		case unit >= ' ' || unit == '\t':
			format := w.findRun(w.characterRuns, position)
			if format.deleted {
				continue
			}
			if format.runStyle != runStyle {
				flushRun()
				runStyle = format.runStyle
			}
			runText = append(runText, cmp.Or(format.symbolCode, unit))
		}
	}
	flushRun()
	flow.EndParagraph(office.ParagraphStyle{}, false)
}

// restorePrecedingMarkup moves the precedingMarkup of each open field to the start of
// paragraph. A field result, such as a table of contents, can span several paragraphs.
func restorePrecedingMarkup(paragraph *markdown.Inline, fields []wordField) {
	result := paragraph.Flush()
	for i := range fields {
		paragraph.AppendMarkup(fields[i].precedingMarkup)
		fields[i].precedingMarkup = ""
	}
	paragraph.AppendMarkup(result)
}

// endParagraph ends the paragraph, cell or row whose mark is at position.
func (w *wordReader) endParagraph(flow *office.Flow, position int, isCellMark bool) {
	format := w.findRun(w.paragraphRuns, position)
	style := office.ParagraphStyle{
		HeadingLevel: cmp.Or(format.headingLevel, format.outlineLevel),
		ListDepth:    format.listDepth,
	}
	if format.listIndex > 0 && format.listIndex <= len(w.lists) {
		style.ListMarker = strings.TrimSpace(w.lists[format.listIndex-1].AddItem(format.listDepth))
	}
	switch {
	case isCellMark && format.endsRow:
		flow.EndRow(format.cellRightEdges)
	case isCellMark && w.paragraphRuns != nil:
		flow.EndCell(style)
	default:
		flow.EndParagraph(style, format.inTable)
	}
}
