package markdown

import (
	"bytes"
	"strings"
)

// Escape converts plain text to inline Markdown. It escapes only the syntax of
// links, images and HTML tags, because each backslash adds noise to a model's prompt.
func Escape(text string) string {
	if !strings.ContainsAny(text, "<]") {
		return text
	}
	var escaped strings.Builder
	for i := range len(text) {
		if text[i] == '<' && startsHTMLTag(text[i+1:]) || text[i] == '(' && i > 0 && text[i-1] == ']' {
			// Double the preceding backslashes, so that they cannot escape the inserted one.
			backslashCount := i - len(strings.TrimRight(text[:i], `\`))
			escaped.WriteString(strings.Repeat(`\`, backslashCount+1))
		}
		escaped.WriteByte(text[i])
	}
	return escaped.String()
}

// startsHTMLTag reports whether rest, the text after "<", continues a tag.
// It distinguishes "<b>" from "a < b" and "<ann@example.com>".
func startsHTMLTag(rest string) bool {
	isLetter := func(r rune) bool { return r|0x20 >= 'a' && r|0x20 <= 'z' }
	if rest == "" || !isLetter(rune(rest[0])) {
		return rest != "" && strings.ContainsRune("/!?", rune(rest[0]))
	}
	rest = strings.TrimLeftFunc(rest, func(r rune) bool { return isLetter(r) || r >= '0' && r <= '9' || r == '-' })
	return rest == "" || strings.ContainsRune(" \t\n/>", rune(rest[0]))
}

// HasAllowedScheme reports whether target is an http, https or mailto URL.
func HasAllowedScheme(target string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(target), ":")
	return scheme == "http" || scheme == "https" || scheme == "mailto"
}

// FormatLink returns a link to target; label is inline Markdown. It returns
// only label if target fails HasAllowedScheme, or if label is blank or equals target.
func FormatLink(label, target string) string {
	text := strings.TrimSpace(label)
	if !HasAllowedScheme(target) || text == "" ||
		text == strings.TrimPrefix(target, "mailto:") || text == strings.TrimSuffix(target, "/") {
		return label
	}
	target = strings.NewReplacer(" ", "%20", "(", "%28", ")", "%29", "<", "%3C", ">", "%3E", "\n", "").Replace(target)
	leadingSpace, trailingSpace, _ := strings.Cut(label, text)
	return leadingSpace + "[" + collapseWhitespace(text) + "](" + target + ")" + trailingSpace
}

// FormatImagePlaceholder returns the placeholder for an image, or "" if altText is blank.
func FormatImagePlaceholder(altText string) string {
	if altText = collapseWhitespace(altText); altText == "" {
		return ""
	}
	return " [Image: " + Escape(altText) + "] "
}

// FormatFootnoteReference returns the reference to the footnote with the given label.
func FormatFootnoteReference(label string) string { return "[^" + label + "]" }

// FormatCheckbox returns the Unicode ballot box for a checkbox state.
func FormatCheckbox(checked bool) string {
	if checked {
		return "☒"
	}
	return "☐"
}

// FormatSuperscript converts numeric text to Unicode superscripts, so that 10² is
// not rendered as 102. It returns any other text unchanged.
func FormatSuperscript(text string) string {
	if strings.Trim(text, "0123456789+-, ") != "" {
		return text
	}
	return strings.Map(func(r rune) rune {
		if i := strings.IndexRune("0123456789+-", r); i >= 0 {
			return []rune("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻")[i]
		}
		return r
	}, text)
}

// Inline builds the inline Markdown of one paragraph. It escapes adjacent plain
// text as a unit, because a format can split text into runs at any character.
type Inline struct {
	markup []byte
	// pendingText is plain text that has not been escaped yet.
	pendingText []byte
}

// AppendText appends plain text.
func (in *Inline) AppendText(text string) { in.pendingText = append(in.pendingText, text...) }

// AppendMarkup appends inline Markdown.
func (in *Inline) AppendMarkup(markup string) {
	in.markup = append(in.markup, Escape(string(in.pendingText))...)
	in.markup = append(in.markup, markup...)
	in.pendingText = in.pendingText[:0]
}

// AppendStrikethrough appends plain text with strikethrough, and merges it with an adjacent strikethrough span.
func (in *Inline) AppendStrikethrough(text string) {
	const delimiter = "~~"
	trimmed := strings.TrimSpace(text)
	leadingSpace, trailingSpace, _ := strings.Cut(text, trimmed)
	in.AppendText(leadingSpace)
	if strings.TrimSpace(string(in.pendingText)) == "" && bytes.HasSuffix(in.markup, []byte(delimiter)) {
		in.markup = in.markup[:len(in.markup)-len(delimiter)]
	} else {
		in.AppendMarkup(delimiter)
	}
	in.AppendText(trimmed)
	in.AppendMarkup(delimiter)
	in.AppendText(trailingSpace)
}

// Flush returns the paragraph and resets the builder.
func (in *Inline) Flush() string {
	in.AppendMarkup("")
	paragraph := string(in.markup)
	in.markup = in.markup[:0]
	return paragraph
}
