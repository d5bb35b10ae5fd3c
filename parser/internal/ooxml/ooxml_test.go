package ooxml_test

import (
	"testing"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

func formatRun(content string) string { return parsertest.FormatWordRun("", content) }

func formatParagraph(content string) string {
	return parsertest.FormatWordParagraph("", formatRun(content))
}

func TestDOCX_Structure(t *testing.T) {
	const numbering = `<w:abstractNum w:abstractNumId="1">` +
		`<w:lvl w:ilvl="0"><w:start w:val="4"/><w:numFmt w:val="decimal"/><w:lvlText w:val="%1."/></w:lvl>` +
		`<w:lvl w:ilvl="1"><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/></w:lvl>` +
		`</w:abstractNum><w:num w:numId="7"><w:abstractNumId w:val="1"/></w:num>`
	formatItem := func(level, content string) string {
		properties := `<w:numPr><w:ilvl w:val="` + level + `"/><w:numId w:val="7"/></w:numPr>`
		return parsertest.FormatWordParagraph(properties, formatRun(content))
	}
	formatCell := func(properties, content string) string {
		return "<w:tc><w:tcPr>" + properties + "</w:tcPr>" + formatParagraph(content) + "</w:tc>"
	}
	textBox := "<w:txbxContent>" + formatParagraph("Boxed") + "</w:txbxContent>"
	heading := parsertest.FormatWordParagraph(`<w:pStyle w:val="berschrift2"/>`, formatRun("Terms"))
	list := formatItem("0", "Pay") + formatItem("1", "soon") + formatItem("1", "in full") + formatItem("0", "Ship")
	mixedParagraph := parsertest.FormatWordParagraph("",
		formatRun("10"),
		parsertest.FormatWordRun(`<w:vertAlign w:val="superscript"/>`, "2"),
		"<w:del>"+formatRun("gone")+"</w:del>",
		"<w:ins>"+formatRun(" kept")+"</w:ins>",
		`<w:r><w:footnoteReference w:id="3"/></w:r>`,
		"<mc:AlternateContent><mc:Choice>"+textBox+"</mc:Choice><mc:Fallback>"+textBox+"</mc:Fallback></mc:AlternateContent>",
	)
	markupParagraph := parsertest.FormatWordParagraph("",
		formatRun("# not a heading &lt;scr"), formatRun("ipt> ![x](http://example.com)"))
	contentControl := "<w:sdt><w:sdtContent>" + markupParagraph + "</w:sdtContent></w:sdt>"
	table := "<w:tbl><w:tr>" + formatCell(`<w:gridSpan w:val="2"/>`, "Wide") + formatCell("", "C") + "</w:tr>" +
		"<w:tr>" + formatCell("", "a|b") + formatCell("", "g&amp;t") + formatCell("", "3") + "</w:tr></w:tbl>"

	data := docfixture.BuildDOCX(heading+list+mixedParagraph+contentControl+table, map[string]string{
		"styles":    `<w:style w:styleId="berschrift2"><w:name w:val="heading 2"/></w:style>`,
		"numbering": numbering,
		"header":    formatParagraph("Top"),
		"footer":    formatParagraph("Bottom"),
		"footnotes": `<w:footnote w:id="3">` + formatParagraph("Small print") + "</w:footnote>",
	})
	parsertest.Parse(data).AssertText(t, `**Header:** Top

## Terms

4. Pay
    - 4(a) soon
    - 4(b) in full
5. Ship

10² kept[^3]

Boxed

\# not a heading \<script> ![x]\(http://example.com)

| Wide | | C |
| --- | --- | --- |
| a\|b | g&t | 3 |

**Footer:** Bottom

[^3]: Small print`)
}

func TestOfficeMath_PreservesOperators(t *testing.T) {
	const expected = "(1)/(2)∑_(i)|x|"
	formatOperand := func(name, content string) string {
		return "<m:" + name + "><m:r><m:t>" + content + "</m:t></m:r></m:" + name + ">"
	}
	equation := "<m:oMath><m:f>" + formatOperand("num", "1") + formatOperand("den", "2") + "</m:f>" +
		`<m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr>` + formatOperand("sub", "i") + "<m:sup/>" +
		`<m:e><m:d><m:dPr><m:begChr m:val="|"/><m:endChr m:val="|"/></m:dPr>` + formatOperand("e", "x") +
		"</m:d></m:e></m:nary></m:oMath>"
	parsertest.Parse(docfixture.BuildDOCX(parsertest.FormatWordParagraph("", equation), nil)).AssertText(t, expected)
	presentation := docfixture.BuildSingleSlidePPTX("<a14:m>" + equation + "</a14:m>")
	parsertest.Parse(presentation).AssertStatus(t, parsewire.OK, expected)
}
