package markdown

import (
	"maps"
	"slices"
	"strings"
)

// Table collects cells row by row. It stores only non-blank cells and omits empty
// rows and columns, so the memory for a sparse sheet is proportional to its content.
type Table struct {
	text  []byte
	cells []tableCell
	// rowStartIndex is the index in cells of the current row's first cell.
	rowStartIndex int
	rowCount      int
}

type tableCell struct {
	row, column int32
	// endOffset is the end of the cell's text in Table.text.
	endOffset int
}

// AddCell adds inline Markdown to the current row. If column is not greater
// than that of the previous cell, the cell goes directly after the previous one.
func (t *Table) AddCell(column int, text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	if len(t.cells) > t.rowStartIndex {
		column = max(column, int(t.cells[len(t.cells)-1].column)+1)
	}
	if strings.ContainsAny(text, "|\n\r") {
		text = escapeCellText(text)
	}
	t.text = append(t.text, text...)
	t.cells = append(t.cells, tableCell{row: int32(t.rowCount), column: int32(column), endOffset: len(t.text)})
}

// escapeCellText replaces line breaks with <br> and escapes the column delimiter.
func escapeCellText(text string) string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	return strings.ReplaceAll(strings.Join(lines, " <br> "), "|", `\|`)
}

// EndRow ends the current row.
func (t *Table) EndRow() {
	if len(t.cells) > t.rowStartIndex {
		t.rowCount++
		t.rowStartIndex = len(t.cells)
	}
}

// MinBytes returns a lower bound on the size of the table's Markdown.
func (t *Table) MinBytes() int { return len(t.text) + len("|  ")*len(t.cells) }

// CountNonBlankCells returns the number of cells in row that AddCell would store.
func CountNonBlankCells(row []string) (count int) {
	for _, text := range row {
		if strings.TrimSpace(text) != "" {
			count++
		}
	}
	return count
}

// formatAsLines renders one line per row, for a table that is nested in a cell.
func (t *Table) formatAsLines() string {
	var lines []byte
	startOffset := 0
	for i, cell := range t.cells {
		switch {
		case i == 0:
		case cell.row == t.cells[i-1].row:
			lines = append(lines, "; "...)
		default:
			lines = append(lines, '\n')
		}
		lines = append(lines, t.text[startOffset:cell.endOffset]...)
		startOffset = cell.endOffset
	}
	return strings.ReplaceAll(string(lines), `\|`, "|")
}

// indexColumns maps each non-empty column to its index in the output.
func (t *Table) indexColumns() map[int32]int {
	indexByColumn := map[int32]int{}
	for _, cell := range t.cells {
		indexByColumn[cell.column] = 0
	}
	for index, column := range slices.Sorted(maps.Keys(indexByColumn)) {
		indexByColumn[column] = index
	}
	return indexByColumn
}

// WriteTable writes t, with its first row as the header.
func (w *Writer) WriteTable(t *Table) {
	if len(t.cells) == 0 || w.flat {
		w.WriteRaw(t.formatAsLines())
		return
	}
	indexByColumn := t.indexColumns()
	columnCount := len(indexByColumn)
	w.startBlock()
	w.text = slices.Grow(w.text, min(t.MinBytes()+2*t.rowCount, w.maxBytes))
	startOffset, nextIndex := 0, 0
	for i, cell := range t.cells {
		if w.truncated {
			return
		}
		for index := indexByColumn[cell.column]; nextIndex < index; nextIndex++ {
			w.text = append(w.text, "| "...)
		}
		w.text = append(w.text, "| "...)
		w.text = append(w.text, t.text[startOffset:cell.endOffset]...)
		w.text = append(w.text, ' ')
		startOffset = cell.endOffset
		nextIndex++
		if i+1 < len(t.cells) && t.cells[i+1].row == cell.row {
			continue
		}
		w.appendText(strings.Repeat("| ", max(0, columnCount-nextIndex)))
		w.appendText("|\n")
		nextIndex = 0
		if cell.row == 0 {
			w.appendText(strings.Repeat("| --- ", columnCount) + "|\n")
		}
	}
}
