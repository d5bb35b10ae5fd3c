package rtf

import (
	"cmp"

	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/office"
)

// textByControlWord maps the control words and symbols that represent characters to their text.
var textByControlWord = map[string]string{
	"tab": "\t", "line": "\n", "~": "\u00A0", "_": "-", "emdash": "—", "endash": "–", "bullet": "•",
	"lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”",
	"emspace": " ", "enspace": " ", "qmspace": " ", "nestcell": "; ", "nestrow": "\n",
}

func (r *reader) applyControlWord(word string, parameter int) {
	switch word {
	case "u":
		r.pendingUnits = append(r.pendingUnits, uint16(parameter&0xFFFF))
		r.skipCount = r.state.fallbackLength
		return
	case "uc":
		r.state.fallbackLength = max(parameter, 0)
		return
	}
	r.flushPendingUnits()
	switch word {
	case "ansicpg":
		r.defaultEncoding = charset.LookupCodePage(parameter)
	case "mac":
		r.defaultEncoding = charset.LookupCodePage(10000)
	case "deff":
		r.defaultFontNumber = parameter
	case "f":
		r.state.encoding = cmp.Or(r.fonts[parameter].encoding, r.defaultEncoding)
		r.state.runStyle.SymbolFont = r.fonts[parameter].symbolFont
	case "super":
		r.state.runStyle.Superscript = true
	case "nosupersub", "sub":
		r.state.runStyle.Superscript = false
	case "strike", "striked":
		r.state.runStyle.Strikethrough = parameter != 0
	case "nofpages":
		r.doc.PageCount = max(parameter, 0)
	case "plain":
		r.state.encoding = nil
		r.state.runStyle = office.RunStyle{}
		r.state.deleted = false
	case "deleted":
		r.state.deleted = parameter != 0
	default:
		r.applyParagraphControlWord(word, parameter)
	}
}

func (r *reader) applyParagraphControlWord(word string, parameter int) {
	switch word {
	case "pard":
		r.state.paragraphStyle = office.ParagraphStyle{}
		r.state.inTable = false
	case "s":
		r.state.paragraphStyle.HeadingLevel = r.headingLevelByStyle[parameter]
	case "outlinelevel":
		if parameter >= 0 && parameter < office.MaxListLevels {
			r.state.paragraphStyle.HeadingLevel = parameter + 1
		}
	case "ilvl":
		r.state.paragraphStyle.ListDepth = parameter
	case "intbl":
		r.state.inTable = true
	case "par", "sect", "page", "\n", "\r":
		r.endParagraph(r.state.inTable)
	case "cell":
		r.endParagraph(true)
		r.flow.EndCell(office.ParagraphStyle{})
	case "row":
		r.flow.EndRow(r.cellRightEdges)
	case "trowd":
		r.cellRightEdges = r.cellRightEdges[:0]
	case "cellx":
		r.cellRightEdges = append(r.cellRightEdges, parameter)
	default:
		r.appendText(textByControlWord[word])
	}
}
