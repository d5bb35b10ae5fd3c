// Package epub reads the chapters of an untrusted EPUB file in spine order.
package epub

import (
	"cmp"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/text"
	"github.com/glovebox/glovebox/parser/internal/zipfile"
)

// Read parses the EPUB package in zr into doc.
func Read(doc *document.Document, zr *zipfile.Reader) error {
	doc.MediaType = "application/epub+zip"
	container, err := zr.ParseXML("META-INF/container.xml")
	if err != nil {
		return err
	}
	packageName := container.FindFirst("rootfile").Attr("full-path")
	packageRoot, err := zr.ParseXML(packageName)
	if err != nil {
		return err
	}
	doc.SetMetadataFromXML(packageRoot.FindFirst("metadata"))
	partNameByID := map[string]string{}
	for item := range packageRoot.FindFirst("manifest").FindAll("item") {
		partNameByID[item.Attr("id")] = zr.ResolveTarget(packageName, item.Attr("href"))
	}
	// encryption.xml also lists obfuscated fonts, so only an encrypted chapter indicates DRM.
	encryptedParts := map[string]bool{}
	for reference := range zr.ParseOptionalXML("META-INF/encryption.xml").FindAll("CipherReference") {
		encryptedParts[zr.ResolveTarget("", reference.Attr("URI"))] = true
	}
	startOffset := doc.Out.Len()
	for item := range packageRoot.FindFirst("spine").FindAll("itemref") {
		chapterName := partNameByID[item.Attr("idref")]
		if encryptedParts[chapterName] {
			return failure.NewUnsupportedCipher("DRM")
		}
		err := doc.ReadOptional("a chapter", func() error { return readChapter(doc, zr, chapterName) })
		if err = cmp.Or(err, doc.CheckAborted()); err != nil {
			return err
		}
	}
	if doc.Out.Len() == startOffset {
		doc.WarnIncompletef("no chapter in the EPUB spine contains text")
	}
	return nil
}

func readChapter(doc *document.Document, zr *zipfile.Reader, partName string) error {
	data, err := zr.ReadPart(partName)
	if err != nil {
		return err
	}
	source, err := charset.DecodeMarkup(doc, data, "")
	if err != nil || !strings.Contains(source, "<") {
		return err
	}
	return text.WriteHTML(doc, source)
}
