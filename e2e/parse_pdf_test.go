//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"image"
	"os/exec"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
)

// drawTable returns a PDF content stream with one row every 20 points from y=100, and one column at each of columnXs.
func drawTable(rows [][]string, columnXs ...int) (content string) {
	for rowIndex, cells := range rows {
		for columnIndex, text := range cells {
			content += docfixture.DrawText(columnXs[columnIndex], 100+20*rowIndex, 11, text)
		}
	}
	return content
}

func TestParsePDF_PreservesLayout(t *testing.T) {
	structuredContent := docfixture.DrawText(72, 60, 20, "Annual Report") +
		docfixture.DrawText(72, 200, 11, "\x95") + docfixture.DrawText(95, 200, 11, "First point") +
		drawTable([][]string{{"Item", "Count", "Price"}, {"Bolt", "", "1.50"}, {"Nut", "12", "0.25"}}, 72, 192, 312)
	var twoColumnContent, leftColumn, rightColumn string
	for i := range 8 {
		leftText := fmt.Sprintf("left column line %d runs on and on to its edge", i)
		rightText := fmt.Sprintf("right column line %d runs on and on to its edge", i)
		twoColumnContent += docfixture.DrawText(60, 100+13*i, 11, leftText)
		twoColumnContent += docfixture.DrawText(320, 100+13*i, 11, rightText)
		leftColumn += leftText + "\n"
		rightColumn += rightText + "\n"
	}
	rotatedContent := docfixture.DrawText(72, 100, 11, docfixture.FormatSentence(40)) +
		docfixture.DrawText(72, 300, 11, docfixture.FormatSentence(41))

	document := getParserDeployment(t).parseAttachment(t, docfixture.BuildPDF(
		docfixture.Page{Content: structuredContent},
		docfixture.Page{Content: twoColumnContent},
		docfixture.Page{Rotate: 90, Content: rotatedContent},
		docfixture.Page{},
		docfixture.Page{Content: docfixture.DrawChineseText(72, 72, "你好，世界")},
	))
	const expectedTable = "| Item | Count | Price |\n| --- | --- | --- |\n| Bolt | | 1.50 |\n| Nut | 12 | 0.25 |"
	assertDocument(t, document, attachment.OK,
		"# Annual Report\n\n"+expectedTable+"\n\n- First point",
		leftColumn+"\n"+rightColumn,
		docfixture.FormatSentence(40)+"\n\n"+docfixture.FormatSentence(41),
		"<!-- Page 5 -->\n\n你好，世界")
	testutil.AssertEqual(t, document.Pages, 5)
	testutil.AssertEqual(t, document.Metadata["title"], "Sample")
	testutil.AssertEqual(t, document.Metadata["author"], "Accounts")
	testutil.AssertEqual(t, len(document.Warnings), 0)
}

func TestParsePDF_JoinsWrappedTableCell(t *testing.T) {
	content := docfixture.DrawText(72, 100, 11, "Work") + docfixture.DrawText(400, 100, 11, "Hours")
	for _, row := range []struct {
		y           int
		work, hours string
	}{
		{125, "moving the billing of all the shops", ""},
		{138, "from the old servers to the new ones", "10"},
		{151, "and testing that every bill is right", ""},
		{176, "Travel", "2"},
	} {
		content += docfixture.DrawText(72, row.y, 11, row.work) + docfixture.DrawText(440, row.y, 11, row.hours)
	}
	document := getParserDeployment(t).parseAttachment(t, docfixture.BuildPDF(docfixture.Page{Content: content}))
	assertDocument(t, document, attachment.OK,
		"| Work | Hours |\n| --- | --- |\n| moving the", "every bill is right | 10 |\n| Travel | 2 |")
}

// The page has a right-aligned number column with a narrow gap before the next column, and a superscript.
func TestParsePDF_DetectsNarrowColumnGapAndSuperscript(t *testing.T) {
	rows := [][]string{{"Bolt", "120", "in stock"}, {"Nut", "345", "late"}, {"Pin", "678", "sold out"}}
	content := docfixture.DrawText(72, 300, 11, "Up to 10") + docfixture.DrawText(114, 296, 7, "3") +
		docfixture.DrawText(121, 300, 11, "litres") + drawTable(rows, 72, 200, 227)
	document := getParserDeployment(t).parseAttachment(t, docfixture.BuildPDF(docfixture.Page{Content: content}))
	assertDocument(t, document, attachment.OK, "| Nut | 345 | late |\n| Pin | 678 | sold out |", "Up to 10³ litres")
}

func TestParsePDF_NumbersEveryPage(t *testing.T) {
	pages := make([]docfixture.Page, 101)
	for i := range pages {
		pages[i].Content = docfixture.DrawText(72, 72, 11, docfixture.FormatSentence(i))
	}
	document := getParserDeployment(t).parseAttachment(t, docfixture.BuildPDF(pages...))
	for i := range pages {
		assertDocument(t, document, attachment.OK, fmt.Sprintf("<!-- Page %d -->\n\n%s", i+1, docfixture.FormatSentence(i)))
	}
}

func TestParsePDF_WarnsAboutOmittedContent(t *testing.T) {
	page := docfixture.NewTextPage(0)
	page.Image = docfixture.RenderScan()
	page.Annotations = "<< /Subtype /Text /Rect [0 0 9 9] /Contents (Check this) >> " +
		"<< /Subtype /Widget /FT /Btn /Rect [9 9 18 18] >>"
	document := getParserDeployment(t).parseAttachment(t, docfixture.BuildPDF(page))
	testutil.AssertContains(t, joinWarnings(document), "inside pictures", "comments", "ticked")
	testutil.AssertEqual(t, document.Incomplete, true)
}

func encryptPDF(t *testing.T, data []byte, password string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(),
		"docker", "run", "--rm", "--interactive", "--pull=never", noNetworkFlag, "glovebox/parse",
		"sh", "-c", `cat > /tmp/in && qpdf --encrypt "$0" owner 256 -- /tmp/in -`, password)
	cmd.Stdin = bytes.NewReader(data)
	return testutil.Must(cmd.Output())
}

func TestParsePDF_EncryptedFileRequiresPassword(t *testing.T) {
	const (
		password      = "sésame 1"
		wrongPassword = "-" + password // The leading hyphen must not be parsed as an option.
	)
	d := getParserDeployment(t)
	encrypted := encryptPDF(t, docfixture.BuildPDF(docfixture.NewTextPage(0)), password)
	assertDocument(t, d.parseAttachment(t, encrypted), attachment.Encrypted, "needs a password")
	document := d.parseAttachment(t, encrypted, attachment.WithPassword(wrongPassword))
	assertDocument(t, document, attachment.Encrypted, "password is wrong")
	document = d.parseAttachment(t, encrypted, attachment.WithPassword(password))
	assertDocument(t, document, attachment.OK, docfixture.FormatSentence(0))
	if log := d.worker.readLog(); strings.Contains(log, "sésame") {
		t.Errorf("expected no password in the worker log, got:\n%s", log)
	}
}

func rotateClockwise(source *image.Gray) *image.Gray {
	width := source.Rect.Dx()
	height := source.Rect.Dy()
	rotated := image.NewGray(image.Rect(0, 0, height, width))
	for y := range height {
		for x := range width {
			rotated.SetGray(height-1-y, x, source.GrayAt(x, y))
		}
	}
	return rotated
}

func TestParseOCR_IsSelectedPerPage(t *testing.T) {
	d := getParserDeployment(t)
	scan := docfixture.RenderScan(
		docfixture.FormatSentence(101), docfixture.FormatSentence(102),
		docfixture.FormatSentence(103), docfixture.FormatSentence(104))
	stampedPage := docfixture.Page{Image: scan, Content: docfixture.DrawText(72, 760, 11, "Scanned copy ACME-0042")}
	document := d.parseAttachment(t, docfixture.BuildPDF(docfixture.NewTextPage(0), stampedPage))
	assertDocument(t, document, attachment.OK, docfixture.FormatSentence(39), "ACME-0042", docfixture.FormatSentence(102))
	testutil.AssertEqual(t, strings.Count(document.Text, "Scanned copy"), 1)
	testutil.AssertContains(t, joinWarnings(document), "OCR")

	document = d.parseAttachment(t, docfixture.EncodePNG(rotateClockwise(scan)))
	assertDocument(t, document, attachment.OK, docfixture.FormatSentence(102)+"\n"+docfixture.FormatSentence(103))

	document = d.parseAttachment(t, docfixture.EncodePNG(scan), attachment.WithLanguages("eng", "xyz"))
	assertDocument(t, document, attachment.Unsupported, "no OCR model")

	document = d.parseAttachment(t, docfixture.EncodePNG(docfixture.RenderScan()))
	testutil.AssertEqual(t, document.Text, "")
	testutil.AssertContains(t, joinWarnings(document), "no text")
}

func TestParseOCR_ReadsChineseSkewedAndStampedScans(t *testing.T) {
	d := getParserDeployment(t)
	lines := []string{docfixture.FormatSentence(101), docfixture.FormatSentence(102),
		docfixture.FormatSentence(103)}
	skewedScan := docfixture.EncodePNG(docfixture.RotateImage(docfixture.RenderScan(lines...), 5))
	stampedPage := docfixture.Page{Image: docfixture.RenderScan(lines[0])}
	for i := range 4 {
		stampText := fmt.Sprint("Filed with the court on 31 January 2024 as exhibit number ", i)
		stampedPage.Content += docfixture.DrawText(72, 730+12*i, 9, stampText)
	}
	for name, test := range map[string]struct {
		data         []byte
		expectedText string
	}{
		"simplified Chinese":  {docfixture.SimplifiedScan, "本合同自双方签字之日起生效"},
		"traditional Chinese": {docfixture.TraditionalScan, "本合約自雙方簽字之日起生效"},
		"skewed":              {skewedScan, strings.Join(lines, "\n")},
		"multi-line stamp":    {docfixture.BuildPDF(stampedPage), lines[0]},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertDocument(t, d.parseAttachment(t, test.data), attachment.OK, test.expectedText)
		})
	}
}
