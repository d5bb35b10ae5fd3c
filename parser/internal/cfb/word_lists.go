package cfb

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/office"
)

// readLists fills w.lists from the list definitions and their format overrides ([MS-DOC] 2.9.201 and 2.9.200).
func (w *wordReader) readLists() {
	const overrideBytes = 16
	definitions := w.getStructure(fibPlfLst)
	overrides := w.getStructure(fibPlfLfo)
	if definitions == nil || overrides == nil {
		return
	}
	listsByID := parseListDefinitions(definitions)
	for i := range binread.Uint32(overrides, 0) {
		override := overrides[4+overrideBytes*i:]
		list := cmp.Or(listsByID[binread.Uint32(override, 0)], &office.List{})
		// Word restarts numbering by overriding a level, so such a list gets separate counters.
		if overriddenLevelCount := override[12]; overriddenLevelCount > 0 {
			list = &office.List{Levels: list.Levels}
		}
		w.lists = append(w.lists, list)
	}
}

// parseListDefinitions parses a PlfLst structure, and returns its lists by ID.
func parseListDefinitions(definitions []byte) map[int]*office.List {
	const definitionBytes, flagSimpleList = 28, 1
	definitionCount := binread.Uint16(definitions, 0)
	// The levels follow the definitions in the table stream, beyond the size that the FIB declares.
	levelData := definitions[2+definitionBytes*definitionCount : cap(definitions)]
	listsByID := map[int]*office.List{}
	for i := range definitionCount {
		definition := definitions[2+definitionBytes*i:]
		list := &office.List{}
		listsByID[binread.Uint32(definition, 0)] = list
		levelCount := office.MaxListLevels
		if definition[26]&flagSimpleList != 0 {
			levelCount = 1
		}
		for depth := range levelCount {
			list.Levels[depth], levelData = parseListLevel(levelData)
		}
	}
	return listsByID
}

// parseListLevel parses the LVL structure at the start of data, and returns the bytes after it.
func parseListLevel(data []byte) (level office.ListLevel, rest []byte) {
	const fixedBytes = 28
	template := data[fixedBytes+int(data[24])+int(data[25]):]
	templateEnd := 2 + 2*binread.Uint16(template, 0)
	levelText := binread.DecodeUTF16(template[2:templateEnd])
	for depth := range office.MaxListLevels {
		levelText = strings.ReplaceAll(levelText, string(rune(depth)), "%"+strconv.Itoa(depth+1))
	}
	level = office.ListLevel{
		NumberFormat: convertNumberFormat(data[4]),
		LevelText:    levelText,
		Start:        binread.Uint32(data, 0),
	}
	return level, template[templateEnd:]
}

// convertNumberFormat returns the WordprocessingML name of an MSONFC number format code.
func convertNumberFormat(code byte) string {
	switch code {
	case 1:
		return "upperRoman"
	case 2:
		return "lowerRoman"
	case 3:
		return "upperLetter"
	case 4:
		return "lowerLetter"
	case 23:
		return "bullet"
	case 37, 39:
		return "chineseCounting"
	case 255:
		return "none"
	}
	return "decimal"
}
