package office

import (
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// ParagraphStyle is the paragraph formatting that Markdown can represent.
type ParagraphStyle struct {
	// HeadingLevel starts at 1, and is 0 for body text.
	HeadingLevel int
	// ListMarker is the label of a list item or a numbered heading.
	ListMarker string
	ListDepth  int
}

// WriteParagraph writes inline Markdown as a heading, a list item or a paragraph, according to s.
func (s ParagraphStyle) WriteParagraph(out *markdown.Writer, text string) {
	switch {
	case s.HeadingLevel > 0 && s.ListMarker != "-" && strings.TrimSpace(text) != "":
		out.WriteHeading(s.HeadingLevel, markdown.Escape(s.ListMarker)+" "+text)
	case s.HeadingLevel > 0:
		out.WriteHeading(s.HeadingLevel, text)
	case s.ListMarker != "":
		out.WriteListItem(s.ListDepth, markdown.Escape(s.ListMarker), text)
	default:
		out.WriteParagraph(text)
	}
}

// ParseHeadingLevel returns the heading level of a built-in Word style, or 0 for any other styleName.
func ParseHeadingLevel(styleName string) int {
	styleName = strings.ToLower(strings.TrimSpace(styleName))
	level, isHeading := strings.CutPrefix(styleName, "heading ")
	if isHeading && len(level) == 1 && level[0] > '0' && level[0] <= '9' {
		return int(level[0] - '0')
	}
	if styleName == "title" {
		return 1
	}
	return 0
}
