// Package charset converts untrusted bytes to UTF-8, using a declared charset,
// a Windows code page, or the charset that uchardet detects.
package charset

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/tool"
)

var charsetDeclarationPattern = regexp.MustCompile(`(?i)<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)`)

// Decode converts data to UTF-8. It runs uchardet if data is not UTF-8 and declaredCharset is missing or unusable.
func Decode(doc *document.Document, data []byte, declaredCharset string) (string, error) {
	enc, _ := htmlindex.Get(declaredCharset)
	// Valid UTF-8 overrides the declaration, unless a NUL or ESC byte indicates UTF-16 or ISO-2022.
	if utf8.Valid(data) && (enc == nil || !bytes.ContainsAny(data, "\x00\x1B")) {
		return strings.TrimPrefix(string(data), "\uFEFF"), nil
	}
	if enc == nil || enc == unicode.UTF8 || strings.EqualFold(declaredCharset, "us-ascii") {
		var err error
		if enc, err = detectEncoding(doc, data); err != nil {
			return "", err
		}
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(enc.NewDecoder()), data)
	if bytes.ContainsRune(decoded, utf8.RuneError) {
		doc.WarnIncompletef("bytes that are invalid in the file's encoding were replaced with %c", utf8.RuneError)
	}
	return string(decoded), err
}

// DecodeMarkup is like Decode, but falls back to the charset of an HTML meta tag or an XML declaration.
func DecodeMarkup(doc *document.Document, data []byte, declaredCharset string) (string, error) {
	match := charsetDeclarationPattern.FindSubmatch(data[:min(len(data), document.SniffBytes)])
	if declaredCharset == "" && match != nil {
		declaredCharset = string(match[1])
	}
	return Decode(doc, data, declaredCharset)
}

func detectEncoding(doc *document.Document, data []byte) (encoding.Encoding, error) {
	output, err := tool.Run(doc.Context(), data, "uchardet")
	if err != nil {
		return nil, err
	}
	name := strings.TrimSpace(string(output))
	enc, _ := htmlindex.Get(strings.NewReplacer("UHC", "EUC-KR", "MAC-", "X-MAC-").Replace(name))
	if enc == nil {
		return nil, failure.NewUnsupported("detected text encoding %q is not supported; save it as UTF-8", name)
	}
	if !strings.HasPrefix(name, "UTF-") {
		doc.Warnf("the text declares no encoding, and was decoded as %s", name)
	}
	return enc, nil
}

// LookupCodePage returns the encoding of a Windows code page, or Windows-1252 if codePage is unknown.
func LookupCodePage(codePage int) encoding.Encoding {
	names := map[int]string{
		866: "ibm866", 932: "shift_jis", 936: "gbk", 949: "euc-kr", 950: "big5",
		10000: "macintosh", 10007: "x-mac-cyrillic", 20866: "koi8-r", 50220: "iso-2022-jp",
		51932: "euc-jp", 51949: "euc-kr", 54936: "gb18030", 65001: "utf-8",
	}
	name, found := names[codePage]
	switch {
	case codePage == 437:
		return charmap.CodePage437
	case codePage == 850:
		return charmap.CodePage850
	case codePage > 28590 && codePage <= 28605:
		name = "iso-8859-" + strconv.Itoa(codePage-28590)
	case !found:
		name = "windows-" + strconv.Itoa(codePage)
	}
	if enc, err := htmlindex.Get(name); err == nil {
		return enc
	}
	return charmap.Windows1252
}

// DecodeBytes converts data from enc to UTF-8.
func DecodeBytes(enc encoding.Encoding, data []byte) string {
	decoded, _ := enc.NewDecoder().Bytes(data) // Decoders replace invalid bytes instead of failing.
	return string(decoded)
}
