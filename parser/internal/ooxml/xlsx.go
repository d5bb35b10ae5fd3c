package ooxml

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/numfmt"
	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// characterEscapePattern matches the _xHHHH_ escape of the ST_Xstring type.
var characterEscapePattern = regexp.MustCompile(`_x[0-9A-Fa-f]{4}_`)

func (p *packagePart) readXLSX() error {
	p.doc.MediaType = mediaTypePrefix + "spreadsheetml.sheet"
	root, err := p.zr.ParseXML(p.name)
	if err != nil {
		return err
	}
	sheetReferences := slices.Collect(root.FindFirst("sheets").FindAll("sheet"))
	if err := p.doc.SetPageCount(len(sheetReferences)); err != nil {
		return err
	}
	workbook, err := p.loadWorkbook(root)
	if err != nil {
		return err
	}
	for _, reference := range sheetReferences {
		partName := p.resolveTarget(reference)
		if partName == "" { // A VBA module is listed as a sheet, but has no part.
			continue
		}
		name := reference.Attr("name")
		hidden := cmp.Or(reference.Attr("state"), "visible") != "visible"
		err := p.doc.ReadOptional(fmt.Sprintf("sheet %q", name), func() error {
			return p.openPart(partName).readSheet(workbook, name, hidden)
		})
		if err = cmp.Or(err, p.doc.CheckAborted()); err != nil {
			return err
		}
	}
	return p.zr.AttachImages("media", true)
}

// loadWorkbook reads the number formats, cell styles and shared strings. root is the parsed workbook part.
func (p *packagePart) loadWorkbook(root *xmltree.Node) (*office.Workbook, error) {
	workbook := &office.Workbook{}
	workbook.Formats.Date1904, _ = strconv.ParseBool(root.FindFirst("workbookPr").Attr("date1904"))
	styles := p.parseRelatedXML("styles")
	for format := range styles.FindFirst("numFmts").FindAll("numFmt") {
		workbook.Formats.DefineFormat(format.IntAttr("numFmtId", 0), format.Attr("formatCode"))
	}
	for style := range styles.FindFirst("cellXfs").FindAll("xf") {
		workbook.StyleFormatIDs = append(workbook.StyleFormatIDs, style.IntAttr("numFmtId", 0))
	}
	stringsPartName := p.findRelatedName("sharedStrings")
	if !p.zr.HasPart(stringsPartName) {
		return workbook, nil
	}
	err := p.zr.WalkXML(stringsPartName, []string{"si"}, func(node *xmltree.Node) {
		if node.Name == "si" {
			workbook.SharedStrings = append(workbook.SharedStrings, renderRichText(node))
		}
	})
	return workbook, err
}

// renderRichText returns the inline Markdown of a rich text string, without its phonetic runs.
func renderRichText(node *xmltree.Node) string {
	content := node.Child("t").Text()
	for run := range node.Children() {
		if run.Name == "r" && isSuperscript(run.Child("rPr")) {
			content += markdown.FormatSuperscript(run.Child("t").Text())
		} else if run.Name == "r" {
			content += run.Child("t").Text()
		}
	}
	if strings.Contains(content, "_x") {
		content = characterEscapePattern.ReplaceAllStringFunc(content, func(escape string) string {
			code, _ := strconv.ParseUint(escape[2:6], 16, 16)
			return string(rune(code))
		})
	}
	return markdown.Escape(content)
}

// readSheet writes the worksheet part p. After an XML error it still writes the rows that precede the error.
func (p *packagePart) readSheet(workbook *office.Workbook, name string, hidden bool) error {
	sheet := office.NewSheet(p.doc)
	var headersAndFooters office.HeaderFooterSet
	walkErr := p.zr.WalkXML(p.name, []string{"row", "headerFooter"}, func(node *xmltree.Node) {
		switch node.Name {
		case "row":
			column := -1
			for cell := range node.FindAll("c") {
				column = p.readCell(cell, column+1, workbook, sheet)
			}
			sheet.EndRow()
		case "headerFooter":
			for child := range node.Children() {
				headersAndFooters.AddSheetText(strings.HasSuffix(child.Name, "Header"), child.Text())
			}
		}
	})
	for comment := range p.parseRelatedXML("comments").FindAll("comment") {
		content := renderRichText(comment.Child("text"))
		sheet.Comments = append(sheet.Comments, office.FormatComment(comment.Attr("ref"), content))
	}
	office.WriteSheet(p.doc, name, hidden, sheet)
	headersAndFooters.WriteParagraphs(p.doc.Out)
	for _, drawingName := range p.listRelatedNames("drawing") {
		p.openPart(drawingName).writeShapes(p.zr.ParseOptionalXML(drawingName), nil, false)
	}
	objectsErr := p.attachEmbeddedObjects()
	return cmp.Or(walkErr, objectsErr)
}

// readCell adds cell to sheet and returns its column index. The cell's r attribute, if present, overrides column.
func (p *packagePart) readCell(cell *xmltree.Node, column int, workbook *office.Workbook, sheet *office.Sheet) int {
	var cellType []byte
	styleIndex := 0
	for name, value := range cell.Attrs() {
		switch string(name) {
		case "r":
			column = parseColumnIndex(value)
		case "s":
			styleIndex, _ = strconv.Atoi(string(value))
		case "t":
			cellType = value
		}
	}
	switch value := cell.Child("v").Text(); {
	case cell.Child("is") != nil:
		sheet.AddCell(column, renderRichText(cell.Child("is")))
	case value == "" && (string(cellType) != "str" || cell.Child("v") == nil) && cell.Child("f").Text() != "":
		p.doc.Warnf("some formula cells have no cached value, so the output contains their formulas")
		sheet.AddCell(column, markdown.Escape("="+cell.Child("f").Text()))
	case value == "":
	case string(cellType) == "s":
		index, err := strconv.Atoi(strings.TrimSpace(value))
		if err == nil && index >= 0 && index < len(workbook.SharedStrings) {
			sheet.AddCell(column, workbook.SharedStrings[index])
		} else {
			p.doc.WarnIncompletef("some cells have an invalid shared string index")
		}
	case string(cellType) == "b":
		sheet.AddCell(column, office.FormatBool(value == "1" || value == "true"))
	case len(cellType) == 0 || string(cellType) == "n":
		sheet.AddCell(column, markdown.Escape(formatNumericText(value, workbook.LookupFormatter(styleIndex))))
	default:
		sheet.AddCell(column, markdown.Escape(value))
	}
	return column
}

// formatNumericText applies formatter to value, or returns value unchanged if it is not a number.
func formatNumericText(value string, formatter numfmt.Formatter) string {
	number, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return value
	}
	return formatter(number)
}

// parseColumnIndex returns the zero-based column of a cell reference: 0 for "A7" and 27 for "AB7".
func parseColumnIndex(reference []byte) int {
	columnNumber := 0
	for _, letter := range reference[:min(len(reference), len("XFD"))] {
		if letter < 'A' {
			break
		}
		columnNumber = 26*columnNumber + int(letter&^0x20-'A') + 1
	}
	return columnNumber - 1
}
