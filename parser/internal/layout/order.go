package layout

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

// NormalizeRotation rotates all boxes so that the page's dominant text direction
// is left to right, and sets IsRotated on the lines that have another direction.
func (p *Page) NormalizeRotation() {
	var textBytesByTurns [4]int
	dominantTurns := 0
	for _, line := range p.Lines {
		if strings.Contains(line.Text, " ") {
			textBytesByTurns[line.QuarterTurns] += len(line.Text)
			if textBytesByTurns[line.QuarterTurns] > textBytesByTurns[dominantTurns] {
				dominantTurns = line.QuarterTurns
			}
		}
	}
	for i := range p.Lines {
		line := &p.Lines[i]
		for range dominantTurns {
			line.Box = Box{Left: line.Top, Top: -line.Right, Right: line.Bottom, Bottom: -line.Left}
			line.FontSize = line.Height()
		}
		if strings.Contains(line.Text, " ") {
			line.IsRotated = line.QuarterTurns != dominantTurns
		} else {
			line.IsRotated = utf8.RuneCountInString(line.Text) > 3 && line.Height() > line.Width()
		}
	}
	if dominantTurns != 0 { // poppler orders blocks without regard to the rotation of their text.
		blocks := slices.Collect(p.iterateBlocks)
		sortInReadingOrder(blocks)
		p.Lines = slices.Concat(blocks...)
	}
}

// sortInReadingOrder sorts blocks with a recursive XY cut: at a column gutter
// if there is one, and at the largest vertical gap otherwise.
func sortInReadingOrder(blocks [][]Line) {
	getXRange := func(b Box) (start, end float64) { return b.Left, b.Right }
	getYRange := func(b Box) (start, end float64) { return b.Top, b.Bottom }
	splitIndex := splitAtWidestGap(blocks, getXRange)
	if splitIndex == 0 {
		splitIndex = splitAtWidestGap(blocks, getYRange)
	}
	if splitIndex > 0 {
		sortInReadingOrder(blocks[:splitIndex])
		sortInReadingOrder(blocks[splitIndex:])
	}
}

// splitAtWidestGap sorts blocks along the axis of getRange, and returns the
// index of the first block after the widest gap, or 0 if there is no gap.
func splitAtWidestGap(blocks [][]Line, getRange func(Box) (start, end float64)) (splitIndex int) {
	slices.SortStableFunc(blocks, func(a, b []Line) int {
		startA, _ := getRange(computeBounds(a))
		startB, _ := getRange(computeBounds(b))
		return cmp.Compare(startA, startB)
	})
	var maxEnd, maxGap float64
	for i, block := range blocks {
		start, end := getRange(computeBounds(block))
		if i > 0 && start-maxEnd > maxGap {
			splitIndex = i
			maxGap = start - maxEnd
		}
		if i == 0 || end > maxEnd {
			maxEnd = end
		}
	}
	return splitIndex
}
