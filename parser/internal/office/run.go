package office

import (
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// RunStyle is the character formatting that affects the meaning of text.
type RunStyle struct {
	Superscript   bool
	Strikethrough bool
	SymbolFont    SymbolFont
}

// AppendRun appends text to paragraph with the style applied.
func (s RunStyle) AppendRun(paragraph *markdown.Inline, text string) {
	text = s.SymbolFont.MapToUnicode(text)
	if s.Superscript {
		text = markdown.FormatSuperscript(text)
	}
	if s.Strikethrough && strings.TrimSpace(text) != "" {
		paragraph.AppendStrikethrough(text)
	} else {
		paragraph.AppendText(text)
	}
}
