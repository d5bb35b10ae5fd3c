package layout

import (
	"math"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

var numberedMarkerPattern = regexp.MustCompile(`^(\d{1,2}[.)]|\(\w{1,3}\)|[a-z]\))( |$)`)

// writeParagraphs splits lines into paragraphs and list items, and writes them to out.
func writeParagraphs(out *markdown.Writer, lines []Line) {
	bounds := computeBounds(lines)
	startIndex := 0
	for i := 1; i <= len(lines); i++ {
		if i < len(lines) && !startsParagraph(lines[i-1], lines[i], bounds, parseListMarker(lines[startIndex].Text) != "") {
			continue
		}
		text := joinLines(lines[startIndex:i])
		switch marker := parseListMarker(text); {
		case marker == "" || marker == text:
			out.WriteParagraph(markdown.Escape(text))
		case numberedMarkerPattern.MatchString(marker):
			out.WriteListItem(0, marker, markdown.Escape(text[len(marker):]))
		default:
			out.WriteListItem(0, "-", markdown.Escape(text[len(marker):]))
		}
		startIndex = i
	}
}

// startsParagraph reports whether line, which follows previous in a block, starts a paragraph or a list item.
func startsParagraph(previous, line Line, blockBounds Box, inListItem bool) bool {
	if line.IsRotated {
		return parseListMarker(line.Text) != ""
	}
	previousIsShort := previous.Right < blockBounds.Right-0.15*blockBounds.Width()
	previousEndsSentence := strings.ContainsAny(previous.Text[len(previous.Text)-1:], ".:!?")
	if marker := parseListMarker(line.Text); marker != "" {
		return inListItem || previousIsShort || previousEndsSentence ||
			!numberedMarkerPattern.MatchString(marker) && marker != "-"
	}
	return previousEndsSentence && previousIsShort && (previous.isProse || inListItem) ||
		line.Top-previous.Bottom > line.Height()
}

// parseListMarker returns the bullet or item number at the start of text, or "".
func parseListMarker(text string) string {
	first, firstBytes := utf8.DecodeRuneInString(text)
	switch {
	case IsBullet(first), strings.HasPrefix(text, "- "):
		return text[:firstBytes]
	case len(text) > 1 && strings.ContainsAny(text[1:min(len(text), 5)], ".)"):
		return strings.TrimSpace(numberedMarkerPattern.FindString(text))
	}
	return ""
}

// IsBullet reports whether r is a bullet, including the private-use bullets of the Symbol and Wingdings fonts.
func IsBullet(r rune) bool {
	return r > unicode.MaxASCII && strings.ContainsRune("•◦▪▫●○■‣⁃➢➤►\uF0B7\uF0A7\uF0D8\uF076\uF0FC", r)
}

// joinLines concatenates lines. It preserves line breaks, except in a hyphenated word or in wrapped CJK text.
func joinLines(lines []Line) string {
	bounds := computeBounds(lines)
	text := []byte(lines[0].Text)
	for i, line := range lines[1:] {
		previous := lines[i]
		last, lastBytes := utf8.DecodeLastRuneInString(previous.Text)
		secondLast, _ := utf8.DecodeLastRuneInString(previous.Text[:len(previous.Text)-lastBytes])
		first, _ := utf8.DecodeRuneInString(line.Text)
		switch {
		case math.Abs(line.CenterY()-previous.CenterY()) < line.Height()/2 && !line.IsRotated:
			text = append(text, ' ')
		case (last == '-' || last == '\u00AD') && unicode.IsLetter(secondLast) && unicode.IsLower(first):
			// The hyphen is kept in a compound word or a URL.
			wordStart := previous.Text[strings.LastIndexByte(previous.Text, ' ')+1 : len(previous.Text)-lastBytes]
			if !strings.ContainsAny(wordStart, "-/") {
				text = text[:len(text)-lastBytes]
			}
		case IsCJK(last) && IsCJK(first) && last != '。' && hasManyWords(previous.Text) &&
			previous.Right > bounds.Right-2*line.Height():
		default:
			text = append(text, '\n')
		}
		text = append(text, line.Text...)
	}
	return string(text)
}

// JoinWords concatenates left and right, with a space unless the boundary is inside CJK text.
func JoinWords(left, right string) string {
	last, _ := utf8.DecodeLastRuneInString(left)
	first, _ := utf8.DecodeRuneInString(right)
	if left == "" || IsCJK(last) && (IsCJK(first) || unicode.IsPunct(first)) || IsCJK(first) && unicode.IsPunct(last) {
		return left + right
	}
	return left + " " + right
}

// hasManyWords reports whether text has at least 5 words, or at least 14 characters if it ends in CJK.
func hasManyWords(text string) bool {
	last, _ := utf8.DecodeLastRuneInString(text)
	return strings.Count(text, " ") >= 4 || IsCJK(last) && utf8.RuneCountInString(text) >= 14
}

// IsCJK reports whether r is Han, kana, CJK punctuation or a fullwidth form. These use no spaces between words.
func IsCJK(r rune) bool {
	return r >= 0x3000 && r <= 0x30FF || r >= 0xFF00 && r <= 0xFF60 || r > 0x2E00 && unicode.Is(unicode.Han, r)
}
