package rtf

import (
	"bytes"
	"cmp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/office"
)

// codePageByCharset maps each \fcharset value to a Windows code page.
var codePageByCharset = map[int]int{
	0: 1252, 77: 10000, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258,
	177: 1255, 178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250, 254: 437, 255: 850,
}

type fontEntry struct {
	symbolFont office.SymbolFont
	// encoding is nil if the font uses the document's default encoding.
	encoding encoding.Encoding
}

// visitTableTokens calls visit for each control word and text token of a font table or style sheet.
// entryNumber is the parameter of the entry's numberWord control word, or -1 if the entry has none.
func (r *reader) visitTableTokens(numberWord string, visit func(entryNumber int, tok token)) {
	entryNumber := -1
	for depth := 1; depth > 0; {
		switch tok := r.input.scanToken(); {
		case tok.kind == tokenEOF:
			return
		case tok.kind == tokenGroupStart:
			depth++
		case tok.kind == tokenGroupEnd:
			depth--
		case tok.isControlWord("*") && depth > 1:
			r.input.skipGroup()
			depth--
		case tok.isControlWord(numberWord):
			entryNumber = tok.parameter
		default:
			visit(entryNumber, tok)
			if tok.kind == tokenText && bytes.HasSuffix(tok.data, []byte(";")) {
				entryNumber = -1
			}
		}
	}
}

// parseEntryName returns the font or style name in a text token, and "" for any other token.
func parseEntryName(tok token) string {
	if tok.kind != tokenText {
		return ""
	}
	return strings.Trim(string(tok.data), "; ")
}

func (r *reader) readStyleSheet() {
	r.visitTableTokens("s", func(styleNumber int, tok token) {
		level := office.ParseHeadingLevel(parseEntryName(tok))
		r.headingLevelByStyle[styleNumber] = cmp.Or(r.headingLevelByStyle[styleNumber], level)
	})
}

func (r *reader) readFontTable() {
	r.visitTableTokens("f", func(fontNumber int, tok token) {
		font := r.fonts[fontNumber]
		if codePage, found := codePageByCharset[tok.parameter]; found && string(tok.data) == "fcharset" {
			font.encoding = charset.LookupCodePage(codePage)
		}
		if symbolFont := office.LookupSymbolFont(parseEntryName(tok)); symbolFont != "" {
			font.symbolFont = symbolFont
			font.encoding = charmap.ISO8859_1
		}
		r.fonts[fontNumber] = font
	})
}
