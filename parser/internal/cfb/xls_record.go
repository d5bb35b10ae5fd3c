package cfb

import (
	"fmt"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/charset"
)

// Record types of [MS-XLS].
const (
	xlsFormula     = 0x006
	xlsEOF         = 0x00A
	xlsHeader      = 0x014
	xlsFooter      = 0x015
	xlsDate1904    = 0x022
	xlsFilePass    = 0x02F
	xlsContinue    = 0x03C
	xlsCodePage    = 0x042
	xlsBoundSheet8 = 0x085
	xlsMulRk       = 0x0BD
	xlsRString     = 0x0D6
	xlsXF          = 0x0E0
	xlsSST         = 0x0FC
	xlsLabelSst    = 0x0FD
	xlsTxO         = 0x1B6
	xlsNumber      = 0x203
	xlsLabel       = 0x204
	xlsBoolErr     = 0x205
	xlsString      = 0x207
	xlsRK          = 0x27E
	xlsFormat      = 0x41E
	xlsBOF         = 0x809
)

const xlsRecordHeaderBytes = 4

// xlsRecord is a read cursor over a record and its Continue records.
type xlsRecord struct {
	// data is the unread part of the current fragment.
	data              []byte
	fragments         [][]byte
	nextFragmentIndex int
}

// visitRecords calls visit for each record of the substream at startOffset, skipping nested chart substreams.
func (x *xlsReader) visitRecords(startOffset int, visit func(recordType int, record *xlsRecord) error) error {
	var record xlsRecord
	depth := 0
	for offset := startOffset; offset+xlsRecordHeaderBytes <= len(x.stream); {
		recordType := binread.Uint16(x.stream, offset)
		offset = record.loadFragments(x.stream, offset)
		switch {
		case recordType == xlsBOF:
			depth++
		case recordType == xlsEOF:
			depth--
			if depth <= 0 {
				return nil
			}
		case depth == 1:
			if err := visit(recordType, &record); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the workbook substream at offset %d has no EOF record", startOffset)
}

// loadFragments resets r to the record at offset, and returns the offset after its last Continue record.
func (r *xlsRecord) loadFragments(stream []byte, offset int) int {
	r.fragments = r.fragments[:0]
	for {
		end := offset + xlsRecordHeaderBytes + binread.Uint16(stream, offset+2)
		r.fragments = append(r.fragments, stream[offset+xlsRecordHeaderBytes:end:end])
		offset = end
		if offset+xlsRecordHeaderBytes > len(stream) || binread.Uint16(stream, offset) != xlsContinue {
			break
		}
	}
	r.data = r.fragments[0]
	r.nextFragmentIndex = 1
	return offset
}

func (r *xlsRecord) hasData() bool { return len(r.data) > 0 || r.nextFragmentIndex < len(r.fragments) }

// readBytes returns up to maxBytes bytes. It returns fewer at the end of a fragment.
func (r *xlsRecord) readBytes(maxBytes int) []byte {
	for len(r.data) == 0 {
		r.data = r.fragments[r.nextFragmentIndex]
		r.nextFragmentIndex++
	}
	chunk := r.data[:min(maxBytes, len(r.data))]
	r.data = r.data[len(chunk):]
	return chunk
}

func (r *xlsRecord) skipBytes(byteCount int) {
	for byteCount > 0 {
		byteCount -= len(r.readBytes(byteCount))
	}
}

// readUint reads a little-endian integer of byteCount bytes.
func (r *xlsRecord) readUint(byteCount int) (value int) {
	for i := range byteCount {
		value |= int(r.readBytes(1)[0]) << (8 * i)
	}
	return value
}

// readString reads a string of characterCount characters. If the string spans
// fragments, each one starts with a flag byte that selects 8-bit or 16-bit characters.
func (x *xlsReader) readString(record *xlsRecord, characterCount int) string {
	const flagHighByte, flagPhonetic, flagRichText = 1, 4, 8
	if characterCount == 0 && (x.biff5Encoding != nil || !record.hasData()) {
		return ""
	}
	if x.biff5Encoding != nil {
		return charset.DecodeBytes(x.biff5Encoding, record.readBytes(characterCount))
	}
	flags := record.readUint(1)
	trailerBytes := 0
	if flags&flagRichText != 0 {
		trailerBytes += 4 * record.readUint(2)
	}
	if flags&flagPhonetic != 0 {
		trailerBytes += record.readUint(4)
	}
	encoded := make([]byte, 0, 2*characterCount)
	for len(encoded) < 2*characterCount {
		if len(record.data) == 0 {
			flags = record.readUint(1)
		}
		if flags&flagHighByte != 0 {
			encoded = append(encoded, record.readBytes(2*characterCount-len(encoded))...)
			continue
		}
		for _, lowByte := range record.readBytes(characterCount - len(encoded)/2) {
			encoded = append(encoded, lowByte, 0)
		}
	}
	record.skipBytes(trailerBytes)
	return strings.TrimRight(binread.DecodeUTF16(encoded), "\x00")
}
