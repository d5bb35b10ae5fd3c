package layout

import (
	"cmp"
	"slices"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// buildGrid assigns the cells of rows to table rows and columns, and returns their text.
func buildGrid(rows []visualRow) [][]string {
	columns := detectColumns(rows)
	var grid [][]string
	for i, row := range rows {
		if i == 0 || !row.continuesGridRow(rows[i-1], grid[len(grid)-1], columns) {
			grid = append(grid, make([]string, len(columns)))
		}
		gridRow := grid[len(grid)-1]
		for _, cell := range row.cells {
			column := findColumnIndex(columns, cell)
			gridRow[column] = JoinWords(gridRow[column], cell.Text)
		}
	}
	mergeSplitColumns(grid, columns)
	return grid
}

// continuesGridRow reports whether r belongs to gridRow, the table row of previous:
// each of its lines continues a cell of previous or fills an empty cell of gridRow.
func (r visualRow) continuesGridRow(previous visualRow, gridRow []string, columns []Box) bool {
	if r.overlapsRow(previous) {
		return true
	}
	var continuationCount, emptyCellCount int
	for _, cell := range r.cells {
		if continuesCell(cell, previous) {
			continuationCount++
		} else if gridRow[findColumnIndex(columns, cell)] == "" && markdown.CountNonBlankCells(gridRow) == 1 {
			emptyCellCount++
		}
	}
	return continuationCount > 0 && continuationCount+emptyCellCount == len(r.cells) &&
		(continuationCount == 1 || findColumnIndex(columns, r.cells[0]) > 0)
}

// mergeSplitColumns merges adjacent columns that never both have text in one row, nearest pair first.
// One column is detected as two when its header is centered and its numbers are not.
func mergeSplitColumns(grid [][]string, columns []Box) {
	measureGap := func(column int) float64 { return columns[column+1].Left - columns[column].Right }
	for {
		best := -1
		for column := range len(columns) - 1 {
			hasBothCells := func(row []string) bool { return row[column] != "" && row[column+1] != "" }
			if (best < 0 || measureGap(column) < measureGap(best)) && !slices.ContainsFunc(grid, hasBothCells) {
				best = column
			}
		}
		if best < 0 {
			return
		}
		for i, row := range grid {
			grid[i] = slices.Replace(row, best, best+2, row[best]+row[best+1])
		}
		columns = slices.Replace(columns, best, best+2, columns[best].expandToInclude(columns[best+1]))
	}
}

// detectColumns returns the bounds of each column. It processes the rows with the
// most cells first, so that a cell that spans several columns does not merge them.
func detectColumns(rows []visualRow) []Box {
	var columns []Box
	compareCellCounts := func(a, b visualRow) int { return len(b.cells) - len(a.cells) }
	compareRightEdge := func(column Box, x float64) int { return cmp.Compare(column.Right, x) }
	for _, row := range slices.SortedStableFunc(slices.Values(rows), compareCellCounts) {
		for _, cell := range row.cells {
			index, _ := slices.BinarySearchFunc(columns, cell.Left, compareRightEdge)
			switch {
			case index == len(columns) || columns[index].Left > cell.Right:
				columns = slices.Insert(columns, index, cell.Box)
			case index+1 == len(columns) || columns[index+1].Left > cell.Right:
				columns[index] = columns[index].expandToInclude(cell.Box)
			}
		}
	}
	return columns
}

func findColumnIndex(columns []Box, cell *Line) int {
	return max(0, slices.IndexFunc(columns, func(column Box) bool { return column.Right >= cell.Left }))
}
