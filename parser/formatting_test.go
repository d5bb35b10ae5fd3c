package parser_test

import (
	"testing"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

func TestParse_PreservesRunFormatting(t *testing.T) {
	const expected = "10³ ~~old~~ 5 μg"
	const rtfPrefix = `{\rtf1{\fonttbl{\f0 Arial;}{\f3\fcharset2{\*\panose 0505}Symbol{\*\falt X};}}` +
		`10{\super 3} \strike old\strike0  5 `
	formatRun := parsertest.FormatWordRun
	buildDOCX := func(symbolRun string) []byte {
		return docfixture.BuildDOCX(parsertest.FormatWordParagraph("",
			formatRun("", "10"), formatRun(`<w:vertAlign w:val="superscript"/>`, "3"), formatRun("", " "),
			formatRun("<w:strike/>", "old"), formatRun("", " 5 "), symbolRun, formatRun("", "g"),
		), nil)
	}
	for name, data := range map[string][]byte{
		"docx sym element":     buildDOCX(`<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>`),
		"docx symbol font":     buildDOCX(formatRun(`<w:rFonts w:ascii="Symbol"/>`, "m")),
		"rtf symbol font":      []byte(rtfPrefix + `{\f3 m}g}`),
		"rtf private-use code": []byte(rtfPrefix + `{\f3\u-3987\'3f}g}`),
		"rtf symbol field": []byte(rtfPrefix +
			`{\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f3\fs24}}g}`),
		"doc": readTestdata(t, "formatted.doc"),
		"odt": readTestdata(t, "formatted.odt"),
	} {
		t.Run(name, func(t *testing.T) { parsertest.Parse(data).AssertText(t, expected) })
	}
	t.Run("pptx", func(t *testing.T) {
		data := docfixture.BuildSingleSlidePPTX(`<a:r><a:t>10</a:t></a:r>` +
			`<a:r><a:rPr baseline="30000"/><a:t>3</a:t></a:r><a:r><a:rPr strike="sngStrike"/><a:t> old</a:t></a:r>`)
		parsertest.Parse(data).AssertStatus(t, parsewire.OK, "10³ ~~old~~")
	})
}
