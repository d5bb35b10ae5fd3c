package cfb

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/markdown"
)

const maxPPTRecordDepth = 64

// Values of TextTypeEnum ([MS-PPT] 2.13.33).
const (
	textTypeTitle       = 0
	textTypeBody        = 1
	textTypeCenterTitle = 6
	textTypeHalfBody    = 7
	textTypeQuarterBody = 8
)

// shapeText is the text of one shape.
type shapeText struct {
	textType int
	text     string
}

func (t shapeText) isTitle() bool {
	return t.textType == textTypeTitle || t.textType == textTypeCenterTitle
}

func (t shapeText) isBody() bool {
	return t.textType == textTypeBody || t.textType == textTypeHalfBody || t.textType == textTypeQuarterBody
}

// pptSlide is a presentation slide or a notes slide.
type pptSlide struct {
	doc    *document.Document
	record pptRecord
	id     int
	// outlineTexts is the text of the placeholders, which older files store in the slide list rather than in the shapes.
	outlineTexts []shapeText
	title        string
}

// appendText starts a new element of texts or sets the text of the last one, according to the type of record.
func (s *pptSlide) appendText(texts []shapeText, record pptRecord) []shapeText {
	switch {
	case record.recordType == pptTextHeaderAtom:
		return append(texts, shapeText{textType: binread.Uint32(record.data, 0)})
	case record.recordType == pptOutlineTextRefAtom && binread.Uint32(record.data, 0) < len(s.outlineTexts):
		return append(texts, s.outlineTexts[binread.Uint32(record.data, 0)])
	case record.recordType == pptTextCharsAtom && len(texts) > 0:
		texts[len(texts)-1].text = binread.DecodeUTF16(record.data)
	case record.recordType == pptTextBytesAtom && len(texts) > 0:
		texts[len(texts)-1].text = charset.DecodeBytes(charmap.ISO8859_1, record.data)
	}
	return texts
}

// writeRecord writes the text in record and its descendants.
func (s *pptSlide) writeRecord(record pptRecord, depth int) {
	switch {
	case depth > maxPPTRecordDepth:
		s.doc.WarnIncompletef("shapes nested deeper than %d levels were skipped", maxPPTRecordDepth)
	case record.recordType == officeArtClientTextbox:
		var texts []shapeText
		for child := range record.iterateChildren() {
			texts = s.appendText(texts, child)
		}
		for _, shape := range texts {
			s.writeShapeText(shape)
		}
	case record.recordType == officeArtSpgrContainer && isTableGroup(record):
		s.writeTable(record, depth)
	case record.recordType == pptHeadersFooters || record.recordType == pptComment10:
		writeLabeledStrings(s.doc.Out, record)
	default:
		for child := range record.iterateChildren() {
			s.writeRecord(child, depth+1)
		}
	}
}

// writeLabeledStrings writes the text of a pptHeadersFooters or pptComment10 container.
func writeLabeledStrings(out *markdown.Writer, container pptRecord) {
	for child := range container.iterateChildren() {
		var label string
		switch {
		case container.recordType == pptHeadersFooters && child.instance == 1:
			label = "Header"
		case container.recordType == pptHeadersFooters && child.instance == 2:
			label = "Footer"
		case container.recordType == pptComment10 && child.instance == 1:
			label = "Comment"
		}
		if child.recordType == pptCString && label != "" && len(child.data) > 0 {
			out.WriteParagraph("**" + label + ":** " + markdown.Escape(binread.DecodeUTF16(child.data)))
		}
	}
}

// writeShapeText stores the first title in s.title, and writes any other text.
func (s *pptSlide) writeShapeText(shape shapeText) {
	escaped := markdown.Escape(strings.ReplaceAll(shape.text, "\v", "\n"))
	if shape.isTitle() && s.title == "" {
		s.title = escaped
		return
	}
	for paragraph := range strings.SplitSeq(escaped, "\r") {
		switch {
		case paragraph == "*": // "*" is the placeholder for a slide number or date field.
		case shape.isBody():
			s.doc.Out.WriteListItem(0, "-", paragraph)
		default:
			s.doc.Out.WriteParagraph(paragraph)
		}
	}
}

func isTableGroup(group pptRecord) bool {
	const tablePropertiesID, propertyIDMask, propertyBytes, flagIsTable = 0x39F, 0x3FFF, 6, 1
	options := group.findChild(officeArtSpContainer).findChild(officeArtTertiaryFOPT)
	for i := range min(options.instance, len(options.data)/propertyBytes) {
		if binread.Uint16(options.data, propertyBytes*i)&propertyIDMask == tablePropertiesID {
			return binread.Uint32(options.data, propertyBytes*i+2)&flagIsTable != 0
		}
	}
	return false
}

// writeTable derives rows and columns from the top-left anchor of each shape, because a table is stored as a group.
func (s *pptSlide) writeTable(group pptRecord, depth int) {
	rowsByTop := map[int]map[int]string{}
	for shape := range group.iterateChildren() {
		anchor := shape.findChild(officeArtChildAnchor).data
		if len(anchor) < 8 {
			continue
		}
		left := binread.Uint32(anchor, 0)
		top := binread.Uint32(anchor, 4)
		if rowsByTop[top] == nil {
			rowsByTop[top] = map[int]string{}
		}
		rowsByTop[top][left] += s.doc.CaptureFlat(func() { s.writeRecord(shape, depth+1) })
	}
	var table markdown.Table
	for _, top := range slices.Sorted(maps.Keys(rowsByTop)) {
		for _, left := range slices.Sorted(maps.Keys(rowsByTop[top])) {
			table.AddCell(left, rowsByTop[top][left])
		}
		table.EndRow()
	}
	s.doc.Out.WriteTable(&table)
}
