package parser

import (
	"bytes"
	"strings"

	"github.com/gabriel-vasile/mimetype"

	"github.com/glovebox/glovebox/parser/internal/archive"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/mail"
	"github.com/glovebox/glovebox/parser/internal/ocr"
	"github.com/glovebox/glovebox/parser/internal/pdf"
	"github.com/glovebox/glovebox/parser/internal/rtf"
	"github.com/glovebox/glovebox/parser/internal/text"
)

// dispatcher implements document.Dispatcher.
type dispatcher struct {
	pdfReader pdf.Reader
}

// Dispatch detects the type of data from its content and calls the reader for that type.
func (d *dispatcher) Dispatch(doc *document.Document, data []byte, declaredCharset string) error {
	if len(data) == 0 {
		return readEmptyFile(doc)
	}
	head := data[:min(len(data), document.SniffBytes)]
	// Signatures are checked first: they are unambiguous, and mimetype would scan
	// for container subtypes that readZIP and readCompoundFile detect anyway.
	switch {
	case isZIP(data):
		return readZIP(doc, data)
	case bytes.HasPrefix(data, []byte("\xD0\xCF\x11\xE0")):
		return readCompoundFile(doc, data)
	case isPDF(head, data):
		return d.pdfReader.Read(doc, data)
	case bytes.HasPrefix(bytes.TrimLeft(head, "\uFEFF \t\r\n"), []byte(`{\rt`)):
		return rtf.Read(doc, data)
	case isText(head) || strings.HasPrefix(strings.ToLower(declaredCharset), "utf-16"):
		return readText(doc, data, declaredCharset)
	}
	doc.MediaType, _, _ = strings.Cut(mimetype.Detect(head).String(), ";")
	switch doc.MediaType {
	case "image/png", "image/apng", "image/vnd.mozilla.apng", "image/jpeg", "image/tiff", "image/gif", "image/bmp",
		"image/webp":
		return ocr.ReadImage(doc, data)
	case "application/gzip":
		return archive.ReadGzip(doc, data)
	case "application/x-tar":
		return archive.ReadTar(doc, data)
	case "application/octet-stream":
		return failure.NewUnsupported("the file is binary data that matches no known type; " +
			"if it is text, such as UTF-16 with no byte order mark, save it as UTF-8")
	}
	if strings.HasPrefix(doc.MediaType, "text/") {
		return readText(doc, data, declaredCharset)
	}
	return failure.NewUnsupported("media type %s is not supported", doc.MediaType)
}

// readEmptyFile fails for the top-level file, and writes a placeholder for a nested one.
func readEmptyFile(doc *document.Document) error {
	doc.MediaType = "inode/x-empty"
	if !doc.IsNested() {
		return failure.NewUnsupported("the file is empty (0 bytes)")
	}
	doc.Out.WriteParagraph("[Empty file]")
	return nil
}

// readText detects mail before any decoding, because each MIME part has its own charset.
func readText(doc *document.Document, data []byte, declaredCharset string) error {
	if messages := mail.SplitMessages(data); messages != nil {
		return mail.ReadMessages(doc, messages)
	}
	return text.Read(doc, data, declaredCharset)
}

// isZIP matches a local file header, the end record of an empty archive, or a spanning marker.
func isZIP(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) ||
		bytes.HasPrefix(data, []byte("PK\x05\x06")) ||
		bytes.HasPrefix(data, []byte("PK\x07\x08PK"))
}

// isText reports whether under 2% of head is control bytes. That tolerates an
// isolated NUL in an export or a log; compressed data has four times as many.
func isText(head []byte) bool {
	controlCount := 0
	for _, b := range head {
		if b < '\a' || b > '\r' && b < '\x1A' {
			controlCount++
		}
	}
	return 50*controlCount < len(head)
}

// isPDF accepts bytes before the %PDF- header, which servers and mail gateways insert, if data
// ends with %%EOF. That condition excludes a text file or an archive that only contains a PDF.
func isPDF(head, data []byte) bool {
	headerOffset := bytes.Index(head[:min(len(head), 1024)], []byte("%PDF-"))
	if headerOffset < 0 {
		return false
	}
	if len(bytes.TrimLeft(head[:headerOffset], "\uFEFF \t\r\n\x00")) == 0 {
		return true
	}
	return bytes.HasSuffix(bytes.TrimRight(data, " \r\n"), []byte("%%EOF"))
}
