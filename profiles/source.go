package profiles

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// convertToUTF8 removes a byte order mark, and decodes UTF-16 if the mark indicates it.
// Text without a byte order mark is returned unchanged.
func convertToUTF8(text []byte) []byte {
	converted, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return text
	}
	return converted
}

// convertToUnixNewlines converts CRLF to LF. It converts a bare CR only if text contains no LF.
func convertToUnixNewlines(text []byte) []byte {
	newline := "\r\n"
	if bytes.IndexByte(text, '\n') < 0 {
		newline = "\r"
	}
	return bytes.ReplaceAll(text, []byte(newline), []byte("\n"))
}

// getExtension returns the extension of name in lower case.
func getExtension(name string) string { return strings.ToLower(path.Ext(name)) }

// isSource reports whether name has a source extension. It excludes hidden files,
// such as the ._main.c that macOS adds to archives.
func (p *Profile) isSource(name string) bool {
	isHidden := strings.HasPrefix(name, ".") || strings.Contains(name, "/.")
	return !isHidden && slices.Contains(p.Extensions, getExtension(name))
}

// normalizeSource converts source to the encoding and newlines that the language's toolchain expects.
func (p *Profile) normalizeSource(source []byte) []byte {
	source = convertToUTF8(source)
	if p.UnixNewlines {
		source = convertToUnixNewlines(source)
	}
	return source
}

// hasMain reports whether source matches p.Main outside p.NonCode.
func (p *Profile) hasMain(source []byte) bool {
	_, found := p.findMain(source)
	return found
}

// findMain returns the lowest brace depth at which source matches p.Main outside p.NonCode.
func (p *Profile) findMain(source []byte) (minDepth int, found bool) {
	if p.Main == "" {
		return 0, false
	}
	if p.NonCode != "" {
		source = compileCached(p.NonCode).ReplaceAllLiteral(source, []byte(" "))
	}
	depth, offset := 0, 0
	for _, match := range compileCached(p.Main).FindAllIndex(source, -1) {
		skipped := source[offset:match[0]]
		depth += bytes.Count(skipped, []byte("{")) - bytes.Count(skipped, []byte("}"))
		offset = match[0]
		if !found || depth < minDepth {
			minDepth, found = depth, true
		}
	}
	return minDepth, found
}
