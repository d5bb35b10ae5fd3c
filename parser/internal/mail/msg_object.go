package mail

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/cfb"
	"github.com/glovebox/glovebox/parser/internal/charset"
)

const propertyStreamName = "__properties_version1.0"

// Sizes of the property stream's header for each kind of object ([MS-OXMSG] 2.4.1).
const (
	topLevelHeaderBytes        = 32
	embeddedMessageHeaderBytes = 24
	childObjectHeaderBytes     = 8
)

// Property IDs of [MS-OXPROPS].
const (
	pidTagClientSubmitTime    = 0x0039
	pidTagSubject             = 0x0037
	pidTagRecipientType       = 0x0C15
	pidTagSenderName          = 0x0C1A
	pidTagSenderEmailAddress  = 0x0C1F
	pidTagDisplayBcc          = 0x0E02
	pidTagDisplayCc           = 0x0E03
	pidTagDisplayTo           = 0x0E04
	pidTagMessageDeliveryTime = 0x0E06
	pidTagBody                = 0x1000
	pidTagRTFCompressed       = 0x1009
	pidTagHTML                = 0x1013
	pidTagDisplayName         = 0x3001
	pidTagEmailAddress        = 0x3003
	pidTagAttachData          = 0x3701
	pidTagAttachFilename      = 0x3704
	pidTagAttachLongFilename  = 0x3707
	pidTagAttachMIMETag       = 0x370E
	pidTagSMTPAddress         = 0x39FE
	pidTagInternetCodePage    = 0x3FDE
	pidTagMessageCodePage     = 0x3FFD
	pidTagSenderSMTPAddress   = 0x5D01
)

// Property types of [MS-OXCDATA].
const (
	ptypObject  = 0x000D
	ptypString8 = 0x001E
	ptypString  = 0x001F
	ptypBinary  = 0x0102
)

// msgObject is a Message, Recipient or Attachment object.
type msgObject struct {
	storage *cfb.Storage
	// fixedValues maps the ID of each fixed-length property, such as an integer or a time, to its 8-byte value.
	fixedValues map[int][]byte
	// encoding decodes ptypString8 properties.
	encoding encoding.Encoding
}

func openMSGObject(storage *cfb.Storage, headerBytes int, enc encoding.Encoding) msgObject {
	const entryBytes = 16
	object := msgObject{storage: storage, fixedValues: map[int][]byte{}, encoding: enc}
	entries, _ := storage.ReadStream(propertyStreamName) // String properties are readable without this stream.
	for offset := headerBytes; offset+entryBytes <= len(entries); offset += entryBytes {
		object.fixedValues[binread.Uint16(entries, offset+2)] = entries[offset+8 : offset+entryBytes]
	}
	return object
}

func formatStreamName(propertyID, propertyType int) string {
	return fmt.Sprintf("__substg1.0_%04X%04X", propertyID, propertyType)
}

// readInt returns 0 if the property is missing.
func (o msgObject) readInt(propertyID int) int {
	if o.fixedValues[propertyID] == nil {
		return 0
	}
	return binread.Uint32(o.fixedValues[propertyID], 0)
}

// readString returns "" if the property is missing.
func (o msgObject) readString(propertyID int) string {
	if data, err := o.storage.ReadStream(formatStreamName(propertyID, ptypString)); err == nil {
		return strings.TrimRight(binread.DecodeUTF16(data), "\x00")
	}
	data, _ := o.storage.ReadStream(formatStreamName(propertyID, ptypString8))
	return strings.TrimRight(charset.DecodeBytes(o.encoding, data), "\x00")
}

func (o msgObject) hasBinary(propertyID int) bool {
	return o.storage.HasStream(formatStreamName(propertyID, ptypBinary))
}

func (o msgObject) readBinary(propertyID int) ([]byte, error) {
	return o.storage.ReadStream(formatStreamName(propertyID, ptypBinary))
}

// formatMailbox returns "name <address>". It omits an Exchange address, which is an X.500 distinguished name.
func (o msgObject) formatMailbox(nameID, smtpAddressID, emailAddressID int) string {
	name := o.readString(nameID)
	address := cmp.Or(o.readString(smtpAddressID), o.readString(emailAddressID))
	if !strings.Contains(address, "@") || name == "" || strings.Contains(name, address) {
		return cmp.Or(name, address)
	}
	return name + " <" + address + ">"
}
