package rtf

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
)

var (
	// skippedDestinations contain no visible text, or a duplicate of other text.
	skippedDestinations = []string{
		"colortbl", "pict", "shprslt", "nonesttables", "sp", "listtable", "listoverridetable", "revtbl", "xe", "tc",
		"pn", "operator", "company", "ftnsep", "ftnsepc", "aftnsep", "aftnsepc", "nonshppict", "mmathPict",
	}
	// supportedIgnorableDestinations are read even if \* marks them as ignorable.
	supportedIgnorableDestinations = []string{
		"fldinst", "shpinst", "footnote", "annotation", "do", "nesttableprops", "ud", "moMath", "moMathPara", "objdata",
	}
)

// readGroup reads the group whose opening brace was just scanned, dispatching on its first control word.
func (r *reader) readGroup() {
	groupStart := r.input
	first := r.input.scanToken()
	if first.isControlWord("*") {
		first = r.input.scanToken()
		if !slices.Contains(supportedIgnorableDestinations, string(first.data)) {
			r.input = groupStart
			r.input.skipGroup()
			return
		}
	}
	if first.kind != tokenControlWord || !r.readDestination(string(first.data)) {
		r.input = groupStart
		r.readGroupContent()
	}
}

// readDestination consumes the current group and returns true, or returns false if the group is ordinary content.
func (r *reader) readDestination(name string) bool {
	switch name {
	case "stylesheet":
		r.readStyleSheet()
	case "fonttbl":
		r.readFontTable()
	case "info":
		r.captureFlatGroup() // This applies the group's control words and discards its text.
	case "title", "author", "subject", "keywords":
		r.doc.SetMetadata(name, r.captureFlatGroup())
	case "header", "headerl", "headerr", "headerf":
		r.headers.AddText("Header", r.captureFlatGroup())
	case "footer", "footerl", "footerr", "footerf":
		r.footers.AddText("Footer", r.captureFlatGroup())
	case "footnote":
		r.readNote("footnote")
	case "annotation":
		r.readNote("comment")
	case "shptxt", "dptxbxtext":
		textBox := r.captureGroup(r.flow.Out().NewFragment())
		r.textBoxes = append(r.textBoxes, textBox)
	case "listtext", "pntext":
		r.listMarker = r.captureFlatGroup()
		if !strings.ContainsAny(r.listMarker, "0123456789.)、") {
			r.listMarker = "-"
		}
	case "fldinst":
		instruction := r.captureFlatGroup()
		r.hyperlinkTarget = office.ParseHyperlinkField(instruction)
		r.flow.Paragraph.AppendText(office.EvaluateField(instruction))
	case "fldrslt":
		target := r.hyperlinkTarget
		if target == "" {
			return false
		}
		r.hyperlinkTarget = ""
		label := r.captureFlatGroup()
		r.flow.Paragraph.AppendMarkup(markdown.FormatLink(label, target))
	case "objdata":
		// Invalid hex truncates object, which cfb.ReadOLE1Object then reports.
		object, _ := hex.DecodeString(strings.Join(strings.Fields(r.captureFlatGroup()), ""))
		r.objects = append(r.objects, object)
	case "upr": // The group has an ANSI copy of the text, followed by a Unicode copy.
		if r.input.scanToken().kind == tokenGroupStart {
			r.input.skipGroup()
		}
		r.readGroupContent()
	default:
		if !slices.Contains(skippedDestinations, name) {
			return false
		}
		r.input.skipGroup()
	}
	return true
}

func (r *reader) readNote(noteType string) {
	content := r.captureFlatGroup()
	r.flow.Paragraph.AppendMarkup(r.footnotes.AddNote(noteType, content))
}
