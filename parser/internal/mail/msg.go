package mail

import (
	"cmp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/cfb"
	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/rtf"
	"github.com/glovebox/glovebox/parser/internal/text"
)

// Values of pidTagRecipientType.
const (
	recipientTo  = 1
	recipientCc  = 2
	recipientBcc = 3
)

// IsMSG reports whether storage holds an Outlook message.
func IsMSG(storage *cfb.Storage) bool { return storage.HasStream(propertyStreamName) }

// ReadMSG parses an Outlook message ([MS-OXMSG]). readObject parses the OLE objects that are attached to it.
func ReadMSG(doc *document.Document, storage *cfb.Storage, readObject cfb.StorageReader) error {
	return readMessageObject(doc, storage, topLevelHeaderBytes, readObject)
}

func readMessageObject(
	doc *document.Document, storage *cfb.Storage, headerBytes int, readObject cfb.StorageReader,
) error {
	doc.MediaType = "application/vnd.ms-outlook"
	message := openMSGObject(storage, headerBytes, nil)
	codePage := cmp.Or(message.readInt(pidTagMessageCodePage), message.readInt(pidTagInternetCodePage))
	message.encoding = charset.LookupCodePage(codePage)
	writeEnvelope(doc, readMSGEnvelope(message))
	if err := doc.ReadOptional("the message body", func() error { return writeMSGBody(doc, message) }); err != nil {
		return err
	}
	for _, child := range storage.ListChildren("__attach_version1.0_") {
		attachment := openMSGObject(child, childObjectHeaderBytes, message.encoding)
		name := cmp.Or(
			attachment.readString(pidTagAttachLongFilename),
			attachment.readString(pidTagAttachFilename),
			attachment.readString(pidTagDisplayName),
		)
		err := doc.ReadAttachment(name, func(nested *document.Document) error {
			return readMSGAttachment(nested, attachment, readObject)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func readMSGEnvelope(message msgObject) envelope {
	mailboxesByType := map[int][]string{}
	for _, child := range message.storage.ListChildren("__recip_version1.0_") {
		recipient := openMSGObject(child, childObjectHeaderBytes, message.encoding)
		recipientType := cmp.Or(recipient.readInt(pidTagRecipientType)&3, recipientTo)
		mailbox := recipient.formatMailbox(pidTagDisplayName, pidTagSMTPAddress, pidTagEmailAddress)
		mailboxesByType[recipientType] = append(mailboxesByType[recipientType], mailbox)
	}
	formatRecipients := func(recipientType, fallbackPropertyID int) string {
		return cmp.Or(strings.Join(mailboxesByType[recipientType], ", "), message.readString(fallbackPropertyID))
	}
	e := envelope{
		subject: message.readString(pidTagSubject),
		from:    message.formatMailbox(pidTagSenderName, pidTagSenderSMTPAddress, pidTagSenderEmailAddress),
		to:      formatRecipients(recipientTo, pidTagDisplayTo),
		cc:      formatRecipients(recipientCc, pidTagDisplayCc),
		bcc:     formatRecipients(recipientBcc, pidTagDisplayBcc),
	}
	for _, propertyID := range []int{pidTagClientSubmitTime, pidTagMessageDeliveryTime} {
		if value := message.fixedValues[propertyID]; value != nil {
			e.date = cmp.Or(e.date, document.FormatTime(binread.DecodeFiletime(value)))
		}
	}
	return e
}

// writeMSGBody writes the first body that has text, in the order HTML, plain text, RTF.
func writeMSGBody(doc *document.Document, message msgObject) error {
	startOffset := doc.Out.Len()
	if data, err := message.readBinary(pidTagHTML); err == nil {
		declaredCharset := ""
		if codePage := message.readInt(pidTagInternetCodePage); codePage != 0 {
			declaredCharset, _ = htmlindex.Name(charset.LookupCodePage(codePage))
		}
		if err := writeBodyText(doc, data, declaredCharset, true); err == nil && doc.Out.Len() > startOffset {
			return nil
		}
	}
	if source := message.readString(pidTagHTML); source != "" {
		if err := text.WriteHTML(doc, source); err == nil && doc.Out.Len() > startOffset {
			return nil
		}
	}
	if body := message.readString(pidTagBody); strings.TrimSpace(body) != "" || !message.hasBinary(pidTagRTFCompressed) {
		return writeBodyText(doc, []byte(body), "", false)
	}
	data, err := message.readBinary(pidTagRTFCompressed)
	if err != nil {
		return err
	}
	return rtf.WriteContent(doc, rtf.Decompress(data))
}

func readMSGAttachment(doc *document.Document, attachment msgObject, readObject cfb.StorageReader) error {
	if embedded := attachment.storage.FindChild(formatStreamName(pidTagAttachData, ptypObject)); embedded != nil {
		if IsMSG(embedded) {
			return readMessageObject(doc, embedded, embeddedMessageHeaderBytes, readObject)
		}
		return readObject(doc, embedded)
	}
	if !attachment.hasBinary(pidTagAttachData) {
		return failure.NewUnsupported("the attachment is a link: the message has no PidTagAttachDataBinary stream for it")
	}
	data, err := attachment.readBinary(pidTagAttachData)
	if err != nil {
		return err
	}
	// Outlook stores a signed message as one attachment that contains the complete MIME entity.
	if attachment.readString(pidTagAttachMIMETag) == "multipart/signed" {
		return readEML(doc, data)
	}
	return doc.Parse(data, "")
}
