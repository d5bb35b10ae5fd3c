package parser_test

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

func readTestdata(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	testutil.RequireNoError(t, err)
	return data
}

func TestParse_EachFormat(t *testing.T) {
	for _, file := range docfixture.BuildSamples() {
		t.Run(file.Name, func(t *testing.T) {
			actual := parsertest.Parse(file.Data)
			actual.AssertStatus(t, parsewire.OK, file.ExpectedText)
			testutil.AssertContains(t, actual.Type, file.ExpectedType)
			if actual.Incomplete || len(actual.Warnings) > 0 {
				t.Errorf("expected a complete reply with no warnings, got %+v", actual.Header)
			}
		})
	}
}

func TestParse_TruncationIsReported(t *testing.T) {
	for _, file := range docfixture.BuildSamples() {
		original := parsertest.Parse(file.Data)
		if strings.HasPrefix(original.Type, "text/") && file.ExpectedType != "rtf" || file.ExpectedType == "json" {
			continue // A prefix of a text file is a valid text file.
		}
		for _, percent := range []int{50, 70, 90} {
			actual := parsertest.Parse(file.Data[:len(file.Data)*percent/100])
			if actual.Status != parsewire.Corrupt && !actual.Incomplete && actual.Text != original.Text {
				t.Errorf("%d%% of %s: expected a corrupt, incomplete or unchanged reply, got %+v",
					percent, file.Name, actual.Header)
			}
		}
	}
}

func TestParse_FailureStatuses(t *testing.T) {
	const elfHeader = "\x7FELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00"
	const encryptedMail = "From: a@example.com\nSubject: s\n" +
		"Content-Type: application/pkcs7-mime; smime-type=enveloped-data\n\nMIAG"
	buildOneStreamFile := func(name string) []byte { return docfixture.BuildCompoundFile(map[string][]byte{name: {1}}) }

	parsertest.Parse("").AssertStatus(t, parsewire.Unsupported, "empty")
	parsertest.Parse(elfHeader).AssertStatus(t, parsewire.Unsupported, "application/x-")
	parsertest.Parse("\x00\x01\x02\x03\x04").AssertStatus(t, parsewire.Unsupported, "no known type")
	parsertest.Parse("n\x00o\x00 \x00m\x00a\x00r\x00k\x00").AssertStatus(t, parsewire.Unsupported, "save it as UTF-8")
	parsertest.Parse(buildOneStreamFile("Other")).AssertStatus(t, parsewire.Unsupported, "OLE")
	parsertest.Parse(buildOneStreamFile("WordDocument")).AssertStatus(t, parsewire.Corrupt)
	parsertest.Parse(docfixture.BuildDOCX("<w:p><w:r>", nil)).AssertStatus(t, parsewire.Corrupt, "XML is truncated")
	parsertest.Parse(encryptedMail).AssertStatus(t, parsewire.Encrypted, "S/MIME")
}

func TestParse_CorruptMemberDoesNotFailOthers(t *testing.T) {
	zipData := docfixture.BuildZIP(
		"broken.docx", "PK\x03\x04 and no more",
		"good.txt", "still here",
		"empty.txt", "",
		"__MACOSX/._good.txt", "\x00",
	)
	for name, data := range map[string][]byte{
		"zip": zipData,
		"eml": docfixture.BuildEML("a.zip", zipData),
		"msg": docfixture.BuildMSG("a.zip", zipData),
	} {
		t.Run(name, func(t *testing.T) {
			actual := parsertest.Parse(data)
			actual.AssertStatus(t, parsewire.OK,
				"broken.docx\n\n[Not read (corrupt)", "good.txt\n\nstill here", "empty.txt\n\n[Empty file]")
			testutil.AssertEqual(t, actual.Incomplete, true)
			testutil.RequireEqual(t, len(actual.Warnings), 1)
			testutil.AssertContains(t, actual.Warnings[0], "broken.docx: corrupt")
		})
	}
}

func TestParse_ImagePixelLimit(t *testing.T) {
	data := docfixture.EncodePNG(docfixture.RenderScan())
	// Set the width and height in the IHDR chunk to 65536, and update its checksum.
	copy(data[16:], []byte{0, 1, 0, 0, 0, 1, 0, 0})
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	parsertest.Parse(data).AssertStatus(t, parsewire.OutputLimit, "65536 x 65536 pixels")
}

func TestParse_TextLimit(t *testing.T) {
	const maxTextBytes = 1 << 20
	data := docfixture.BuildODF("spreadsheet", `<table:table><table:table-row table:number-rows-repeated="1000000">`+
		`<table:table-cell table:number-columns-repeated="16000"><text:p>word</text:p></table:table-cell>`+
		`</table:table-row></table:table>`)
	header, output := parser.NewWithTextLimit(maxTextBytes).Parse(t.Context(), parsewire.Request{}, data)
	testutil.AssertEqual(t, header.Status, parsewire.OutputLimit)
	testutil.AssertEqual(t, len(output), maxTextBytes)
}

func FuzzParse(f *testing.F) {
	for _, file := range docfixture.BuildSamples() {
		f.Add(file.Data)
	}
	f.Add(readTestdata(f, "formatted.doc"))
	f.Fuzz(func(t *testing.T, data []byte) {
		actual := parsertest.Parse(data)
		if (actual.Status == parsewire.OK) != (actual.Message == "") {
			t.Errorf("expected a message if and only if the status is not ok, got %+v", actual.Header)
		}
		if !utf8.ValidString(actual.Text) {
			t.Errorf("expected valid UTF-8, got %.200q", actual.Text)
		}
		testutil.AssertEqual(t, actual.TextBytes, len(actual.Text))
	})
}
