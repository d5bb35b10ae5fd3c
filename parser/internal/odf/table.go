package odf

import (
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// readSheets streams the rows of a spreadsheet, and writes each sheet when it ends.
func (r *contentReader) readSheets(partName string) error {
	var sheet *office.Sheet
	var sheetName, shapeBlocks string
	r.doc.PageCount = 0
	flushSheet := func() {
		if sheet != nil {
			office.WriteSheet(r.doc, sheetName, false, sheet)
			r.doc.Out.WriteRaw(shapeBlocks)
			r.doc.PageCount++
		}
	}
	defer flushSheet()
	subtreeNames := []string{"automatic-styles", "table-row", "shapes", "tracked-changes", "dde-links"}
	return r.zr.WalkXML(partName, subtreeNames, func(node *xmltree.Node) {
		switch {
		case node.Name == "automatic-styles":
			r.styles.addStyles(node)
		case node.Name == "table":
			flushSheet()
			sheet = office.NewSheet(r.doc)
			sheetName = node.Attr("name")
			shapeBlocks = ""
		case node.Name == "table-row" && sheet != nil:
			r.readRow(node, sheet)
		case node.Name == "shapes":
			shapeBlocks = r.doc.CaptureBlocks(func() { r.writeBlocks(node) })
		}
	})
}

// writeTable writes a table in a text document, a slide or an embedded object.
func (r *contentReader) writeTable(node *xmltree.Node) {
	sheet := office.NewSheet(r.doc)
	for row := range node.FindAll("table-row") {
		r.readRow(row, sheet)
	}
	r.doc.Out.WriteTable(&sheet.Table)
}

// readRow adds row to sheet. It expands repeat counts only for cells that have
// text, because a sheet often ends with an empty row that repeats a million times.
func (r *contentReader) readRow(row *xmltree.Node, sheet *office.Sheet) {
	type repeatedCell struct {
		firstColumn int
		repeatCount int
		text        string
	}
	var cells []repeatedCell
	column := 0
	for cell := range row.Children() {
		if !strings.HasSuffix(cell.Name, "table-cell") {
			continue
		}
		repeatCount := max(1, cell.IntAttr("number-columns-repeated", 1))
		if content := strings.TrimSpace(r.renderCell(cell, sheet)); content != "" {
			cells = append(cells, repeatedCell{firstColumn: column, repeatCount: repeatCount, text: content})
		}
		column += repeatCount
	}
	for range max(1, row.IntAttr("number-rows-repeated", 1)) {
		if len(cells) == 0 || sheet.ExceedsLimit() {
			return
		}
		for _, cell := range cells {
			for i := 0; i < cell.repeatCount && !sheet.ExceedsLimit(); i++ {
				sheet.AddCell(cell.firstColumn+i, cell.text)
			}
		}
		sheet.EndRow()
	}
}

// renderCell returns the content of cell. In a spreadsheet, it moves the cell's annotations to sheet.Comments.
func (r *contentReader) renderCell(cell *xmltree.Node, sheet *office.Sheet) string {
	if date := cell.Attr("date-value"); date != "" {
		return markdown.Escape(strings.Replace(strings.TrimSuffix(date, "T00:00:00"), "T", " ", 1))
	}
	if textNode := cell.OnlyChild().OnlyChild(); textNode != nil && textNode.Name == "" {
		return markdown.Escape(textNode.Text())
	}
	content := r.doc.CaptureFlat(func() {
		for node := range cell.Children() {
			if node.Name == "annotation" && r.isSpreadsheet() {
				sheet.Comments = append(sheet.Comments, r.renderAnnotation(node))
			} else {
				r.writeBlock(node)
			}
		}
	})
	// Libraries that generate ODS files often store office:value with no display text.
	if value, err := strconv.ParseFloat(cell.Attr("value"), 64); content == "" && err == nil {
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return content
}
