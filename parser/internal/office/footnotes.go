package office

import (
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// FormatNoteLabel returns the Markdown footnote label for a note. noteType is
// "footnote", "endnote" or "comment". Only the digits of id are used.
func FormatNoteLabel(noteType, id string) string {
	digits := strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, id)
	return strings.TrimPrefix(noteType+"-", "footnote-") + digits
}

// FormatComment prefixes text, which is inline Markdown, with its author or cell reference.
func FormatComment(source, text string) string {
	if source == "" || text == "" {
		return text
	}
	return markdown.Escape(source) + ": " + text
}

// Footnotes collects the notes and comments that are written at the end of a document.
type Footnotes []footnote

type footnote struct{ label, text string }

// AddNote assigns the next number to a note, and returns the reference to it.
func (f *Footnotes) AddNote(noteType, text string) string {
	label := FormatNoteLabel(noteType, strconv.Itoa(len(*f)+1))
	*f = append(*f, footnote{label: label, text: text})
	return markdown.FormatFootnoteReference(label)
}

// WriteNotes writes the definition of each note to out.
func (f *Footnotes) WriteNotes(out *markdown.Writer) {
	for _, note := range *f {
		out.WriteFootnote(note.label, note.text)
	}
}
