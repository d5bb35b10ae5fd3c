package layout

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// visualRow holds the lines that have the same vertical position, from left to right.
// A table row with wrapped cells consists of several visual rows.
type visualRow struct {
	Box
	cells []*Line
}

// detectedTable is a table on a page. It is written at the position of its first line in reading order.
type detectedTable struct {
	rows    [][]string
	written bool
}

func (t *detectedTable) writeOnce(out *markdown.Writer) {
	if t.written {
		return
	}
	t.written = true
	if len(t.rows) == 1 {
		out.WriteParagraph(markdown.Escape(strings.Join(t.rows[0], " ")))
		return
	}
	var table markdown.Table
	for _, row := range t.rows {
		for column, text := range row {
			table.AddCell(column, markdown.Escape(text))
		}
		table.EndRow()
	}
	out.WriteTable(&table)
}

// detectTables sets Line.table on the lines that are aligned in rows and columns.
// Reading order alone would emit them column by column, separating each label from its value.
func (p Page) detectTables() {
	rows := p.groupVisualRows()
	for len(rows) > 0 {
		count := countCandidateRows(rows)
		candidate := rows[:max(count, 1)]
		switch {
		case count > 1 && isTable(candidate):
			assignTable(candidate, buildGrid(candidate))
		case count == 1 && p.isIsolatedRow(candidate[0]):
			var cellTexts []string
			for _, cell := range candidate[0].cells {
				cellTexts = append(cellTexts, cell.Text)
			}
			assignTable(candidate, [][]string{cellTexts})
		}
		rows = rows[len(candidate):]
	}
}

func assignTable(rows []visualRow, grid [][]string) {
	table := &detectedTable{rows: grid}
	for _, row := range rows {
		for _, cell := range row.cells {
			cell.table = table
		}
	}
}

// splitLinesAtGutters returns p.Lines, with each line split where poppler merged closely spaced cells.
func (p Page) splitLinesAtGutters() []Line {
	if !slices.ContainsFunc(p.Lines, func(line Line) bool { return line.Gaps != nil && !line.isProse }) {
		return p.Lines
	}
	var lines []Line
	for _, line := range p.Lines {
		remainder := line
		startOffset := 0
		for _, gap := range line.Gaps {
			text := line.Text[startOffset:gap.TextOffset]
			if line.isProse || line.IsRotated || text == parseListMarker(text) || !p.isGutter(line, gap) {
				continue
			}
			cell := remainder
			cell.Text = text
			cell.Right = gap.Left
			lines = append(lines, cell)
			startOffset = gap.TextOffset + 1
			remainder.Text = line.Text[startOffset:]
			remainder.Left = gap.Right
		}
		lines = append(lines, remainder)
	}
	return lines
}

// isGutter reports whether gap separates two columns: line has another cell
// in its row, and a cell in a nearby row starts or ends at an edge of gap.
func (p Page) isGutter(line Line, gap Gap) bool {
	const tolerance, maxRowDistance = 0.2, 5
	isAligned := func(other Gap) bool {
		return math.Abs(other.Left-gap.Left) < tolerance || math.Abs(other.Right-gap.Right) < tolerance
	}
	var hasRowNeighbor, hasAlignedEdge bool
	for _, other := range p.Lines {
		switch distance := math.Abs(other.CenterY() - line.CenterY()); {
		case other.isProse || distance > maxRowDistance*line.Height():
		case distance < line.Height()/2:
			hasRowNeighbor = hasRowNeighbor || other.Box != line.Box
		default:
			hasAlignedEdge = hasAlignedEdge || isAligned(Gap{Left: other.Right, Right: other.Left}) ||
				slices.ContainsFunc(other.Gaps, isAligned)
		}
	}
	return hasRowNeighbor && hasAlignedEdge
}

// groupVisualRows groups the lines that are not prose by vertical position, from top to bottom.
func (p Page) groupVisualRows() []visualRow {
	var lines []*Line
	for i := range p.Lines {
		if line := &p.Lines[i]; !line.IsRotated && strings.Trim(line.Text, "†‡∗ ") != "" {
			lines = append(lines, line)
		}
	}
	slices.SortStableFunc(lines, func(a, b *Line) int { return cmp.Compare(a.CenterY(), b.CenterY()) })
	var rows []visualRow
	for len(lines) > 0 {
		first := lines[0]
		count := 1
		for count < len(lines) && lines[count].CenterY()-first.CenterY() < 0.45*min(first.Height(), lines[count].Height()) {
			count++
		}
		cells := lines[:count]
		lines = lines[count:]
		slices.SortFunc(cells, func(a, b *Line) int { return cmp.Compare(a.Left, b.Left) })
		mergeListMarkers(cells)
		cells = slices.DeleteFunc(cells, func(line *Line) bool { return line.isProse || line.Text == "" })
		if len(cells) > 0 {
			rows = append(rows, visualRow{Box: cells[0].expandToInclude(cells[len(cells)-1].Box), cells: cells})
		}
	}
	return rows
}

// mergeListMarkers prepends each cell that is only a bullet or an item number to the next cell, and empties it.
func mergeListMarkers(cells []*Line) {
	for i, next := range cells[1:] {
		marker := cells[i]
		if marker.Text == parseListMarker(marker.Text) && next.Left-marker.Right < 3*next.Height() &&
			!strings.HasPrefix(marker.Text, "(") {
			next.Text = marker.Text + " " + next.Text
			marker.Text = ""
		}
	}
}

// countCandidateRows returns the number of leading rows that could form one table.
func countCandidateRows(rows []visualRow) int {
	const maxGapInRowHeights, maxSingleCellRows = 2.5, 4
	if len(rows[0].cells) < 2 {
		return 0
	}
	count := 1
	bounds := rows[0].Box
	for i := 1; i < len(rows) && i-count < maxSingleCellRows; i++ {
		row := rows[i]
		previous := rows[i-1]
		verticalGap := row.Top - previous.Bottom
		if verticalGap > maxGapInRowHeights*row.Height() || row.Right < bounds.Left || row.Left > bounds.Right {
			break
		}
		if len(row.cells) > 1 || row.overlapsRow(previous) || i == count && continuesCell(row.cells[0], previous) {
			count = i + 1
			bounds = bounds.expandToInclude(row.Box)
			continue
		}
		startsWrappedCell := i+1 < len(rows) &&
			slices.ContainsFunc(rows[i+1].cells, func(line *Line) bool { return continuesCell(line, row) })
		if rows[count-1].countOverlappingCells(row.Box) > 1 || !startsWrappedCell && verticalGap > 1.2*row.Height() ||
			row.cells[0].FontSize > 1.1*previous.cells[0].FontSize {
			break
		}
	}
	return count
}

// countOverlappingCells counts the cells whose horizontal range intersects that of box.
func (r visualRow) countOverlappingCells(box Box) (count int) {
	for _, cell := range r.cells {
		if cell.Left < box.Right && cell.Right > box.Left {
			count++
		}
	}
	return count
}

// overlapsRow reports whether r overlaps previous vertically, as when centered cells have different line counts.
func (r visualRow) overlapsRow(previous visualRow) bool {
	return previous.Bottom-r.Top > 0.3*r.Height()
}

// continuesCell reports whether line is the wrapped continuation of a cell in previous.
func continuesCell(line *Line, previous visualRow) bool {
	return strings.ContainsFunc(line.Text, unicode.IsLetter) && slices.ContainsFunc(previous.cells, func(cell *Line) bool {
		return cell.BlockID == line.BlockID && line.Top-cell.Bottom < 0.4*line.Height() &&
			line.Left < cell.Right && line.Right > cell.Left
	})
}

// isTable distinguishes a table from multi-column prose and from coincidental alignment.
func isTable(rows []visualRow) bool {
	var rowCount, cellCount, rowsWithShortCell, rowsWithTwoLongCells int
	for _, row := range rows {
		if len(row.cells) < 2 {
			continue
		}
		rowCount++
		cellCount += len(row.cells)
		longCellCount := 0
		for _, cell := range row.cells {
			if hasManyWords(cell.Text) {
				longCellCount++
			}
		}
		if longCellCount < len(row.cells) {
			rowsWithShortCell++
		}
		if longCellCount >= 2 && hasManyWords(row.cells[len(row.cells)-1].Text) {
			rowsWithTwoLongCells++
		}
	}
	return rowCount >= 2 && 4*rowsWithTwoLongCells < rowCount && 3*rowsWithShortCell > 2*rowCount &&
		(cellCount >= 6 || rowsWithShortCell == rowCount)
}

// isIsolatedRow reports whether no other line shares a block or a vertical range with row, as for a label and value.
func (p Page) isIsolatedRow(row visualRow) bool {
	return !slices.ContainsFunc(p.Lines, func(line Line) bool {
		isInRow := slices.ContainsFunc(row.cells, func(cell *Line) bool { return cell.Box == line.Box })
		sharesBlock := slices.ContainsFunc(row.cells, func(cell *Line) bool { return cell.BlockID == line.BlockID })
		return !isInRow && (sharesBlock || line.Top < row.Bottom && line.Bottom > row.Top)
	})
}
