package cfb

import (
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/office"
)

// Single property modifiers (Sprm, [MS-DOC] 2.6).
const (
	sprmCFRMarkDel = 0x0800 // Tracked deletion.
	sprmCFStrike   = 0x0837
	sprmCFDStrike  = 0x2A53
	sprmCIss       = 0x2A48 // Superscript or subscript.
	sprmCRgFtc0    = 0x4A4F // Font index.
	sprmCSymbol    = 0x6A09
	sprmPFInTable  = 0x2416
	sprmPFTtp      = 0x2417 // End-of-row mark.
	sprmPIlvl      = 0x260A // List level.
	sprmPIlfo      = 0x460B // List index.
	sprmPOutLvl    = 0x2640
	sprmPHugePapx  = 0x6646 // The modifiers are in the data stream.
	sprmTDefTable  = 0xD608
)

// formatRun is the paragraph or character formatting of the main stream's bytes before endOffset.
type formatRun struct {
	endOffset int
	// headingLevel comes from the paragraph's style, and outlineLevel from its direct formatting.
	headingLevel int
	outlineLevel int
	// listIndex is a 1-based index into wordReader.lists, or 0 outside a list.
	listIndex int
	listDepth int
	inTable   bool
	endsRow   bool
	deleted   bool
	runStyle  office.RunStyle
	// symbolCode is the code of an inserted symbol, for which the text has only a placeholder character.
	symbolCode uint16
	// cellRightEdges is the right boundary of each cell in the row that this run ends.
	cellRightEdges []int
}

func (w *wordReader) readFormatting() error {
	w.readFontTable()
	// Assign the runs only after both tables are read, so that a malformed table leaves both unset.
	paragraphRuns := w.readFormatRuns(fibPlcfBtePapx)
	characterRuns := w.readFormatRuns(fibPlcfBteChpx)
	w.paragraphRuns = paragraphRuns
	if slices.ContainsFunc(characterRuns, affectsText) {
		w.characterRuns = characterRuns
	}
	w.readLists()
	return nil
}

// affectsText reports whether a character run changes the output. If no run does, the lookup per character is skipped.
func affectsText(run formatRun) bool {
	return run.deleted || run.runStyle != office.RunStyle{} || run.symbolCode != 0
}

// findRun returns the element of runs that contains the character at position.
func (w *wordReader) findRun(runs []formatRun, position int) formatRun {
	if len(runs) == 0 {
		return formatRun{}
	}
	piece := w.pieces[sort.Search(len(w.pieces), func(i int) bool { return w.pieces[i].startPosition > position })-1]
	offset := piece.streamOffset + (position-piece.startPosition)*piece.bytesPerCharacter
	return runs[sort.Search(len(runs)-1, func(i int) bool { return runs[i].endOffset > offset })]
}

// readFormatRuns reads the PapxFkp or ChpxFkp pages ([MS-DOC] 2.9.174 and 2.9.33) that fibIndex selects.
func (w *wordReader) readFormatRuns(fibIndex int) (runs []formatRun) {
	const pageBytes, paragraphEntryBytes, pageNumberMask = 512, 13, 0x3FFFFF
	pageTable := w.getStructure(fibIndex)
	pageCount := min((len(pageTable)-4)/8, len(w.mainStream)/pageBytes)
	for i := range pageCount {
		pageNumber := binread.Uint32(pageTable, 4*(pageCount+1)+4*i) & pageNumberMask
		page := w.mainStream[pageBytes*pageNumber:][:pageBytes]
		runCount := int(page[pageBytes-1])
		entries := page[4*(runCount+1):]
		for j := range runCount {
			run := formatRun{endOffset: binread.Uint32(page, 4*j+4)}
			if fibIndex == fibPlcfBteChpx && entries[j] != 0 {
				chpx := page[2*int(entries[j]):]
				w.applyModifiers(&run, chpx[1:1+int(chpx[0])], true)
			} else if fibIndex == fibPlcfBtePapx && entries[paragraphEntryBytes*j] != 0 {
				w.applyParagraphProperties(&run, page[2*int(entries[paragraphEntryBytes*j]):])
			}
			runs = append(runs, run)
		}
	}
	return runs
}

// applyParagraphProperties applies a PapxInFkp structure, a style index followed by modifiers, to run.
func (w *wordReader) applyParagraphProperties(run *formatRun, papx []byte) {
	size := 2*int(papx[0]) - 1
	properties := papx[1:]
	if papx[0] == 0 {
		size = 2 * int(papx[1])
		properties = papx[2:]
	}
	if size < 2 {
		return
	}
	// Style indexes 1 to 9 are always the built-in heading styles.
	if styleIndex := binread.Uint16(properties, 0); styleIndex <= 9 {
		run.headingLevel = styleIndex
	}
	w.applyModifiers(run, properties[2:min(size, len(properties))], true)
}

// applyModifiers applies a list of property modifiers ([MS-DOC] 2.2.5) to run.
// It follows sprmPHugePapx only if followIndirect is true, which prevents unbounded recursion.
func (w *wordReader) applyModifiers(run *formatRun, modifiers []byte, followIndirect bool) {
	const bodyTextOutlineLevel = 9
	for len(modifiers) >= 3 {
		sprm := binread.Uint16(modifiers, 0)
		operand := modifiers[2:]
		operandBytes := [...]int{1, 1, 2, 4, 2, 2, 1 + int(operand[0]), 3}[sprm>>13]
		if sprm == sprmTDefTable && len(operand) > 1 {
			operandBytes = 1 + binread.Uint16(operand, 0)
		}
		if operandBytes > len(operand) {
			return
		}
		switch sprm {
		case sprmCFRMarkDel:
			run.deleted = operand[0]&1 != 0
		case sprmCFStrike, sprmCFDStrike:
			run.runStyle.Strikethrough = run.runStyle.Strikethrough || operand[0]&1 != 0
		case sprmCIss:
			run.runStyle.Superscript = operand[0] == 1
		case sprmCRgFtc0:
			if run.symbolCode == 0 {
				run.runStyle.SymbolFont = w.symbolFonts[binread.Uint16(operand, 0)]
			}
		case sprmCSymbol:
			run.runStyle.SymbolFont = w.symbolFonts[binread.Uint16(operand, 0)]
			run.symbolCode = binary.LittleEndian.Uint16(operand[2:])
		case sprmPFInTable:
			run.inTable = operand[0] != 0
		case sprmPFTtp:
			run.endsRow = operand[0] != 0
		case sprmPIlvl:
			run.listDepth = int(operand[0])
		case sprmPIlfo:
			run.listIndex = binread.Uint16(operand, 0)
		case sprmPOutLvl:
			run.outlineLevel = (int(min(operand[0], bodyTextOutlineLevel)) + 1) % (bodyTextOutlineLevel + 1)
		case sprmTDefTable:
			for offset := 5; offset+2 <= operandBytes && len(run.cellRightEdges) < int(operand[2]); offset += 2 {
				run.cellRightEdges = append(run.cellRightEdges, int(int16(binread.Uint16(operand, offset))))
			}
		case sprmPHugePapx:
			if offset := binread.Uint32(operand, 0); followIndirect && offset+2 < len(w.dataStream) {
				end := min(len(w.dataStream), offset+2+binread.Uint16(w.dataStream, offset))
				w.applyModifiers(run, w.dataStream[offset+2:end], false)
			}
		}
		modifiers = operand[operandBytes:]
	}
}

// readFontTable fills w.symbolFonts from the font table ([MS-DOC] 2.9.286).
func (w *wordReader) readFontTable() {
	const headerBytes, nameOffset = 4, 40
	table := w.getStructure(fibSttbfFfn)
	w.symbolFonts = map[int]office.SymbolFont{}
	for offset := headerBytes; offset+nameOffset < len(table); offset += 1 + int(table[offset]) {
		end := min(len(table), offset+1+max(nameOffset, int(table[offset])))
		name, _, _ := strings.Cut(binread.DecodeUTF16(table[offset+nameOffset:end]), "\x00")
		fontIndex := len(w.symbolFonts)
		w.symbolFonts[fontIndex] = office.LookupSymbolFont(name)
	}
}
