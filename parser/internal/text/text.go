// Package text reads the text-based formats: HTML, XML, JSON, CSV and plain
// text. The input is untrusted. Plain text is copied without escaping, so any
// Markdown or HTML in it reaches the output.
package text

import (
	"encoding/json/jsontext"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
)

var (
	ansiEscapePattern = regexp.MustCompile(`\x1B\[[0-9;?]*[A-Za-z]`)
	jsonEscapePattern = regexp.MustCompile(`\\\\|(?:\\u[0-9a-fA-F]{4})+`)
)

// Read decodes data, detects its format and writes it to doc. declaredCharset may be empty.
func Read(doc *document.Document, data []byte, declaredCharset string) error {
	doc.MediaType = "text/plain"
	text, err := charset.DecodeMarkup(doc, data, declaredCharset)
	if err != nil {
		return err
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	text = ansiEscapePattern.ReplaceAllLiteralString(text, "")
	trimmed := strings.TrimSpace(text)
	switch {
	case isHTML(trimmed):
		doc.MediaType = "text/html"
		return WriteHTML(doc, text)
	case strings.HasPrefix(trimmed, "<?xml"):
		doc.MediaType = "text/xml"
		doc.Out.WriteCodeBlock("xml", text)
	case isJSON(trimmed):
		doc.MediaType = "application/json"
		doc.Out.WriteCodeBlock("json", jsonEscapePattern.ReplaceAllStringFunc(text, decodeUnicodeEscapes))
	default:
		if !tryWriteCSV(doc, text) {
			doc.Out.WriteRaw(text)
		}
	}
	return nil
}

// isJSON reports whether text starts with an object or array, and is valid JSON or JSON Lines.
func isJSON(text string) bool {
	if text == "" || text[0] != '{' && text[0] != '[' {
		return false
	}
	if isJSONValue(text) {
		return true
	}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" && !isJSONValue(line) {
			return false
		}
	}
	return true
}

// isJSONValue accepts the RFC 8259 grammar, which permits duplicate names and unpaired surrogates.
func isJSONValue(text string) bool {
	return jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// decodeUnicodeEscapes decodes a sequence of JSON \u escapes if all of its characters are graphic and not ASCII.
func decodeUnicodeEscapes(escapes string) string {
	var units []uint16
	for _, hexDigits := range strings.Split(escapes, `\u`)[1:] {
		unit, _ := strconv.ParseUint(hexDigits, 16, 16)
		units = append(units, uint16(unit))
	}
	decoded := string(utf16.Decode(units))
	needsEscape := func(r rune) bool {
		return r <= unicode.MaxASCII || r == unicode.ReplacementChar || !unicode.IsGraphic(r)
	}
	if decoded == "" || strings.ContainsFunc(decoded, needsEscape) {
		return escapes
	}
	return decoded
}
