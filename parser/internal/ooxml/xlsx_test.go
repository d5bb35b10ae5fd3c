package ooxml_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/internal/testutil/docfixture"
	"github.com/glovebox/glovebox/parser/internal/parsertest"
)

const benchmarkRowCount = 20_000

func parseWorkbook(t *testing.T, workbook *excelize.File) parsertest.Reply {
	t.Helper()
	data, err := workbook.WriteToBuffer()
	testutil.RequireNoError(t, err)
	return parsertest.Parse(data.Bytes())
}

func TestXLSX_CellTypesCommentsAndHiddenSheet(t *testing.T) {
	workbook := excelize.NewFile()
	testutil.Must(workbook.NewSheet("Old"))
	testutil.RequireNoError(t, errors.Join(
		workbook.SetSheetRow("Sheet1", "B2", &[]any{"two\nlines", true, 0.1 + 0.2, 123456789012}),
		workbook.SetCellValue("Sheet1", "XFD9000", "far"),
		workbook.SetCellFormula("Sheet1", "B9000", "SUM(D2:E2)"),
		workbook.SetCellValue("Old", "A1", "kept"),
		workbook.SetSheetVisible("Old", false),
		workbook.AddComment("Sheet1", excelize.Comment{Cell: "B2", Text: "check"}),
	))
	parseWorkbook(t, workbook).AssertText(t, `## Sheet: Sheet1

| two <br> lines | TRUE | 0.3 | 123456789012 | |
| --- | --- | --- | --- | --- |
| =SUM(D2:E2) | | | | far |

### Comments

- B2: check

## Sheet: Old (hidden)

| kept |
| --- |`)
}

func TestXLSX_Superscript(t *testing.T) {
	workbook := excelize.NewFile()
	runs := []excelize.RichTextRun{{Text: "10"}, {Text: "3", Font: &excelize.Font{VertAlign: "superscript"}}}
	testutil.RequireNoError(t, workbook.SetCellRichText("Sheet1", "A1", runs))
	parseWorkbook(t, workbook).AssertStatus(t, parsewire.OK, "| 10³ |")
}

func BenchmarkXLSX_Parser(b *testing.B) {
	data := docfixture.BuildXLSX(benchmarkRowCount)
	for b.Loop() {
		parsertest.Parse(data).AssertStatus(b, parsewire.OK)
	}
}

// BenchmarkXLSX_Excelize measures excelize's row reader, which this package replaces because it is slower.
func BenchmarkXLSX_Excelize(b *testing.B) {
	data := docfixture.BuildXLSX(benchmarkRowCount)
	for b.Loop() {
		workbook, err := excelize.OpenReader(bytes.NewReader(data))
		testutil.RequireNoError(b, err)
		rows, err := workbook.GetRows("Sheet1")
		testutil.RequireNoError(b, err)
		testutil.RequireEqual(b, len(rows), benchmarkRowCount+1)
	}
}
