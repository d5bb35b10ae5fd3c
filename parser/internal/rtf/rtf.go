// Package rtf reads Rich Text Format files and the compressed RTF bodies of
// Outlook messages. The input is untrusted, and its group depth is bounded.
package rtf

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding"

	"github.com/glovebox/glovebox/parser/internal/cfb"
	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
)

const maxGroupDepth = 2_000

// groupState is the formatting that a group inherits, and that is restored when the group ends.
type groupState struct {
	paragraphStyle office.ParagraphStyle
	runStyle       office.RunStyle
	encoding       encoding.Encoding
	// fallbackLength is the \uc value: the number of fallback characters that follow each \u.
	fallbackLength int
	inTable        bool
	deleted        bool
}

type reader struct {
	doc        *document.Document
	input      scanner
	flow       *office.Flow
	state      groupState
	groupDepth int
	// truncated is true if the input ended inside a group, or was discarded at maxGroupDepth.
	truncated bool

	// pendingBytes and pendingUnits hold undecoded text, because a character can span several tokens.
	pendingBytes []byte
	pendingUnits []uint16
	// skipCount is the number of fallback characters that remain to be discarded.
	skipCount int

	defaultEncoding     encoding.Encoding
	defaultFontNumber   int
	fonts               map[int]fontEntry
	headingLevelByStyle map[int]int

	listMarker      string
	hyperlinkTarget string
	cellRightEdges  []int
	// textBoxes holds the Markdown of the current paragraph's text boxes, which are written after it.
	textBoxes []string

	headers   office.HeaderFooterSet
	footers   office.HeaderFooterSet
	footnotes office.Footnotes
	objects   [][]byte
}

// Read parses an RTF file into doc.
func Read(doc *document.Document, data []byte) error {
	doc.MediaType = "text/rtf"
	return WriteContent(doc, data)
}

// WriteContent is like Read, but does not set the media type of doc.
func WriteContent(doc *document.Document, data []byte) error {
	r := &reader{
		doc:                 doc,
		input:               data,
		state:               groupState{fallbackLength: 1},
		defaultEncoding:     charset.LookupCodePage(1252),
		fonts:               map[int]fontEntry{},
		headingLevelByStyle: map[int]int{},
	}
	for tok := r.input.scanToken(); tok.kind != tokenGroupStart && tok.kind != tokenEOF; {
		tok = r.input.scanToken()
	}
	body := r.captureGroup(doc.Out.NewFragment())
	r.headers.WriteParagraphs(doc.Out)
	doc.Out.WriteRaw(body)
	r.footers.WriteParagraphs(doc.Out)
	r.footnotes.WriteNotes(doc.Out)
	for _, object := range r.objects {
		err := doc.ReadAttachment("embedded object", func(nested *document.Document) error {
			return cfb.ReadOLE1Object(nested, object)
		})
		if err != nil {
			return err
		}
	}
	if r.truncated {
		return fmt.Errorf("RTF is truncated, or its groups are nested deeper than the limit of %d", maxGroupDepth)
	}
	return nil
}

// captureGroup reads the rest of the current group into out with default formatting, and returns its Markdown.
func (r *reader) captureGroup(out *markdown.Writer) string {
	outerFlow := r.flow
	outerListMarker := r.listMarker
	outerTextBoxes := r.textBoxes
	r.flow = office.NewFlow(out)
	r.listMarker = ""
	r.textBoxes = nil
	r.state.paragraphStyle = office.ParagraphStyle{}
	r.state.runStyle = office.RunStyle{}
	r.state.inTable = false

	r.readGroupContent()
	r.endParagraph(false)

	r.flow = outerFlow
	r.listMarker = outerListMarker
	r.textBoxes = outerTextBoxes
	return strings.TrimSpace(string(out.Bytes()))
}

// captureFlatGroup is like captureGroup, but renders blocks as plain lines.
func (r *reader) captureFlatGroup() string { return r.captureGroup(r.doc.Out.NewFlatFragment()) }

// readGroupContent reads tokens through the end of the current group.
func (r *reader) readGroupContent() {
	for {
		tok := r.input.scanToken()
		if tok.kind == tokenText {
			skippedCount := min(r.skipCount, len(tok.data))
			r.skipCount -= skippedCount
			if skippedCount < len(tok.data) {
				r.flushPendingUnits()
				r.pendingBytes = append(r.pendingBytes, tok.data[skippedCount:]...)
			}
			continue
		}
		r.skipCount = 0
		r.flushPendingBytes()
		switch tok.kind {
		case tokenGroupStart:
			outerState := r.state
			r.groupDepth++
			if r.groupDepth > maxGroupDepth {
				r.input = nil
			}
			r.flushPendingUnits()
			r.readGroup()
			r.state = outerState
			r.groupDepth--
		case tokenControlWord:
			r.applyControlWord(string(tok.data), tok.parameter)
		default:
			r.flushPendingUnits()
			r.truncated = r.truncated || tok.kind == tokenEOF
			return
		}
	}
}

func (r *reader) flushPendingBytes() {
	if len(r.pendingBytes) > 0 {
		enc := cmp.Or(r.state.encoding, r.fonts[r.defaultFontNumber].encoding, r.defaultEncoding)
		r.appendText(charset.DecodeBytes(enc, r.pendingBytes))
		r.pendingBytes = r.pendingBytes[:0]
	}
}

func (r *reader) flushPendingUnits() {
	if len(r.pendingUnits) > 0 {
		r.appendText(string(utf16.Decode(r.pendingUnits)))
		r.pendingUnits = r.pendingUnits[:0]
	}
}

func (r *reader) appendText(text string) {
	if !r.state.deleted {
		r.state.runStyle.AppendRun(&r.flow.Paragraph, text)
	}
}

func (r *reader) endParagraph(inTable bool) {
	style := r.state.paragraphStyle
	style.ListMarker = r.listMarker
	r.listMarker = ""
	r.flow.EndParagraph(style, inTable)
	for _, textBox := range r.textBoxes {
		r.flow.WriteRaw(textBox)
	}
	r.textBoxes = nil
}
