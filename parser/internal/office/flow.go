package office

import (
	"cmp"
	"slices"
	"sort"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// Flow assembles the text of DOC and RTF, which store a table as a sequence
// of paragraphs with end-of-cell and end-of-row marks.
type Flow struct {
	// Paragraph is the content of the current paragraph.
	Paragraph markdown.Inline

	out *markdown.Writer
	// cellOut receives the paragraphs of the current cell, and is nil outside a cell.
	cellOut  *markdown.Writer
	rowCells []string
	rows     []flowRow
}

type flowRow struct {
	cells []string
	// rightEdges is the right boundary of each cell in twips, or nil if unknown.
	rightEdges []int
}

// NewFlow returns a Flow that writes to out.
func NewFlow(out *markdown.Writer) *Flow { return &Flow{out: out} }

// Out returns the Writer that was passed to NewFlow.
func (f *Flow) Out() *markdown.Writer { return f.out }

// WriteRaw writes Markdown blocks to the current cell, or to the output if no cell is open.
func (f *Flow) WriteRaw(blocks string) { cmp.Or(f.cellOut, f.out).WriteRaw(blocks) }

// EndParagraph writes the current paragraph. If inTable is false, it first writes any pending table.
func (f *Flow) EndParagraph(style ParagraphStyle, inTable bool) {
	if !inTable {
		f.endTable()
		style.WriteParagraph(f.out, f.Paragraph.Flush())
		return
	}
	if f.cellOut == nil {
		f.cellOut = f.out.NewFlatFragment()
	}
	style.WriteParagraph(f.cellOut, f.Paragraph.Flush())
}

// EndCell ends the current paragraph and its cell.
func (f *Flow) EndCell(style ParagraphStyle) {
	f.EndParagraph(style, true)
	f.rowCells = append(f.rowCells, string(f.cellOut.Bytes()))
	f.cellOut = nil
}

// EndRow ends the current row. rightEdges is the right boundary of each cell in twips, or nil if unknown.
func (f *Flow) EndRow(rightEdges []int) {
	f.rows = append(f.rows, flowRow{cells: f.rowCells, rightEdges: slices.Clone(rightEdges)})
	f.rowCells = nil
}

// endTable writes the pending table. In a row with merged cells, it assigns
// columns by comparing cell boundaries with those of the row that has the most cells.
func (f *Flow) endTable() {
	const toleranceTwips = 100
	if f.cellOut != nil {
		f.rowCells = append(f.rowCells, string(f.cellOut.Bytes()))
	}
	if len(f.rows) == 0 && len(f.rowCells) == 0 {
		return
	}
	f.EndRow(nil)
	referenceRow := slices.MaxFunc(f.rows, func(a, b flowRow) int { return len(a.cells) - len(b.cells) })
	var table markdown.Table
	for _, row := range f.rows {
		for column, text := range row.cells {
			if len(row.cells) < len(referenceRow.cells) && column > 0 && column <= len(row.rightEdges) {
				column = max(column, sort.SearchInts(referenceRow.rightEdges, row.rightEdges[column-1]+toleranceTwips))
			}
			table.AddCell(column, text)
		}
		table.EndRow()
	}
	f.out.WriteTable(&table)
	f.rows = nil
	f.cellOut = nil
}
