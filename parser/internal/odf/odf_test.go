package odf_test

import (
	"testing"

	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

func TestODT_Structure(t *testing.T) {
	const body = `<text:tracked-changes><text:p>gone</text:p></text:tracked-changes>` +
		`<text:p>a<text:s/>b<text:note><text:note-citation>1</text:note-citation>` +
		`<text:note-body><text:p>note</text:p></text:note-body></text:note>` +
		`<draw:frame><draw:text-box><text:p>boxed</text:p></draw:text-box></draw:frame> ` +
		`<text:a xlink:href="https://example.com/x">site</text:a></text:p>` +
		`<text:list><text:list-item><text:p>one</text:p>` +
		`<text:list><text:list-item><text:p>two</text:p></text:list-item></text:list></text:list-item></text:list>`
	const expected = "a b[^1] [site](https://example.com/x)\n\nboxed\n\n- one\n    - two\n\n[^1]: note"
	parsertest.Parse(docfixture.BuildODF("text", body)).AssertText(t, expected)
}

func TestMathML_PreservesOperators(t *testing.T) {
	const body = "<math><mfrac> <mn>1</mn> <mn>2</mn> </mfrac><msqrt><msup><mi>x</mi><mn>3</mn></msup></msqrt></math>"
	parsertest.Parse(docfixture.BuildODF("text", body)).AssertText(t, "(1)/(2)√(x^(3))")
}
