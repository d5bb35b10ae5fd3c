// Package mail reads EML, mbox and Outlook MSG files: the headers, one version
// of the body, and the attachments. Every header and part is untrusted.
package mail

import (
	"strings"

	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/text"
)

// envelope holds the header fields that EML and MSG have in common.
type envelope struct{ subject, from, replyTo, to, cc, bcc, date string }

// writeEnvelope writes e as a heading and a list, and records its fields as metadata.
func writeEnvelope(doc *document.Document, e envelope) {
	doc.Out.WriteHeading(1, markdown.Escape(e.subject))
	doc.SetMetadata("title", e.subject)
	for _, field := range []struct{ name, metadataKey, value string }{
		{"From", "from", e.from},
		{"Reply-To", "reply_to", e.replyTo},
		{"To", "to", e.to},
		{"Cc", "cc", e.cc},
		{"Bcc", "bcc", e.bcc},
		{"Date", "date", e.date},
		{"Subject", "subject", e.subject},
	} {
		if value := strings.Join(strings.Fields(field.value), " "); value != "" {
			doc.Out.WriteListItem(0, "-", "**"+field.name+":** "+markdown.Escape(value))
			doc.SetMetadata(field.metadataKey, value)
		}
	}
}

// writeBodyText decodes and writes a plain text or HTML body.
func writeBodyText(doc *document.Document, data []byte, declaredCharset string, isHTML bool) error {
	body, err := charset.DecodeMarkup(doc, data, declaredCharset)
	switch {
	case err != nil:
		return err
	case isHTML:
		return text.WriteHTML(doc, body)
	}
	doc.Out.WriteRaw(markdown.Escape(strings.ReplaceAll(body, "\r\n", "\n")))
	return nil
}
