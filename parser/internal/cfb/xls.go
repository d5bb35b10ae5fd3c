package cfb

import (
	"cmp"
	"fmt"

	"golang.org/x/text/encoding"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
)

// xlsReader reads an Excel 95 or Excel 97-2003 workbook.
type xlsReader struct {
	doc      *document.Document
	workbook office.Workbook
	stream   []byte
	// biff5Encoding is the text encoding of an Excel 95 (BIFF5) file, and nil for a later version.
	biff5Encoding encoding.Encoding
	sheets        []boundSheet
}

// boundSheet is the content of a BoundSheet8 record.
type boundSheet struct {
	name         string
	streamOffset int
	hidden       bool
}

// ReadXLS parses an Excel binary file ([MS-XLS]). readObject parses its embedded objects.
func ReadXLS(doc *document.Document, storage *Storage, readObject StorageReader) error {
	const biff8Version = 0x600
	defer readSummaryInformation(doc, storage)
	doc.MediaType = "application/vnd.ms-excel"
	stream, err := storage.ReadStream("Workbook", "Book")
	if err != nil {
		return err
	}
	x := &xlsReader{doc: doc, stream: stream}
	if binread.Uint16(stream, 4) != biff8Version {
		x.biff5Encoding = charset.LookupCodePage(1252)
	}
	if err := x.visitRecords(0, x.readGlobalsRecord); err != nil {
		return err
	}
	if err := doc.SetPageCount(len(x.sheets)); err != nil {
		return err
	}
	for _, entry := range x.sheets {
		err := doc.ReadOptional(fmt.Sprintf("sheet %q", entry.name), func() error { return x.readSheet(entry) })
		if err = cmp.Or(err, doc.CheckAborted()); err != nil {
			return err
		}
	}
	return attachObjects(doc, storage.ListChildren("mbd"), readObject)
}

// readGlobalsRecord processes one record of the globals substream.
func (x *xlsReader) readGlobalsRecord(recordType int, record *xlsRecord) error {
	switch recordType {
	case xlsFilePass:
		return x.decryptStream(record.data)
	case xlsCodePage:
		if x.biff5Encoding != nil {
			x.biff5Encoding = charset.LookupCodePage(record.readUint(2))
		}
	case xlsDate1904:
		x.workbook.Formats.Date1904 = record.readUint(2) != 0
	case xlsFormat:
		formatID := record.readUint(2)
		lengthBytes := 2
		if x.biff5Encoding != nil {
			lengthBytes = 1
		}
		x.workbook.Formats.DefineFormat(formatID, x.readString(record, record.readUint(lengthBytes)))
	case xlsXF:
		x.workbook.StyleFormatIDs = append(x.workbook.StyleFormatIDs, binread.Uint16(record.data, 2))
	case xlsBoundSheet8:
		const sheetTypeVBAModule = 6
		streamOffset := record.readUint(4)
		visibility := record.readUint(1)
		sheetType := record.readUint(1)
		name := x.readString(record, record.readUint(1))
		if sheetType != sheetTypeVBAModule {
			x.sheets = append(x.sheets, boundSheet{name: name, streamOffset: streamOffset, hidden: visibility&3 != 0})
		}
	case xlsSST:
		record.skipBytes(8)
		for record.hasData() {
			sharedString := markdown.Escape(x.readString(record, record.readUint(2)))
			x.workbook.SharedStrings = append(x.workbook.SharedStrings, sharedString)
		}
	}
	return nil
}

// decryptStream decrypts x.stream in place, using the content of its FilePass record. Record
// headers, BOF and FilePass records, and the stream offset in a BoundSheet8 record are not encrypted.
func (x *xlsReader) decryptStream(filePass []byte) error {
	const blockBytes = 1024
	if x.biff5Encoding != nil || binread.Uint16(filePass, 0) == 0 {
		return failure.NewUnsupportedCipher("XOR obfuscation")
	}
	decrypter, err := newRC4Cipher(filePass[2:], defaultExcelPassword)
	if err != nil {
		if decrypter, err = newRC4Cipher(filePass[2:], x.doc.Password()); err != nil {
			return err
		}
	}
	plaintext := decrypter.decryptStream(x.stream, blockBytes)
	for start := xlsRecordHeaderBytes; start <= len(x.stream); {
		recordType := binread.Uint16(x.stream, start-4)
		end := min(start+binread.Uint16(x.stream, start-2), len(x.stream))
		if recordType == xlsBoundSheet8 {
			start += 4
		}
		if recordType != xlsBOF && recordType != xlsFilePass {
			copy(x.stream[start:end], plaintext[start:end])
		}
		start = end + xlsRecordHeaderBytes
	}
	return nil
}
