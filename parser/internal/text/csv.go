package text

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// tryWriteCSV writes text as a table and returns true if text is delimited data.
// A misclassification in either direction loses no text.
func tryWriteCSV(doc *document.Document, text string) bool {
	const separatorHint = "sep=" // Excel declares the delimiter on the first line with this prefix.
	const hintLineBytes = len(separatorHint) + 2
	if len(text) > hintLineBytes && strings.HasPrefix(text, separatorHint) && text[hintLineBytes-1] == '\n' {
		text = text[hintLineBytes:]
	}
	shape := detectCSVShape(text)
	if shape.rowCount == 0 {
		return false
	}
	var titles []string
	var table markdown.Table
	delimiter := string(shape.delimiter)
	reader := newCSVReader(text, shape.delimiter)
	for {
		record, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return false
		}
		if markdown.CountNonBlankCells(record) == 0 {
			continue
		}
		if len(titles) < shape.titleRowCount {
			titles = append(titles, strings.TrimRight(strings.Join(record, delimiter), " "+delimiter))
			continue
		}
		for column, field := range record {
			table.AddCell(column, markdown.Escape(field))
		}
		table.EndRow()
	}
	doc.MediaType = "text/csv"
	if shape.delimiter == '\t' {
		doc.MediaType = "text/tab-separated-values"
	}
	doc.Out.WriteParagraph(markdown.Escape(strings.Join(titles, "\n")))
	doc.Out.WriteTable(&table)
	return true
}

// csvShape describes a prefix of the text when split by delimiter. The zero value means that it is not a table.
type csvShape struct {
	delimiter rune
	// titleRowCount is the number of rows above the header row.
	titleRowCount int
	// columnCount is the most frequent field count, and rowCount is the number of rows that have it.
	columnCount int
	rowCount    int
}

// detectCSVShape returns the shape of the delimiter that yields the most rows.
func detectCSVShape(text string) csvShape {
	var best csvShape
	for _, delimiter := range "\t;,|" {
		shape := measureCSVShape(text, delimiter)
		if shape.rowCount > best.rowCount || shape.rowCount == best.rowCount && shape.columnCount > best.columnCount+1 {
			best = shape
		}
	}
	return best
}

func measureCSVShape(text string, delimiter rune) csvShape {
	const (
		sampleBytes  = 256 << 10
		sampleRows   = 100
		maxTitleRows = 6
	)
	var fieldCounts []int
	rowsByFieldCount := map[int]int{}
	proseRowCount := 0
	shape := csvShape{delimiter: delimiter}
	reader := newCSVReader(text[:min(len(text), sampleBytes)], delimiter)
	for len(fieldCounts) < sampleRows {
		record, err := reader.Read()
		if err != nil {
			break
		}
		nonBlankCount := markdown.CountNonBlankCells(record)
		if nonBlankCount == 0 {
			continue
		}
		fieldCount := len(record)
		if nonBlankCount == 1 && len(rowsByFieldCount) == 0 {
			fieldCount = 1 // Spreadsheets pad a title row with delimiters.
		}
		fieldCounts = append(fieldCounts, fieldCount)
		if fieldCount == 1 {
			continue
		}
		rowsByFieldCount[fieldCount]++
		if rowsByFieldCount[fieldCount] >= rowsByFieldCount[shape.columnCount] {
			shape.columnCount = fieldCount
		}
		if isProse(record) {
			proseRowCount++
		}
	}
	for shape.titleRowCount < len(fieldCounts) && fieldCounts[shape.titleRowCount] <= shape.columnCount/2 {
		shape.titleRowCount++
	}
	shape.rowCount = rowsByFieldCount[shape.columnCount]
	bodyRowCount := len(fieldCounts) - shape.titleRowCount
	if shape.rowCount < 2 || shape.titleRowCount > min(maxTitleRows, shape.rowCount) ||
		4*shape.rowCount < 3*bodyRowCount || 2*proseRowCount >= shape.rowCount {
		return csvShape{}
	}
	return shape
}

// isProse reports whether record resembles a sentence, source code or a Markdown table row rather than data.
func isProse(record []string) bool {
	last := record[len(record)-1]
	switch {
	case len(record) == 2 && strings.TrimSpace(record[0]) == "",
		record[0] == "" && last == "" && strings.HasPrefix(record[1], " "):
		return true
	case len(record) == 2 && last == "":
		return strings.Contains(record[0], " ")
	}
	return strings.HasPrefix(record[1], " ") &&
		(len(strings.Fields(record[0])) > 2 || strings.ContainsAny(last[max(0, len(last)-1):], ".!?)"))
}

func newCSVReader(text string, delimiter rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.ReuseRecord = true
	return reader
}
