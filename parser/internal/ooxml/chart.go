package ooxml

import (
	"cmp"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/numfmt"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// writeChart writes the titles and the values of the chart part that reference points to.
func (p *packagePart) writeChart(reference *xmltree.Node) {
	chart := p.zr.ParseOptionalXML(p.resolveTarget(reference))
	for title := range chart.FindAll("title") {
		titleText := cmp.Or(p.renderDrawingText(title), markdown.Escape(title.FindFirst("v").Text()))
		if strings.TrimSpace(titleText) != "" {
			p.doc.Out.WriteParagraph("**Chart:** " + titleText)
		}
	}
	p.doc.Out.WriteTable(buildChartTable(chart))
}

// buildChartTable returns one row per series, from the chart's cached values.
// It adds a row of categories whenever they differ from those of the previous series.
func buildChartTable(chart *xmltree.Node) *markdown.Table {
	var table markdown.Table
	previousCategoryKey := ""
	for series := range chart.FindAll("ser") {
		categories := cmp.Or(series.Child("cat"), series.Child("xVal"))
		if key := cmp.Or(categories.FindFirst("f").Text(), categories.Text()); key != previousCategoryKey {
			addChartRow(&table, "Series", categories)
			previousCategoryKey = key
		}
		addChartRow(&table, series.Child("tx").FindFirst("v").Text(), cmp.Or(series.Child("val"), series.Child("yVal")))
	}
	return &table
}

func addChartRow(table *markdown.Table, label string, values *xmltree.Node) {
	table.AddCell(0, markdown.Escape(label))
	var formatter numfmt.Formatter
	if code := values.FindFirst("formatCode").Text(); code != "" {
		formatter = new(numfmt.Registry).CompileCode(code)
	}
	for point := range cmp.Or(values.FindFirst("lvl"), values).FindAll("pt") {
		value := point.Child("v").Text()
		if formatter != nil {
			value = formatNumericText(value, formatter)
		}
		table.AddCell(1+point.IntAttr("idx", 0), markdown.Escape(value))
	}
	table.EndRow()
}
