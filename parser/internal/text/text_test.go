package text_test

import (
	"testing"

	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

func TestCSV_Dialects(t *testing.T) {
	const expected = "| name | amount |\n| --- | --- |\n| bolt | 1,5 |\n| nut | 2,5 |"
	for _, source := range []string{
		"name,amount\nbolt,\"1,5\"\nnut,\"2,5\"",
		"name;amount\r\nbolt;1,5\r\nnut;2,5\r\n",
		"\uFEFFname\tamount\rbolt\t1,5\rnut\t2,5\r",
		"sep=;\nname;amount\n\nbolt;1,5\n;\nnut;2,5\n",
		"name|amount\nbolt|1,5\nnut|2,5\n",
		"name;amount;\nbolt;1,5;\nnut;2,5;\n",
	} {
		parsertest.Parse(source).AssertText(t, expected)
	}
	parsertest.Parse("Stock report;\n\nname;amount\nbolt;1,5\nnut;2,5\n").AssertText(t, "Stock report\n\n"+expected)
}

func TestPlainText_NotDetectedAsOtherFormat(t *testing.T) {
	for _, source := range []string{
		"Dear team,\n\nThe goods arrived, and all is well.\nWe will pay on Monday, as agreed.\n\nKind regards,\nAccounts",
		"| a | b |\n| - | - |\n| 1 | 2 |",
		"func f() {\n\ta()\n\tb()\n\tc()\n}",
		"BMI is a ratio.",
		"MZ is Mozambique.",
		"From: Accounts\nTo: All staff\nSubject: Memo\n\nLunch is at one.",
		"Files start with %PDF-1.4 and go on.",
		"[not json]",
		"<p align=center>Logo</p>\n\n# Title\n\nline one\nline two",
	} {
		actual := parsertest.Parse(source)
		actual.AssertText(t, source)
		if actual.Type != "text/plain" {
			t.Errorf("%q: expected type text/plain, got %s", source, actual.Type)
		}
	}
}

func TestPlainText_ANSIEscapesAndNUL(t *testing.T) {
	line := docfixture.FormatSentence(1)
	parsertest.Parse("\x1B[1;32m"+line+"\x1B[0m\x00").AssertText(t, line+"\x00")
}

func TestJSON_DuplicateNamesAndUnpairedSurrogates(t *testing.T) {
	for _, source := range []string{`{"a": 1, "a": 2}`, `["\ud800"]`} {
		parsertest.Parse(source).AssertText(t, "```json\n"+source+"\n```")
	}
}

func TestHTML_Conversion(t *testing.T) {
	for name, testCase := range map[string]struct{ source, expected string }{
		"declared charset":            {"<meta charset=gbk><p>\xD6\xD0\xCE\xC4", "中文"},
		"UTF-8 overrides declaration": {"<meta charset=iso-8859-1><p>café, saved as UTF-8", "café, saved as UTF-8"},
		"scripts, styles and URLs": {
			`<p>a<script>b</script><style>c</style> <img src="data:x" alt="logo"> <a href="javascript:x">d</a>`,
			"a [Image: logo] d",
		},
		"data table": {
			"<table><tr><td rowspan=2>a<td>b_c|d<tr><td>e<br>f</table>",
			"| a | b\\_c\\|d |\n| --- | --- |\n| | e <br> f |",
		},
		"layout table": {"<table><tr><td>left<td><table><tr><td>right</table></table>", "left\n\nright"},
		"form fields": {
			`<p>Name <input type=hidden value=x><input value="Ann"><p><input type=checkbox checked>Yes` +
				`<p><textarea>a <b> c</textarea>`,
			"Name Ann\n\n☒ Yes\n\na \\<b> c",
		},
		"nested list": {"<ul><li>a<ol><li>b</ol></ul>", "- a\n  \n  1. b"},
	} {
		t.Run(name, func(t *testing.T) { parsertest.Parse(testCase.source).AssertText(t, testCase.expected) })
	}
}
