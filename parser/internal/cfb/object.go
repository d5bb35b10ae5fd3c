package cfb

import (
	"bytes"

	"golang.org/x/text/encoding/charmap"

	"github.com/glovebox/glovebox/parser/internal/binread"
	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
)

// ReadEmbeddedFile parses the file in the Ole10Native, Package or CONTENTS stream of an OLE object.
func ReadEmbeddedFile(doc *document.Document, storage *Storage) error {
	const packagerSignature = 2
	if !storage.HasStream("Ole10Native") {
		data, err := storage.ReadStream("Package", "CONTENTS")
		if err != nil {
			return err
		}
		return doc.Parse(data, "")
	}
	data, err := storage.ReadStream("Ole10Native")
	if err != nil {
		return err
	}
	if binread.Uint16(data, 4) != packagerSignature { // The stream holds raw image or audio data with no file name.
		return doc.Parse(data[4:], "")
	}
	return attachPackagerObject(doc, data[4:])
}

// attachPackagerObject parses the file inside a Windows Object Packager object as an attachment.
func attachPackagerObject(doc *document.Document, data []byte) error {
	fields := bytes.SplitN(data[2:], []byte{0}, 3) // The fields are the label, the source path and the remainder.
	label := charset.DecodeBytes(charmap.Windows1252, fields[0])
	content := fields[2][8+binread.Uint32(fields[2], 4):]
	return doc.ReadAttachment(label, func(nested *document.Document) error {
		return nested.Parse(content[4:4+binread.Uint32(content, 0)], "")
	})
}

// ReadOLE1Object parses an OLE 1.0 EmbeddedObject ([MS-OLEDS] 2.2.5), the format that RTF uses.
func ReadOLE1Object(doc *document.Document, data []byte) error {
	const formatIDEmbedded = 2
	if formatID := binread.Uint32(data, 4); formatID != formatIDEmbedded {
		return failure.NewUnsupported("the OLE object is a link with no embedded content (FormatID %d)", formatID)
	}
	// ClassName, TopicName, ItemName and NativeData each have a 4-byte length prefix.
	var fields [4][]byte
	data = data[8:]
	for i := range fields {
		end := 4 + binread.Uint32(data, 0)
		fields[i] = data[4:end]
		data = data[end:]
	}
	className := fields[0]
	nativeData := fields[3]
	if string(className) == "Package\x00" {
		return attachPackagerObject(doc, nativeData)
	}
	return doc.Parse(nativeData, "")
}

// attachObjects parses each of objects as an attachment.
func attachObjects(doc *document.Document, objects []*Storage, readObject StorageReader) error {
	for _, object := range objects {
		err := doc.ReadAttachment("embedded object", func(nested *document.Document) error {
			return readObject(nested, object)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
