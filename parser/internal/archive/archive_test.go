package archive_test

import (
	"archive/zip"
	"bytes"
	"strconv"
	"testing"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

// buildZIPWithDeclaredSizes returns a ZIP file of empty members whose headers each declare declaredBytes.
func buildZIPWithDeclaredSizes(t *testing.T, memberCount int, declaredBytes uint64) []byte {
	t.Helper()
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for i := range memberCount {
		_, err := w.CreateRaw(&zip.FileHeader{Name: strconv.Itoa(i), Method: zip.Deflate, UncompressedSize64: declaredBytes})
		testutil.RequireNoError(t, err)
	}
	testutil.RequireNoError(t, w.Close())
	return data.Bytes()
}

func TestZIP_NestingLimit(t *testing.T) {
	buildNestedZIP := func(depth int) []byte {
		data := []byte("innermost text")
		for range depth {
			data = docfixture.BuildZIP("inner", string(data))
		}
		return data
	}
	parsertest.Parse(buildNestedZIP(document.MaxNestingDepth)).AssertStatus(t, parsewire.OK, "innermost text")
	parsertest.Parse(buildNestedZIP(document.MaxNestingDepth+1)).AssertStatus(t, parsewire.OutputLimit, "nested deeper")
}

func TestZIP_ExpansionLimit(t *testing.T) {
	actual := parsertest.Parse(buildZIPWithDeclaredSizes(t, 11, 100<<20))
	actual.AssertStatus(t, parsewire.OutputLimit, "decompressed size exceeds")
}

func TestZIP_MemberSizeLimit(t *testing.T) {
	parsertest.Parse(buildZIPWithDeclaredSizes(t, 1, 300<<20)).AssertStatus(t, parsewire.OutputLimit, "larger than")
}

func TestZIP_MemberCountLimit(t *testing.T) {
	actual := parsertest.Parse(buildZIPWithDeclaredSizes(t, document.MaxMembers+1, 0))
	actual.AssertStatus(t, parsewire.OutputLimit, "10000 files")
}
