package ooxml

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// wordStory converts a WordprocessingML part that holds text: the body, a header, a footer or the notes.
type wordStory struct {
	part   *packagePart
	styles *wordStyles
	// anchoredNodes holds the text boxes, charts and diagrams of the current paragraph, which are written after it.
	anchoredNodes []*xmltree.Node
}

func (p *packagePart) readDOCX() error {
	p.doc.MediaType = mediaTypePrefix + "wordprocessingml.document"
	pageCount, _ := strconv.Atoi(p.zr.ParseOptionalXML("docProps/app.xml").FindFirst("Pages").Text())
	p.doc.PageCount = max(pageCount, 0)
	styles := parseWordStyles(p.parseRelatedXML("styles"), p.parseRelatedXML("numbering"))
	startOffset := p.doc.Out.Len()
	p.writeHeadersOrFooters(styles, "Header")
	body := &wordStory{part: p, styles: styles}
	var altChunkNames []string
	err := p.zr.WalkXML(p.name, []string{"p", "tbl", "AlternateContent", "sdtPr"}, func(node *xmltree.Node) {
		if node.Name == "altChunk" {
			altChunkNames = append(altChunkNames, p.resolveTarget(node))
		}
		body.writeBlock(node)
	})
	if err != nil {
		return err
	}
	p.writeHeadersOrFooters(styles, "Footer")
	for _, noteType := range []string{"footnote", "endnote", "comment"} {
		p.writeNotes(styles, noteType)
	}
	// An altChunk is a file, usually HTML, that Word merges into the body when it opens the document.
	for _, name := range altChunkNames {
		if err := p.zr.AttachPart(name); err != nil {
			return err
		}
	}
	objectsErr := p.attachEmbeddedObjects()
	imagesErr := p.zr.AttachImages("media", office.HasTextAfter(p.doc.Out, startOffset))
	return cmp.Or(objectsErr, imagesErr)
}

// writeHeadersOrFooters writes the distinct headers or footers. label is "Header" or "Footer".
func (p *packagePart) writeHeadersOrFooters(styles *wordStyles, label string) {
	var distinct office.HeaderFooterSet
	for _, name := range p.listRelatedNames(strings.ToLower(label)) {
		story := &wordStory{part: p.openPart(name), styles: styles}
		distinct.AddText(label, p.doc.CaptureFlat(func() { story.writeBlocks(p.zr.ParseOptionalXML(name)) }))
	}
	distinct.WriteParagraphs(p.doc.Out)
}

// writeNotes writes each note of noteType as a Markdown footnote.
func (p *packagePart) writeNotes(styles *wordStyles, noteType string) {
	name := p.findRelatedName(noteType + "s")
	story := &wordStory{part: p.openPart(name), styles: styles}
	for note := range p.zr.ParseOptionalXML(name).FindAll(noteType) {
		content := p.doc.CaptureFlat(func() { story.writeBlocks(note) })
		label := office.FormatNoteLabel(noteType, note.Attr("id"))
		p.doc.Out.WriteFootnote(label, office.FormatComment(note.Attr("author"), content))
	}
}

func (s *wordStory) writeBlocks(parent *xmltree.Node) {
	for node := range parent.Children() {
		s.writeBlock(node)
	}
}

func (s *wordStory) writeBlock(node *xmltree.Node) {
	switch node.Name {
	case "p":
		s.writeParagraph(node)
	case "tbl":
		s.writeTable(node)
	case "AlternateContent":
		s.writeBlocks(selectAlternateContent(node))
	case "chart":
		s.part.writeChart(node)
	case "relIds":
		s.part.writeDiagram(node)
	case "del", "moveFrom", "sdtPr":
	default:
		s.writeBlocks(node)
	}
}

func (s *wordStory) writeParagraph(node *xmltree.Node) {
	var inline markdown.Inline
	s.appendInline(node, &inline)
	content := inline.Flush()
	anchoredNodes := s.anchoredNodes
	s.anchoredNodes = nil
	// A paragraph that is entirely a tracked deletion must not advance the list numbering.
	if content != "" || node.Child("pPr", "rPr", "del") == nil {
		s.styles.resolveParagraphStyle(node.Child("pPr")).WriteParagraph(s.part.doc.Out, content)
	}
	for _, anchored := range anchoredNodes {
		s.writeBlock(anchored)
	}
}

// appendInline appends the inline content of parent's children.
func (s *wordStory) appendInline(parent *xmltree.Node, inline *markdown.Inline) {
	for node := range parent.Children() {
		switch node.Name {
		case "t":
			parseRunStyle(parent.Child("rPr")).AppendRun(inline, node.Text())
		case "sym":
			code, _ := strconv.ParseUint(node.Attr("char"), 16, 16) // An invalid code yields NUL, which the client removes.
			inline.AppendText(office.LookupSymbolFont(node.Attr("font")).MapToUnicode(string(rune(code))))
		case "tab", "ptab":
			inline.AppendText("\t")
		case "br", "cr":
			inline.AppendText("\n")
		case "noBreakHyphen":
			inline.AppendText("-")
		case "checkBox":
			inline.AppendText(markdown.FormatCheckbox(isToggleOn(cmp.Or(node.Child("checked"), node.Child("default")))))
		case "footnoteReference", "endnoteReference", "commentReference":
			label := office.FormatNoteLabel(strings.TrimSuffix(node.Name, "Reference"), node.Attr("id"))
			inline.AppendMarkup(markdown.FormatFootnoteReference(label))
		case "hyperlink", "fldSimple":
			var label markdown.Inline
			s.appendInline(node, &label)
			target := cmp.Or(s.part.resolveTarget(node), office.ParseHyperlinkField(node.Attr("instr")))
			inline.AppendMarkup(markdown.FormatLink(label.Flush(), target))
		case "docPr":
			inline.AppendMarkup(markdown.FormatImagePlaceholder(node.Attr("descr")))
		case "txbxContent", "chart", "relIds":
			s.anchoredNodes = append(s.anchoredNodes, node)
		case "AlternateContent":
			s.appendInline(selectAlternateContent(node), inline)
		case "f", "sSup", "sSub", "sSubSup", "rad", "d", "nary":
			s.appendMathObject(node, inline)
		case "", "pPr", "rPr", "sdtPr", "del", "moveFrom", "rt":
		default:
			s.appendInline(node, inline)
		}
	}
}

func parseRunStyle(runProperties *xmltree.Node) office.RunStyle {
	return office.RunStyle{
		Superscript:   isSuperscript(runProperties),
		Strikethrough: isToggleOn(runProperties.Child("strike")) || isToggleOn(runProperties.Child("dstrike")),
		SymbolFont:    office.LookupSymbolFont(runProperties.Child("rFonts").Attr("ascii")),
	}
}

func isSuperscript(runProperties *xmltree.Node) bool {
	return runProperties.Child("vertAlign").Attr("val") == "superscript"
}

func isToggleOn(toggle *xmltree.Node) bool {
	value := toggle.Attr("val")
	return toggle != nil && value != "0" && value != "false" && value != "off"
}

func (s *wordStory) writeTable(node *xmltree.Node) {
	// A table with a single cell only draws a border around its content.
	if cell := findOnlyCell(node); cell != nil {
		s.writeBlocks(cell)
		return
	}
	var table markdown.Table
	for row := range node.FindAll("tr") {
		column := row.Child("trPr", "gridBefore").IntAttr("val", 0)
		for cell := range row.FindAll("tc") {
			table.AddCell(column, s.part.doc.CaptureFlat(func() { s.writeBlocks(cell) }))
			column += cell.Child("tcPr", "gridSpan").IntAttr("val", 1)
		}
		table.EndRow()
	}
	s.part.doc.Out.WriteTable(&table)
}

// findOnlyCell returns the cell of table if there is exactly one, and nil otherwise.
func findOnlyCell(table *xmltree.Node) (onlyCell *xmltree.Node) {
	for cell := range table.FindAll("tc") {
		if onlyCell != nil {
			return nil
		}
		onlyCell = cell
	}
	return onlyCell
}
