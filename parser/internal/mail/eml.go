package mail

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	netmail "net/mail"
	"regexp"
	"strings"

	"github.com/emersion/go-message"
	htmlcharset "golang.org/x/net/html/charset"

	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
)

const (
	maxMIMEDepth   = 50
	maxHeaderBytes = 16 << 20
)

// lenientFileNamePattern extracts a name from header parameters that the strict parser rejects.
var lenientFileNamePattern = regexp.MustCompile(`(?i)name="?([^";]+)`)

// readEML parses one RFC 5322 message.
func readEML(doc *document.Document, data []byte) error {
	doc.MediaType = "message/rfc822"
	// go-message requires every boundary to use the line ending of the first, so mixed
	// line endings are normalized. A NUL indicates a binary part, which must not be modified.
	if bytes.Count(data, []byte("\n")) != bytes.Count(data, []byte("\r\n")) && bytes.IndexByte(data, 0) < 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	entity, err := message.ReadWithOptions(bytes.NewReader(data), &message.ReadOptions{MaxHeaderBytes: maxHeaderBytes})
	if entity == nil {
		return err
	}
	writeEnvelope(doc, parseEnvelope(doc, entity))

	root := loadPart(doc, entity, 0)
	if root.mediaType == "multipart/encrypted" || strings.HasSuffix(root.mediaType, "pkcs7-mime") && !root.isSignedData {
		return failure.NewUnsupportedCipher("S/MIME or PGP")
	}
	body := bodyWriter{doc: doc}
	if err := body.writePart(root); err != nil {
		return err
	}
	for _, part := range body.attachments {
		if err := doc.ReadAttachment(cmp.Or(part.fileName, part.mediaType), part.readAttachment); err != nil {
			return err
		}
	}
	return nil
}

func parseEnvelope(doc *document.Document, entity *message.Entity) envelope {
	getField := func(name string) string { return decodeHeader(doc, strings.Join(entity.Header.Values(name), ", ")) }
	date := getField("Date")
	if parsed, err := netmail.ParseDate(date); err == nil {
		date = document.FormatTime(parsed)
	}
	return envelope{
		subject: getField("Subject"),
		from:    getField("From"),
		replyTo: getField("Reply-To"),
		to:      getField("To"),
		cc:      getField("Cc"),
		bcc:     getField("Bcc"),
		date:    date,
	}
}

// decodeHeader decodes 8-bit text and then RFC 2047 encoded words. It skips a step that fails.
func decodeHeader(doc *document.Document, raw string) string {
	value, err := charset.Decode(doc, []byte(raw), "")
	if err != nil {
		value = raw
	}
	decoder := mime.WordDecoder{CharsetReader: htmlcharset.NewReaderLabel}
	decoded, err := decoder.DecodeHeader(value)
	if err != nil {
		return value
	}
	return decoded
}

// mimePart is a MIME part after transfer decoding.
type mimePart struct {
	mediaType    string
	charset      string
	fileName     string
	isAttachment bool
	// isSignedData is true for S/MIME content that is signed but not encrypted.
	isSignedData bool
	data         []byte
	// readErr is the error that truncated data or children.
	readErr  error
	children []*mimePart
}

// loadPart reads entity recursively. It does not convert charsets: go-message
// has no charset reader configured, so it returns the original bytes.
func loadPart(doc *document.Document, entity *message.Entity, depth int) *mimePart {
	_, typeParams, _ := entity.Header.ContentType()
	_, dispositionParams, _ := entity.Header.ContentDisposition()
	contentType := entity.Header.Get("Content-Type")
	disposition := entity.Header.Get("Content-Disposition")
	mediaType, _, _ := strings.Cut(strings.ToLower(cmp.Or(contentType, "text/plain")), ";")
	fileName := cmp.Or(dispositionParams["filename"], typeParams["name"])
	match := lenientFileNamePattern.FindStringSubmatch(disposition + ";" + contentType)
	if fileName == "" && match != nil {
		fileName = match[1]
	}
	part := &mimePart{
		mediaType:    strings.TrimSpace(mediaType),
		charset:      typeParams["charset"],
		fileName:     decodeHeader(doc, fileName),
		isAttachment: strings.HasPrefix(strings.ToLower(disposition), "attachment"),
		isSignedData: typeParams["smime-type"] == "signed-data",
	}
	if !strings.HasPrefix(part.mediaType, "multipart/") || typeParams["boundary"] == "" || depth > maxMIMEDepth {
		part.data, part.readErr = io.ReadAll(entity.Body)
		return part
	}
	reader := entity.MultipartReader()
	for reader != nil && len(part.children) <= document.MaxMembers {
		child, err := reader.NextPart()
		if child == nil {
			if err != io.EOF { //nolint:errorlint // A wrapped io.EOF means that the closing boundary is missing.
				part.readErr = err
			}
			break
		}
		part.children = append(part.children, loadPart(doc, child, depth+1))
	}
	return part
}

// hasBodyMediaType reports whether a mail client can display p inline.
func (p *mimePart) hasBodyMediaType() bool {
	switch p.mediaType {
	case "text/plain", "text/html", "message/delivery-status", "text/rfc822-headers":
		return true
	}
	return strings.HasPrefix(p.mediaType, "multipart/")
}

func (p *mimePart) readAttachment(doc *document.Document) error {
	if p.readErr != nil {
		doc.WarnIncompletef("the attachment is truncated or malformed")
	}
	if p.mediaType == "message/rfc822" && headerFieldPattern.Match(p.data) {
		return readEML(doc, p.data)
	}
	return doc.Parse(p.data, p.charset)
}

// bodyWriter writes the inline parts of a message, and collects the other parts in attachments.
type bodyWriter struct {
	doc         *document.Document
	attachments []*mimePart
}

func (w *bodyWriter) writePart(part *mimePart) error {
	switch {
	case strings.HasSuffix(part.mediaType, "-signature"):
		return nil
	case !part.hasBodyMediaType() || part.children == nil && (part.isAttachment || part.fileName != ""):
		w.attachments = append(w.attachments, part)
		return nil
	case len(part.children) > document.MaxMembers:
		return document.ErrMemberCountLimit
	case part.readErr != nil:
		w.doc.WarnIncompletef("the message is truncated or malformed")
	}
	if part.children == nil {
		return w.doc.ReadOptional("a MIME part", func() error {
			return writeBodyText(w.doc, part.data, part.charset, part.mediaType == "text/html")
		})
	}
	if part.mediaType == "multipart/alternative" {
		return w.writeLastAlternative(part.children)
	}
	for _, child := range part.children {
		if err := w.writePart(child); err != nil {
			return err
		}
	}
	return nil
}

// writeLastAlternative writes the last alternative that has text. MIME orders alternatives by increasing fidelity.
func (w *bodyWriter) writeLastAlternative(alternatives []*mimePart) (err error) {
	selected := ""
	for _, alternative := range alternatives {
		blocks := w.doc.CaptureBlocks(func() { err = errors.Join(err, w.writePart(alternative)) })
		if blocks != "" {
			selected = blocks
		}
	}
	w.doc.Out.WriteRaw(selected)
	return err
}
