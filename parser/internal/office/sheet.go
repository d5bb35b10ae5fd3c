package office

import (
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/numfmt"
)

// Workbook holds the tables that XLSX and XLS cells refer to by index.
type Workbook struct {
	Formats numfmt.Registry
	// SharedStrings holds inline Markdown.
	SharedStrings []string
	// StyleFormatIDs is the number format ID of each cell style.
	StyleFormatIDs []int
}

// LookupFormatter returns the number formatter of a cell style, or the General format if styleIndex is out of range.
func (w *Workbook) LookupFormatter(styleIndex int) numfmt.Formatter {
	if styleIndex < 0 || styleIndex >= len(w.StyleFormatIDs) {
		return numfmt.FormatGeneral
	}
	return w.Formats.LookupFormatter(w.StyleFormatIDs[styleIndex])
}

// Sheet collects the content of one worksheet.
type Sheet struct {
	markdown.Table
	// Comments holds the sheet's comments and text boxes as inline Markdown.
	Comments []string

	maxBytes int
}

// NewSheet returns a Sheet that is bounded by the text limit of doc.
func NewSheet(doc *document.Document) *Sheet { return &Sheet{maxBytes: doc.MaxTextBytes()} }

// AddCell discards the cell once the sheet exceeds the text limit, because a million cells can share one string.
func (s *Sheet) AddCell(column int, text string) {
	if !s.ExceedsLimit() {
		s.Table.AddCell(column, text)
	}
}

// ExceedsLimit reports whether the sheet's Markdown is already larger than the text limit.
func (s *Sheet) ExceedsLimit() bool { return s.MinBytes() > s.maxBytes }

// WriteSheet writes the heading, the cells and the comments of sheet to doc.
func WriteSheet(doc *document.Document, name string, hidden bool, sheet *Sheet) {
	if hidden {
		name += " (hidden)"
	}
	doc.Out.WriteHeading(2, "Sheet: "+markdown.Escape(name))
	doc.Out.WriteTable(&sheet.Table)
	doc.WriteSection(3, "Comments", func() {
		for _, comment := range sheet.Comments {
			doc.Out.WriteListItem(0, "-", comment)
		}
	})
}

// FormatBool formats the value of a boolean cell.
func FormatBool(value bool) string {
	if value {
		return "TRUE"
	}
	return "FALSE"
}
