package ooxml

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// writeShapes writes the shapes under parent, except skipped. If onSlide is true, body placeholders default to bullets.
func (p *packagePart) writeShapes(parent, skipped *xmltree.Node, onSlide bool) {
	for node := range parent.Children() {
		switch node.Name {
		case "sp":
			placeholder := findPlaceholder(node)
			placeholderType := placeholder.Attr("type")
			isBody := placeholder != nil && (placeholderType == "" || placeholderType == "body" || placeholderType == "obj")
			if node != skipped && placeholderType != "sldNum" {
				p.writeTextBody(node.Child("txBody"), onSlide && isBody)
			}
		case "pic":
			p.doc.Out.WriteParagraph(markdown.FormatImagePlaceholder(node.FindFirst("cNvPr").Attr("descr")))
		case "tbl":
			p.writeDrawingTable(node)
		case "chart":
			p.writeChart(node)
		case "relIds":
			p.writeDiagram(node)
		case "AlternateContent":
			p.writeShapes(selectAlternateContent(node), skipped, onSlide)
		default:
			p.writeShapes(node, skipped, onSlide)
		}
	}
}

func findPlaceholder(shape *xmltree.Node) *xmltree.Node { return shape.Child("nvSpPr", "nvPr", "ph") }

func (p *packagePart) writeDrawingTable(node *xmltree.Node) {
	var table markdown.Table
	for row := range node.FindAll("tr") {
		for column, cell := range slices.Collect(row.FindAll("tc")) {
			table.AddCell(column, p.doc.CaptureFlat(func() { p.writeTextBody(cell.Child("txBody"), false) }))
		}
		table.EndRow()
	}
	p.doc.Out.WriteTable(&table)
}

func (p *packagePart) writeTextBody(body *xmltree.Node, bulletByDefault bool) {
	var list office.List
	for paragraph := range body.FindAll("p") {
		content := p.renderDrawingParagraph(paragraph)
		properties := paragraph.Child("pPr")
		depth := max(0, min(properties.IntAttr("lvl", 0), office.MaxListLevels-1))
		style := office.ParagraphStyle{ListDepth: depth}
		switch autoNumber := properties.Child("buAutoNum"); {
		case content == "" || properties.Child("buNone") != nil:
		case autoNumber != nil:
			list.Levels[depth] = office.ListLevel{
				NumberFormat: "decimal",
				LevelText:    "%" + strconv.Itoa(depth+1) + ".",
				Start:        autoNumber.IntAttr("startAt", 1),
			}
			style.ListMarker = list.AddItem(depth)
		case bulletByDefault || properties.Child("buChar") != nil:
			style.ListMarker = "-"
		}
		style.WriteParagraph(p.doc.Out, content)
	}
}

// renderDrawingText returns the inline Markdown of all DrawingML paragraphs under parent, joined with spaces.
func (p *packagePart) renderDrawingText(parent *xmltree.Node) string {
	var paragraphs []string
	for paragraph := range parent.FindAll("p") {
		paragraphs = append(paragraphs, p.renderDrawingParagraph(paragraph))
	}
	return strings.Join(paragraphs, " ")
}

// renderDrawingParagraph returns the inline Markdown of a DrawingML paragraph.
func (p *packagePart) renderDrawingParagraph(paragraph *xmltree.Node) string {
	var inline markdown.Inline
	for run := range paragraph.Children() {
		switch run.Name {
		case "r", "fld":
			properties := run.Child("rPr")
			style := office.RunStyle{
				Superscript:   properties.IntAttr("baseline", 0) > 0,
				Strikethrough: cmp.Or(properties.Attr("strike"), "noStrike") != "noStrike",
			}
			if hyperlink := properties.Child("hlinkClick"); hyperlink != nil {
				var label markdown.Inline
				style.AppendRun(&label, run.Child("t").Text())
				inline.AppendMarkup(markdown.FormatLink(label.Flush(), p.resolveTarget(hyperlink)))
			} else {
				style.AppendRun(&inline, run.Child("t").Text())
			}
		case "br":
			inline.AppendText("\n")
		case "m", "AlternateContent":
			// DrawingML embeds the same Office Math markup as WordprocessingML.
			story := &wordStory{part: p}
			story.appendInline(cmp.Or(selectAlternateContent(run), run), &inline)
		}
	}
	return inline.Flush()
}

// writeDiagram writes the text of a SmartArt diagram as a list. relIDs is the diagram's relIds element.
func (p *packagePart) writeDiagram(relIDs *xmltree.Node) {
	dataModel := p.zr.ParseOptionalXML(p.relationshipsByID[relIDs.Attr(":dm")].target)
	for paragraph := range dataModel.FindAll("p") {
		p.doc.Out.WriteListItem(0, "-", p.renderDrawingParagraph(paragraph))
	}
}
