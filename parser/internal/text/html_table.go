package text

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"golang.org/x/net/html"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// newTableRenderer returns the renderer for data tables. It passes a layout
// table to the next renderer, which converts its cells to paragraphs.
func newTableRenderer(doc *document.Document) converter.HandleRenderFunc {
	return func(ctx converter.Context, w converter.Writer, node *html.Node) converter.RenderStatus {
		var rows [][]*html.Node
		var caption *html.Node
		maxCellCount := 0
		for descendant := range node.Descendants() {
			switch dom.NodeName(descendant) {
			case "table", "h1", "h2":
				return converter.RenderTryNext
			case "caption":
				caption = descendant
			case "tr":
				cells := dom.AllChildElements(descendant)
				rows = append(rows, cells)
				maxCellCount = max(maxCellCount, len(cells))
			}
		}
		if maxCellCount < 2 || dom.GetAttributeOr(node, "role", "") == "presentation" {
			return converter.RenderTryNext
		}
		renderContent := func(element *html.Node) string {
			var content bytes.Buffer
			ctx.RenderChildNodes(ctx, &content, element)
			return string(ctx.UnEscapeContent(content.Bytes()))
		}
		out := doc.Out.NewFragment()
		if caption != nil {
			out.WriteRaw(renderContent(caption))
		}
		out.WriteTable(buildTable(rows, renderContent))
		_, _ = w.WriteString("\n\n" + string(out.Bytes()) + "\n\n")
		return converter.RenderSuccess
	}
}

// buildTable assigns each cell to a column, accounting for colspan and rowspan.
func buildTable(rows [][]*html.Node, renderContent func(*html.Node) string) *markdown.Table {
	var table markdown.Table
	firstFreeRow := map[int]int{} // For each column, the first row that no rowspan covers.
	for row, cells := range rows {
		column := 0
		for _, cell := range cells {
			for firstFreeRow[column] > row {
				column++
			}
			table.AddCell(column, strings.ReplaceAll(renderContent(cell), `\|`, "|"))
			for range parseSpan(cell, "colspan") {
				firstFreeRow[column] = row + parseSpan(cell, "rowspan")
				column++
			}
		}
		table.EndRow()
	}
	return &table
}

func parseSpan(cell *html.Node, attribute string) int {
	const maxSpan = 1_000
	span, _ := strconv.Atoi(dom.GetAttributeOr(cell, attribute, "1"))
	return max(1, min(span, maxSpan))
}
