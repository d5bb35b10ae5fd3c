package office

import (
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// SpeakerNotesTitle is the heading of a slide's notes.
const SpeakerNotesTitle = "Speaker notes"

// WriteSlideHeading writes the heading of a slide. title is inline Markdown, and may be blank.
func WriteSlideHeading(out *markdown.Writer, slideNumber int, title string, hidden bool) {
	heading := "Slide " + strconv.Itoa(slideNumber)
	if hidden {
		heading += " (hidden)"
	}
	if strings.TrimSpace(title) != "" {
		heading += ": " + title
	}
	out.WriteHeading(2, heading)
}
