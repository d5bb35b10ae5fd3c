// Package office holds the document model that the OOXML, binary Office,
// OpenDocument and RTF readers share: run and paragraph formatting, lists,
// footnotes, headers and footers, sheets, slides and equations. The text and
// the numbers that it receives are untrusted.
package office

import (
	"bytes"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// HasTextAfter reports whether the output after startOffset contains
// anything other than image placeholders and headings of untitled slides.
func HasTextAfter(out *markdown.Writer, startOffset int) bool {
	for line := range bytes.Lines(out.Bytes()[startOffset:]) {
		_, headingRest, isSlideHeading := bytes.Cut(line, []byte("## Slide "))
		isUntitledSlide := isSlideHeading && !bytes.Contains(headingRest, []byte(":"))
		if len(line) > 1 && !bytes.HasPrefix(line, []byte("[Image: ")) && !isUntitledSlide {
			return true
		}
	}
	return false
}
