package attachment

import (
	"strings"
	"unicode"
)

// sanitizeRune is a mapping for strings.Map. It converts line separators to "\n". It
// removes control characters, which a terminal could interpret, and the bidirectional
// and tag characters that hide text from a human reader but not from a model.
func sanitizeRune(r rune) rune {
	const firstTag, lastTag = 0xE0000, 0xE007F
	switch {
	case r >= ' ' && r <= '~', r == '\n', r == '\t':
		return r
	case r == '\f', r == '\v', r == '\u0085', r == '\u2028', r == '\u2029':
		return '\n'
	case unicode.IsControl(r), r == '\uFEFF', r >= firstTag && r <= lastTag,
		r >= '\u202A' && r <= '\u202E', r >= '\u2066' && r <= '\u2069':
		return -1
	}
	return r
}

// sanitizeLine applies sanitizeRune to text, and replaces newlines and tabs with spaces.
func sanitizeLine(text string) string {
	return strings.Map(func(r rune) rune {
		r = sanitizeRune(r)
		if r == '\n' || r == '\t' {
			return ' '
		}
		return r
	}, text)
}
