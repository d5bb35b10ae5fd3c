package cfb

import (
	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
)

// Property identifiers, property types and the UTF-16 code page of [MS-OLEPS].
const (
	propertyIDCodePage  = 1
	propertyIDPageCount = 14

	typeLPSTR    = 0x1E
	typeLPWSTR   = 0x1F
	typeFiletime = 0x40

	codePageUTF16 = 1200
)

// readSummaryInformation sets the metadata and page count of doc from the SummaryInformation
// stream. It ignores errors, because malformed properties do not affect the text.
func readSummaryInformation(doc *document.Document, storage *Storage) {
	_ = failure.CatchPanic(func() error {
		data, err := storage.ReadStream("SummaryInformation")
		if err == nil {
			readPropertySet(doc, data[binread.Uint32(data, 44):])
		}
		return err
	})
}

func readPropertySet(doc *document.Document, propertySet []byte) {
	metadataKeyByID := map[int]string{
		2: "title", 3: "subject", 4: "author", 5: "keywords", 6: "description", 12: "created", 13: "modified",
	}
	codePage := 0
	for i := range binread.Uint32(propertySet, 4) {
		id := binread.Uint32(propertySet, 8+8*i)
		value := propertySet[binread.Uint32(propertySet, 12+8*i):]
		key := metadataKeyByID[id]
		switch valueType := binread.Uint16(value, 0); {
		case id == propertyIDCodePage:
			codePage = binread.Uint16(value, 4)
		case id == propertyIDPageCount && doc.PageCount == 0:
			doc.PageCount = binread.Uint16(value, 4)
		case valueType == typeLPSTR && codePage == codePageUTF16:
			doc.SetMetadata(key, binread.DecodeUTF16(value[8:8+binread.Uint32(value, 4)]))
		case valueType == typeLPSTR:
			doc.SetMetadata(key, charset.DecodeBytes(charset.LookupCodePage(codePage), value[8:8+binread.Uint32(value, 4)]))
		case valueType == typeLPWSTR:
			doc.SetMetadata(key, binread.DecodeUTF16(value[8:8+2*binread.Uint32(value, 4)]))
		case valueType == typeFiletime:
			doc.SetMetadata(key, document.FormatTime(binread.DecodeFiletime(value[4:])))
		}
	}
}
