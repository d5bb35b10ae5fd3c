package rtf_test

import (
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
	"github.com/glovebox/glovebox/parser/internal/rtf"
)

func TestRTF_Conversion(t *testing.T) {
	for name, testCase := range map[string]struct{ source, expected string }{
		"font charsets": {
			`{\fonttbl{\f1\fcharset128 M;}{\f2\fcharset134 S;}}\f1\'82\'b1\'82\'f1{\f2\'d6\'d0}\'82\'c9`,
			"こん中に",
		},
		"Unicode escapes": {`\u-10179?\u-8704? {\uc2\u20013\'d6\'d0x}`, "😀 中x"},
		"destinations": {
			`{\header Top\par}a{\footnote n}{\deleted gone}{\*\unknown skip}{\pict 00ff}b`,
			"**Header:** Top\n\na[^1]b\n\n[^1]: n",
		},
		"heading and list": {
			`{\stylesheet{\s3 heading 2;}}\s3 Title\par\pard{\listtext 1.\tab}item\par`,
			"## Title\n\n1. item",
		},
		"table": {
			`\trowd\intbl a\cell b\cell\row\intbl c\par d\cell e\cell\row\pard after`,
			"| a | b |\n| --- | --- |\n| c <br> d | e |\n\nafter",
		},
		"merged cells": {
			`\trowd\cellx1000\cellx2000\cellx3000 a\cell b\cell c\cell\row\trowd\cellx2000\cellx3000 sum\cell 9\cell\row`,
			"| a | b | c |\n| --- | --- | --- |\n| sum | | 9 |",
		},
		"hyperlink and binary data": {
			`{\field{\*\fldinst HYPERLINK "https://example.com/x"}{\fldrslt site}}{\pict\bin2 }}}\{`,
			"[site](https://example.com/x){",
		},
	} {
		t.Run(name, func(t *testing.T) {
			parsertest.Parse(`{\rtf1\ansi`+testCase.source+`}`).AssertText(t, testCase.expected)
		})
	}
}

func TestRTF_GroupDepthLimit(t *testing.T) {
	parsertest.Parse(`{\rtf1`+strings.Repeat("{", 100_000)).AssertStatus(t, parsewire.Corrupt, "nested")
}

func TestDecompress_DictionaryReferences(t *testing.T) {
	// The runs are 11 bytes from the start of the dictionary, a literal, an overlapping copy of it, and the terminator.
	actual := rtf.Decompress([]byte("....\x00\x00\x00\x00LZFu....\x0D\x00\x09x\x0D\xA1\x0D\xE0"))
	testutil.AssertEqual(t, string(actual), `{\rtf1\ansixxxx`)
}
