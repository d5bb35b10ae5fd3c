package office

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// symbolFontTables maps each font's character codes to Unicode. The Wingdings tables cover only common glyphs.
var symbolFontTables = map[SymbolFont]map[rune]rune{
	"symbol": expandCodeRanges(map[rune]string{
		0x20: " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
		0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑",
		0xF1: "⟩∫",
	}),
	"wingdings": expandCodeRanges(map[rune]string{
		0x20: " ", 0x28: "☎", 0x2A: "✉", 0x4A: "☺😐☹", 0x6C: "●❍■□☐☐", 0x78: "☒",
		0x9F: "•", 0xA7: "▪☐", 0xD8: "➢", 0xDF: "←→↑↓", 0xE7: "←→", 0xFB: "✗✓☒☑",
	}),
	"wingdings 2": expandCodeRanges(map[rune]string{0x20: " ", 0x4F: "✗✓☒☑☒☒", 0xA3: "☐"}),
}

// expandCodeRanges assigns consecutive codes to the characters of each string, starting at its key.
func expandCodeRanges(ranges map[rune]string) map[rune]rune {
	table := map[rune]rune{}
	for code, characters := range ranges {
		for _, character := range characters {
			table[code] = character
			code++
		}
	}
	return table
}

// SymbolFont is the name of a font with a non-Unicode character mapping. It is empty for any other font.
type SymbolFont string

// LookupSymbolFont returns the SymbolFont with the given name, ignoring case, or "".
func LookupSymbolFont(name string) SymbolFont {
	if font := SymbolFont(strings.ToLower(name)); symbolFontTables[font] != nil {
		return font
	}
	return ""
}

// MapToUnicode converts text to the characters that f renders: in Symbol, "m" is μ. An unmapped code becomes U+FFFD.
func (f SymbolFont) MapToUnicode(text string) string {
	const privateUseFirst, privateUseLast = 0xF000, 0xF0FF // Word stores symbol codes in this range.
	if f == "" {
		return text
	}
	return strings.Map(func(r rune) rune {
		if r >= privateUseFirst && r <= privateUseLast {
			r -= privateUseFirst
		} else if r < ' ' || r > unicode.MaxLatin1 {
			return r
		}
		return cmp.Or(symbolFontTables[f][r], utf8.RuneError)
	}, text)
}
