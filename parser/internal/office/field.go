package office

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	hyperlinkFieldPattern = regexp.MustCompile(`^\s*HYPERLINK\s+(?:"([^"]*)"|(\S+))`)
	symbolFieldPattern    = regexp.MustCompile(`^\s*SYMBOL\s+(\d{1,5})\s.*\\f\s+"([^"]*)"`)
)

// ParseHyperlinkField returns the target of a HYPERLINK field instruction, or "" for any other instruction.
func ParseHyperlinkField(instruction string) string {
	if match := hyperlinkFieldPattern.FindStringSubmatch(instruction); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// EvaluateField returns the text of a field for which Word stores no result:
// the character of a SYMBOL field, or the base text of a phonetic guide.
func EvaluateField(instruction string) string {
	if match := symbolFieldPattern.FindStringSubmatch(instruction); match != nil {
		code, _ := strconv.Atoi(match[1]) // The pattern matches only digits.
		return LookupSymbolFont(match[2]).MapToUnicode(string(rune(code)))
	}
	if _, baseText, found := strings.Cut(instruction, "),"); found && strings.Contains(instruction, `\s\up`) {
		return strings.TrimRight(baseText, ") ")
	}
	return ""
}
