package cfb_test

import (
	"testing"

	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

func TestDOC_HyperlinkAndNestedFields(t *testing.T) {
	data := docfixture.BuildDOC("See \x13 HYPERLINK \"https://example.com/x\"\x01\x14site\x15 " +
		"on page \x13 PAGE \x13 REF a \x14b\x15\x147\x15.\r")
	parsertest.Parse(data).AssertText(t, "See [site](https://example.com/x) on page 7.")
}
