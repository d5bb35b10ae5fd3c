package parser

import (
	"github.com/glovebox/glovebox/parser/internal/archive"
	"github.com/glovebox/glovebox/parser/internal/cfb"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/epub"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/mail"
	"github.com/glovebox/glovebox/parser/internal/odf"
	"github.com/glovebox/glovebox/parser/internal/ooxml"
	"github.com/glovebox/glovebox/parser/internal/zipfile"
)

// readZIP detects the format of a ZIP file from its entry names and calls the reader for that format.
func readZIP(doc *document.Document, data []byte) error {
	doc.MediaType = "application/zip"
	zr, err := zipfile.NewReader(doc, data)
	if err != nil {
		return err
	}
	switch {
	case zr.HasPart("[Content_Types].xml") && zr.HasPart("_rels/.rels"), zr.HasPart("word/document.xml"):
		return ooxml.Read(doc, zr)
	case zr.HasPart("META-INF/container.xml") && !zr.HasPart("content.xml"):
		return epub.Read(doc, zr)
	case zr.HasPart("content.xml") && (zr.HasPart("mimetype") || zr.HasPart("META-INF/manifest.xml")),
		zr.HasPart("encrypted-package") && zr.HasPart("mimetype"):
		return odf.Read(doc, zr, readZIP)
	}
	return archive.ReadZIP(doc, zr)
}

// readCompoundFile reads a compound file: an encrypted OOXML package, or a format that readStorage detects.
func readCompoundFile(doc *document.Document, data []byte) error {
	doc.MediaType = "application/x-ole-storage"
	root, err := cfb.Open(data)
	if err != nil {
		return err
	}
	if !root.HasStream("EncryptedPackage") {
		return readStorage(doc, root)
	}
	doc.MediaType = "application/x-ooxml-encrypted"
	plaintext, err := cfb.DecryptPackage(data, root, doc.Password())
	if err != nil {
		return err
	}
	return readZIP(doc, plaintext)
}

// readStorage detects the format of storage from its stream names and calls the reader for that format.
// It is the cfb.StorageReader of embedded objects.
func readStorage(doc *document.Document, storage *cfb.Storage) error {
	switch {
	case storage.HasStream("WordDocument"):
		return cfb.ReadDOC(doc, storage, readStorage)
	case storage.HasStream("Workbook"), storage.HasStream("Book"):
		return cfb.ReadXLS(doc, storage, readStorage)
	case storage.HasStream("PowerPoint Document"):
		return cfb.ReadPPT(doc, storage)
	case mail.IsMSG(storage):
		return mail.ReadMSG(doc, storage, readStorage)
	case storage.HasStream("Ole10Native"), storage.HasStream("CONTENTS") && doc.IsNested(), storage.HasStream("Package"):
		return cfb.ReadEmbeddedFile(doc, storage)
	}
	return failure.NewUnsupported("the OLE compound file has no Word, Excel, PowerPoint or Outlook stream")
}
