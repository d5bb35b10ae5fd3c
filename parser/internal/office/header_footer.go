package office

import (
	"regexp"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// formattingCodePattern matches Excel's header and footer codes for fonts, colors and fields such as the page number.
var formattingCodePattern = regexp.MustCompile(`&("[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z])`)

// HeaderFooterSet collects page headers and footers, and removes the duplicates that repeat across sections.
type HeaderFooterSet []string

// AddText adds inline Markdown, unless it is blank or a duplicate. label is "Header" or "Footer".
func (s *HeaderFooterSet) AddText(label, text string) {
	if line := "**" + label + ":** " + text; strings.TrimSpace(text) != "" && !slices.Contains(*s, line) {
		*s = append(*s, line)
	}
}

// AddSheetText adds a worksheet's header or footer after removing the formatting codes from encoded.
func (s *HeaderFooterSet) AddSheetText(isHeader bool, encoded string) {
	// "&&" is a literal ampersand. It is replaced with NUL while the codes are removed.
	text := formattingCodePattern.ReplaceAllString(strings.ReplaceAll(encoded, "&&", "\x00"), " ")
	text = strings.Join(strings.Fields(text), " ")
	if text == "Page" {
		return
	}
	label := "Footer"
	if isHeader {
		label = "Header"
	}
	s.AddText(label, markdown.Escape(strings.ReplaceAll(text, "\x00", "&")))
}

// WriteParagraphs writes each header or footer to out as a paragraph.
func (s *HeaderFooterSet) WriteParagraphs(out *markdown.Writer) {
	for _, line := range *s {
		out.WriteParagraph(line)
	}
}
