// Package ooxml reads the Office Open XML formats (ECMA-376): DOCX, XLSX and PPTX.
// The package is untrusted, and external relationship targets are never fetched.
package ooxml

import (
	"cmp"
	"path"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
	"github.com/glovebox/glovebox/parser/internal/zipfile"
)

const mediaTypePrefix = "application/vnd.openxmlformats-officedocument."

// packagePart is a part of an OOXML package, with its relationships.
type packagePart struct {
	doc               *document.Document
	zr                *zipfile.Reader
	name              string
	relationships     []relationship
	relationshipsByID map[string]relationship
}

type relationship struct {
	// typeName is the last path segment of the relationship type, such as "slide".
	typeName string
	// target is a part name, or a URI if isExternal is true.
	target     string
	isExternal bool
}

// Read detects the format of the package in zr from its main part, and parses it into doc.
func Read(doc *document.Document, zr *zipfile.Reader) error {
	root := loadPart(doc, zr, "")
	for properties := range root.parseRelatedXML("core-properties").Children() {
		doc.SetMetadataFromXML(properties)
	}
	mainName := root.findRelatedName("officeDocument")
	if mainName == "" && zr.HasPart("word/document.xml") {
		mainName = "word/document.xml"
	}
	mainPart := root.openPart(mainName)
	normalizedName := zipfile.NormalizePartName(mainName)
	switch baseName := path.Base(normalizedName); {
	case strings.HasSuffix(baseName, ".bin"):
		doc.MediaType = "application/vnd.ms-excel.sheet.binary.macroEnabled.12"
		return failure.NewUnsupported("binary workbooks (XLSB) are not supported; save the file as XLSX")
	case strings.HasPrefix(baseName, "workbook") || mainPart.findRelatedName("worksheet") != "":
		return mainPart.readXLSX()
	case strings.HasPrefix(baseName, "presentation"):
		return mainPart.readPPTX()
	case mainName != "" && !strings.HasPrefix(normalizedName, "visio/"):
		return mainPart.readDOCX()
	}
	return failure.NewUnsupported("OOXML main part %q is not a document, workbook or presentation", mainName)
}

// loadPart reads the relationships of the named part. The name "" selects the package's own relationships.
func loadPart(doc *document.Document, zr *zipfile.Reader, name string) *packagePart {
	part := &packagePart{doc: doc, zr: zr, name: name, relationshipsByID: map[string]relationship{}}
	directory, baseName := path.Split(name)
	for node := range zr.ParseOptionalXML(directory + "_rels/" + baseName + ".rels").FindAll("Relationship") {
		rel := relationship{
			typeName:   path.Base(node.Attr("Type")),
			target:     node.Attr("Target"),
			isExternal: node.Attr("TargetMode") == "External",
		}
		if !rel.isExternal {
			rel.target = zr.ResolveTarget(name, rel.target)
		}
		part.relationships = append(part.relationships, rel)
		part.relationshipsByID[node.Attr("Id")] = rel
	}
	return part
}

// openPart loads another part of the same package.
func (p *packagePart) openPart(name string) *packagePart { return loadPart(p.doc, p.zr, name) }

// listRelatedNames returns the internal targets of the relationships of type typeName.
func (p *packagePart) listRelatedNames(typeName string) (names []string) {
	for _, rel := range p.relationships {
		if rel.typeName == typeName && !rel.isExternal {
			names = append(names, rel.target)
		}
	}
	return names
}

// findRelatedName returns the first result of listRelatedNames, or "".
func (p *packagePart) findRelatedName(typeName string) string {
	return cmp.Or(p.listRelatedNames(typeName)...)
}

// parseRelatedXML parses the first related part of type typeName, and returns nil if there is none.
func (p *packagePart) parseRelatedXML(typeName string) *xmltree.Node {
	return p.zr.ParseOptionalXML(p.findRelatedName(typeName))
}

// resolveTarget returns the target of the relationship in the r:id attribute of node.
func (p *packagePart) resolveTarget(node *xmltree.Node) string {
	return p.relationshipsByID[node.Attr(":id")].target
}

// attachEmbeddedObjects parses the part's embedded packages and OLE objects as attachments.
func (p *packagePart) attachEmbeddedObjects() error {
	for _, name := range append(p.listRelatedNames("package"), p.listRelatedNames("oleObject")...) {
		if err := p.zr.AttachPart(name); err != nil {
			return err
		}
	}
	return nil
}

// selectAlternateContent returns one branch of an AlternateContent element, whose branches have the same content.
func selectAlternateContent(node *xmltree.Node) *xmltree.Node {
	return cmp.Or(node.Child("Choice"), node.Child("Fallback"))
}
