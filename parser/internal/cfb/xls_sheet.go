package cfb

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
)

var xlsErrorNames = map[byte]string{
	0x00: "#NULL!", 0x07: "#DIV/0!", 0x0F: "#VALUE!", 0x17: "#REF!", 0x1D: "#NAME?", 0x24: "#NUM!", 0x2A: "#N/A",
}

type xlsCell struct {
	row, column int
	text        string
}

// readSheet writes a worksheet. After an error it still writes the cells that precede the malformed record.
func (x *xlsReader) readSheet(entry boundSheet) error {
	const textLengthOffset = 10 // The offset of cchText in a TxO record.
	isBIFF8 := x.biff5Encoding == nil
	sheet := office.NewSheet(x.doc)
	var headersAndFooters office.HeaderFooterSet
	var cells []xlsCell
	readRecord := func(recordType int, record *xlsRecord) error {
		switch {
		case recordType == xlsString && len(cells) > 0:
			cells[len(cells)-1].text = markdown.Escape(x.readString(record, record.readUint(2)))
		case recordType == xlsTxO && isBIFF8 && binread.Uint16(record.data, textLengthOffset) > 0:
			characterCount := binread.Uint16(record.data, textLengthOffset)
			record.skipBytes(len(record.data))
			sheet.Comments = append(sheet.Comments, markdown.Escape(x.readString(record, characterCount)))
		case (recordType == xlsHeader || recordType == xlsFooter) && isBIFF8 && len(record.data) > 2:
			headersAndFooters.AddSheetText(recordType == xlsHeader, x.readString(record, record.readUint(2)))
		default:
			cells = x.appendCells(cells, recordType, record)
		}
		return nil
	}
	err := failure.CatchPanic(func() error { return x.visitRecords(entry.streamOffset, readRecord) })
	slices.SortStableFunc(cells, func(a, b xlsCell) int { return cmp.Or(a.row-b.row, a.column-b.column) })
	for i, cell := range cells {
		if i > 0 && cell.row != cells[i-1].row {
			sheet.EndRow()
		}
		sheet.AddCell(cell.column, cell.text)
	}
	office.WriteSheet(x.doc, entry.name, entry.hidden, sheet)
	headersAndFooters.WriteParagraphs(x.doc.Out)
	return err
}

// appendCells appends the cells in record, if it is a cell record.
func (x *xlsReader) appendCells(cells []xlsCell, recordType int, record *xlsRecord) []xlsCell {
	data := record.data
	formatNumber := func(styleOffset int, value float64) string {
		formatter := x.workbook.LookupFormatter(binread.Uint16(data, styleOffset))
		return markdown.Escape(formatter(value))
	}
	var cellText string
	switch recordType {
	case xlsLabelSst:
		cellText = x.workbook.SharedStrings[binread.Uint32(data, 6)]
	case xlsLabel, xlsRString:
		record.skipBytes(6)
		cellText = markdown.Escape(x.readString(record, record.readUint(2)))
	case xlsRK, xlsMulRk:
		for i := range (len(data) - 4) / 6 {
			cells = append(cells, xlsCell{
				row:    binread.Uint16(data, 0),
				column: binread.Uint16(data, 2) + i,
				text:   formatNumber(4+6*i, decodeRKNumber(binary.LittleEndian.Uint32(data[6+6*i:]))),
			})
		}
		return cells
	case xlsNumber, xlsFormula:
		const nonNumericMarker, resultTypeBool, resultTypeError = 0xFFFF, 1, 2
		if recordType == xlsNumber || binread.Uint16(data, 12) != nonNumericMarker {
			cellText = formatNumber(4, math.Float64frombits(binary.LittleEndian.Uint64(data[6:])))
		} else if data[6] == resultTypeBool || data[6] == resultTypeError {
			cellText = formatBoolErr(data[8], data[6] == resultTypeError)
		}
	case xlsBoolErr:
		cellText = formatBoolErr(data[6], data[7] != 0)
	default:
		return cells
	}
	return append(cells, xlsCell{row: binread.Uint16(data, 0), column: binread.Uint16(data, 2), text: cellText})
}

func formatBoolErr(value byte, isError bool) string {
	if isError {
		return xlsErrorNames[value]
	}
	return office.FormatBool(value != 0)
}

// decodeRKNumber decodes an RkNumber: a 30-bit integer or the high 30 bits of a float64, optionally scaled by 100.
func decodeRKNumber(rk uint32) float64 {
	const flagScaled, flagInteger = 1, 2
	value := math.Float64frombits(uint64(rk&^3) << 32)
	if rk&flagInteger != 0 {
		value = float64(int32(rk) >> 2)
	}
	if rk&flagScaled != 0 {
		value /= 100
	}
	return value
}
