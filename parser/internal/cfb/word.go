package cfb

import (
	"fmt"
	"unicode/utf16"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/office"
)

// Indexes of the offset and size pairs in the File Information Block (FIB, [MS-DOC] 2.5.6).
const (
	fibPlcffndRef  = 2  // Footnote reference positions.
	fibPlcffndTxt  = 3  // Footnote text ranges.
	fibPlcfHdd     = 11 // Header and footer text ranges.
	fibPlcfBteChpx = 12 // Character formatting pages.
	fibPlcfBtePapx = 13 // Paragraph formatting pages.
	fibSttbfFfn    = 15 // Font table.
	fibClx         = 33 // Piece table.
	fibPlcfendRef  = 46 // Endnote reference positions.
	fibPlcfendTxt  = 47 // Endnote text ranges.
	fibPlfLst      = 73 // List definitions.
	fibPlfLfo      = 74 // List format overrides.
)

// The flag word of the FIB, and its bits ([MS-DOC] 2.5.2).
const (
	fibFlagsOffset = 10

	fibFlagFastSaved    = 0x0004
	fibFlagEncrypted    = 0x0100
	fibFlagTableStream1 = 0x0200
	fibFlagObfuscated   = 0x8000
)

// The stories of a Word file, in the order in which their text is stored.
const (
	storyMain = iota
	storyFootnotes
	storyHeaders
	_
	storyComments
	storyEndnotes
	storyTextBoxes
	storyHeaderTextBoxes
	storyCount
)

// wordReader reads a Word 97-2003 file.
type wordReader struct {
	doc         *document.Document
	mainStream  []byte
	tableStream []byte
	dataStream  []byte
	// text is the concatenation of all stories, indexed by character position.
	text          []uint16
	pieces        []textPiece
	paragraphRuns []formatRun
	characterRuns []formatRun
	lists         []*office.List
	symbolFonts   map[int]office.SymbolFont
	// noteReferences maps a character position to the Markdown reference of the note that is anchored there.
	noteReferences map[int]string
}

// textPiece maps a range of character positions to its location in the main stream.
type textPiece struct {
	startPosition     int
	streamOffset      int
	bytesPerCharacter int
}

// ReadDOC parses a Word binary file ([MS-DOC]). readObject parses its embedded objects.
func ReadDOC(doc *document.Document, storage *Storage, readObject StorageReader) error {
	const minWord97Version = 0xC0
	defer readSummaryInformation(doc, storage)
	doc.MediaType = "application/msword"
	mainStream, err := storage.ReadStream("WordDocument")
	if err != nil {
		return err
	}
	w := &wordReader{doc: doc, mainStream: mainStream, noteReferences: map[int]string{}}
	if binread.Uint16(mainStream, 2) < minWord97Version {
		return w.readWord95()
	}
	if err := w.loadStreams(storage); err != nil {
		return err
	}
	if err := w.readPieceTable(); err != nil {
		return err
	}
	if err := doc.ReadOptional("the formatting tables", w.readFormatting); err != nil {
		return err
	}
	if err := w.writeStories(); err != nil {
		return err
	}
	objectPool := storage.FindChild("ObjectPool")
	if objectPool == nil {
		return nil
	}
	return attachObjects(doc, objectPool.ListChildren("_"), readObject)
}

// readWord95 reads only the text, which versions before Word 97 store contiguously.
func (w *wordReader) readWord95() error {
	switch flags := binread.Uint16(w.mainStream, fibFlagsOffset); {
	case flags&fibFlagEncrypted != 0:
		return failure.NewUnsupportedCipher("Word 95 encryption")
	case flags&fibFlagFastSaved != 0:
		return failure.NewUnsupported("fast-saved Word 95 files are not supported; save the file again")
	}
	startOffset := binread.Uint32(w.mainStream, 0x18)
	endOffset := binread.Uint32(w.mainStream, 0x1C)
	decoded, err := charset.Decode(w.doc, w.mainStream[startOffset:endOffset], "")
	w.text = utf16.Encode([]rune(decoded))
	w.writeRange(0, len(w.text))
	return err
}

// loadStreams reads the table and data streams, and decrypts all three streams if the file is encrypted.
func (w *wordReader) loadStreams(storage *Storage) (err error) {
	const blockBytes, unencryptedHeaderBytes = 512, 68
	flags := binread.Uint16(w.mainStream, fibFlagsOffset)
	tableStreamName := "0Table"
	if flags&fibFlagTableStream1 != 0 {
		tableStreamName = "1Table"
	}
	if w.tableStream, err = storage.ReadStream(tableStreamName); err != nil {
		return err
	}
	w.dataStream, _ = storage.ReadStream("Data") // This stream is optional.
	if flags&fibFlagEncrypted == 0 {
		return nil
	}
	if flags&fibFlagObfuscated != 0 {
		return failure.NewUnsupportedCipher("XOR obfuscation")
	}
	decrypter, err := newRC4Cipher(w.tableStream, w.doc.Password())
	if err != nil {
		return err
	}
	plaintext := decrypter.decryptStream(w.mainStream, blockBytes)
	copy(plaintext, w.mainStream[:unencryptedHeaderBytes])
	w.mainStream = plaintext
	w.tableStream = decrypter.decryptStream(w.tableStream, blockBytes)
	w.dataStream = decrypter.decryptStream(w.dataStream, blockBytes)
	return nil
}

// getStructure returns the range of the table stream that the FIB entry at fibIndex refers to, or nil if it is empty.
func (w *wordReader) getStructure(fibIndex int) []byte {
	offset := binread.Uint32(w.mainStream, 0x9A+8*fibIndex)
	size := binread.Uint32(w.mainStream, 0x9E+8*fibIndex)
	if size == 0 {
		return nil
	}
	return w.tableStream[offset : offset+size]
}

// readPieceTable fills w.text and w.pieces from the Clx structure.
func (w *wordReader) readPieceTable() error {
	const (
		clxTypePrc     = 1       // A Prc entry holds formatting, and precedes the piece table.
		flagCompressed = 1 << 30 // A compressed piece has one byte per character.
	)
	clx := w.getStructure(fibClx)
	for clx[0] == clxTypePrc {
		clx = clx[3+binread.Uint16(clx, 1):]
	}
	pieceTable := clx[5 : 5+binread.Uint32(clx, 1)]
	pieceCount := (len(pieceTable) - 4) / 12
	for i := range pieceCount {
		length := binread.Uint32(pieceTable, 4*i+4) - binread.Uint32(pieceTable, 4*i)
		offset := binread.Uint32(pieceTable, 4*(pieceCount+1)+8*i+2)
		if total := len(w.text) + length; total > len(w.mainStream) {
			return fmt.Errorf("the piece table declares %d characters, but the WordDocument stream has %d bytes",
				total, len(w.mainStream))
		}
		if offset&flagCompressed == 0 {
			w.pieces = append(w.pieces, textPiece{startPosition: len(w.text), streamOffset: offset, bytesPerCharacter: 2})
			w.text = append(w.text, binread.DecodeUTF16Units(w.mainStream[offset:offset+2*length])...)
			continue
		}
		offset = (offset &^ flagCompressed) / 2
		decoded := charset.DecodeBytes(charset.LookupCodePage(1252), w.mainStream[offset:offset+length])
		w.pieces = append(w.pieces, textPiece{startPosition: len(w.text), streamOffset: offset, bytesPerCharacter: 1})
		w.text = append(w.text, utf16.Encode([]rune(decoded))...)
	}
	return nil
}

func (w *wordReader) writeStories() error {
	const storyLengthsOffset = 0x4C
	var storyStarts [storyCount + 1]int
	for story := range storyCount {
		storyStarts[story+1] = storyStarts[story] + binread.Uint32(w.mainStream, storyLengthsOffset+4*story)
	}
	if total := storyStarts[storyCount]; total > len(w.text) {
		return fmt.Errorf("the file header declares %d characters, but the piece table has %d", total, len(w.text))
	}
	writeStory := func(story int) { w.writeRange(storyStarts[story], storyStarts[story+1]) }
	footnotes := w.readNotes("footnote", fibPlcffndRef, fibPlcffndTxt, storyStarts[storyFootnotes])
	endnotes := w.readNotes("endnote", fibPlcfendRef, fibPlcfendTxt, storyStarts[storyEndnotes])
	headers, footers := w.readHeadersAndFooters(storyStarts[storyHeaders])
	headers.AddText("Header", w.doc.CaptureFlat(func() { writeStory(storyHeaderTextBoxes) }))

	headers.WriteParagraphs(w.doc.Out)
	writeStory(storyMain)
	writeStory(storyTextBoxes)
	footers.WriteParagraphs(w.doc.Out)
	footnotes.WriteNotes(w.doc.Out)
	endnotes.WriteNotes(w.doc.Out)
	w.doc.WriteSection(2, "Comments", func() { writeStory(storyComments) })
	return nil
}

// readNotes returns the footnotes or endnotes, and records their references in w.noteReferences.
func (w *wordReader) readNotes(noteType string, referencesIndex, rangesIndex, storyStart int) office.Footnotes {
	var notes office.Footnotes
	references := w.getStructure(referencesIndex)
	ranges := w.getStructure(rangesIndex)
	for i := range (len(references) - 4) / 6 {
		noteText := w.captureRange(storyStart, ranges, i)
		w.noteReferences[binread.Uint32(references, 4*i)] = notes.AddNote(noteType, noteText)
	}
	return notes
}

func (w *wordReader) readHeadersAndFooters(storyStart int) (headers, footers office.HeaderFooterSet) {
	const separatorRangeCount, rangesPerSection = 6, 6
	const evenHeader, oddHeader, firstPageHeader = 0, 1, 4
	ranges := w.getStructure(fibPlcfHdd)
	for i := separatorRangeCount; i < len(ranges)/4-2; i++ {
		content := w.captureRange(storyStart, ranges, i)
		switch i % rangesPerSection {
		case evenHeader, oddHeader, firstPageHeader:
			headers.AddText("Header", content)
		default:
			footers.AddText("Footer", content)
		}
	}
	return headers, footers
}

// captureRange returns the text between entries index and index+1 of positions, which are relative to storyStart.
func (w *wordReader) captureRange(storyStart int, positions []byte, index int) string {
	start := storyStart + binread.Uint32(positions, 4*index)
	end := storyStart + binread.Uint32(positions, 4*index+4)
	return w.doc.CaptureFlat(func() { w.writeRange(start, end) })
}
