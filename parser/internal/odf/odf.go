// Package odf reads OpenDocument text, spreadsheet, presentation and drawing
// files. The package is untrusted, including the cost parameters of its key derivation.
package odf

import (
	"cmp"
	"path"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
	"github.com/glovebox/glovebox/parser/internal/zipfile"
)

const mediaTypePrefix = "application/vnd.oasis.opendocument."

// contentReader reads the content.xml of a package or of an object that is embedded in it.
type contentReader struct {
	doc *document.Document
	zr  *zipfile.Reader
	// directory is the location of content.xml in the package, or "" for the main document.
	directory string
	styles    styleTable
	// anchoredNodes holds the frames and shapes of the current paragraph, which are written after it.
	anchoredNodes []*xmltree.Node
	footnotes     office.Footnotes
	slideCount    int
}

// Read parses the OpenDocument package in zr into doc. If the whole package
// is encrypted, Read calls readInnerPackage with the decrypted ZIP file.
func Read(doc *document.Document, zr *zipfile.Reader, readInnerPackage func(*document.Document, []byte) error) error {
	doc.MediaType = detectMediaType(zr)
	if err := configureDecryption(doc, zr); err != nil {
		return err
	}
	if zr.HasPart("encrypted-package") {
		innerPackage, err := zr.ReadPart("encrypted-package")
		if err != nil {
			return err
		}
		return readInnerPackage(doc, innerPackage)
	}
	meta := zr.ParseOptionalXML("meta.xml").FindFirst("meta")
	doc.SetMetadata("author", meta.Child("initial-creator").Text())
	doc.SetMetadataFromXML(meta)
	doc.PageCount = max(0, meta.Child("document-statistic").IntAttr("page-count", 0))

	r := &contentReader{doc: doc, zr: zr, styles: newStyleTable()}
	stylesRoot := zr.ParseOptionalXML("styles.xml")
	r.styles.addStyles(stylesRoot)
	startOffset := doc.Out.Len()
	r.writeHeadersOrFooters(stylesRoot, "Header")
	if err := r.readContent(); err != nil {
		return err
	}
	r.writeHeadersOrFooters(stylesRoot, "Footer")
	r.footnotes.WriteNotes(doc.Out)
	pageCountErr := doc.SetPageCount(cmp.Or(r.slideCount, doc.PageCount))
	imagesErr := zr.AttachImages("pictures", office.HasTextAfter(doc.Out, startOffset))
	return cmp.Or(pageCountErr, imagesErr)
}

// detectMediaType returns the type that the mimetype part declares, or the text type by default.
func detectMediaType(zr *zipfile.Reader) string {
	declared, _ := zr.ReadPart("mimetype") // The content is readable without this part.
	for _, subtype := range []string{"spreadsheet", "presentation", "graphics"} {
		if strings.HasPrefix(string(declared), mediaTypePrefix+subtype) {
			return mediaTypePrefix + subtype
		}
	}
	return mediaTypePrefix + "text"
}

func (r *contentReader) isSpreadsheet() bool { return r.doc.MediaType == mediaTypePrefix+"spreadsheet" }

// writeHeadersOrFooters writes the distinct headers or footers of a text document. label is "Header" or "Footer".
func (r *contentReader) writeHeadersOrFooters(stylesRoot *xmltree.Node, label string) {
	if r.doc.MediaType != mediaTypePrefix+"text" { // Spreadsheets have default footers such as "Page 1".
		return
	}
	var distinct office.HeaderFooterSet
	for masterPage := range stylesRoot.FindAll("master-page") {
		for child := range masterPage.Children() {
			if strings.HasPrefix(child.Name, strings.ToLower(label)) && child.Attr("display") != "false" {
				distinct.AddText(label, r.renderFlat(child))
			}
		}
	}
	distinct.WriteParagraphs(r.doc.Out)
}

func (r *contentReader) readContent() error {
	partName := path.Join(r.directory, "content.xml")
	if r.directory == "" && r.isSpreadsheet() {
		return r.readSheets(partName)
	}
	subtreeNames := []string{
		"automatic-styles", "tracked-changes", "p", "h", "list", "table", "page", "frame", "annotation", "math",
	}
	return r.zr.WalkXML(partName, subtreeNames, r.writeBlock)
}

// renderFlat returns the children of parent as plain lines.
func (r *contentReader) renderFlat(parent *xmltree.Node) string {
	return r.doc.CaptureFlat(func() { r.writeBlocks(parent) })
}

func (r *contentReader) writeBlocks(parent *xmltree.Node) {
	for node := range parent.Children() {
		r.writeBlock(node)
	}
}

func (r *contentReader) writeBlock(node *xmltree.Node) {
	switch node.Name {
	case "automatic-styles":
		r.styles.addStyles(node)
	case "p", "h":
		r.writeParagraph(node, office.ParagraphStyle{})
	case "list":
		r.writeList(node, &office.List{}, 0)
	case "table":
		r.writeTable(node)
	case "page":
		r.writeSlide(node)
	case "frame":
		if node.Attr("class") != "page-number" {
			r.writeBlocks(node)
			altText := cmp.Or(node.Child("desc").Text(), node.Child("title").Text())
			r.doc.Out.WriteParagraph(markdown.FormatImagePlaceholder(altText))
		}
	case "object", "object-ole":
		r.writeObject(node)
	case "math":
		r.doc.Out.WriteParagraph(markdown.Escape(renderMathML(node)))
	case "annotation":
		r.doc.Out.WriteParagraph("**Comment:** " + r.renderAnnotation(node))
	case "tracked-changes", "notes":
	default:
		r.writeBlocks(node)
	}
}

func (r *contentReader) renderAnnotation(node *xmltree.Node) string {
	return office.FormatComment(node.Child("creator").Text(), r.renderFlat(node))
}

// writeObject writes an embedded chart, formula or document. It discards a fatal
// error, because the same error recurs and is returned at the next part or element.
func (r *contentReader) writeObject(node *xmltree.Node) {
	name := strings.Trim(path.Join(r.directory, strings.TrimPrefix(node.Attr("href"), "#")), "/")
	switch {
	case r.zr.HasPart(name):
		_ = r.zr.AttachPart(name)
	case strings.HasPrefix(name, r.directory) && len(name) > len(r.directory) && r.zr.HasPart(name+"/content.xml"):
		embedded := &contentReader{doc: r.doc, zr: r.zr, directory: name, styles: newStyleTable(), footnotes: r.footnotes}
		_ = r.doc.ReadOptional("an embedded object", embedded.readContent)
		r.footnotes = embedded.footnotes
	default:
		r.writeBlocks(node)
	}
}

func (r *contentReader) writeSlide(page *xmltree.Node) {
	var title *xmltree.Node
	for frame := range page.Children() {
		if frame.Attr("class") == "title" {
			title = frame
			break
		}
	}
	r.slideCount++
	titleText := r.renderFlat(title)
	office.WriteSlideHeading(r.doc.Out, r.slideCount, titleText, false)
	for node := range page.Children() {
		if node != title {
			r.writeBlock(node)
		}
	}
	r.doc.WriteSection(3, office.SpeakerNotesTitle, func() { r.writeBlocks(page.Child("notes")) })
}
