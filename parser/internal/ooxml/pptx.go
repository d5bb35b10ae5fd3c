package ooxml

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

func (p *packagePart) readPPTX() error {
	p.doc.MediaType = mediaTypePrefix + "presentationml.presentation"
	presentation, err := p.zr.ParseXML(p.name)
	if err != nil {
		return err
	}
	slideReferences := slices.Collect(presentation.FindFirst("sldIdLst").FindAll("sldId"))
	if err := p.doc.SetPageCount(len(slideReferences)); err != nil {
		return err
	}
	startOffset := p.doc.Out.Len()
	for i, reference := range slideReferences {
		err := p.doc.ReadOptional("slide "+strconv.Itoa(i+1), func() error {
			return p.openPart(p.resolveTarget(reference)).writeSlide(i + 1)
		})
		if err = cmp.Or(err, p.doc.CheckAborted()); err != nil {
			return err
		}
	}
	return p.zr.AttachImages("media", office.HasTextAfter(p.doc.Out, startOffset))
}

// writeSlide writes the slide part p, with its notes, comments and embedded objects.
func (p *packagePart) writeSlide(slideNumber int) error {
	slide, err := p.zr.ParseXML(p.name)
	if err != nil {
		return err
	}
	shapeTree := slide.FindFirst("spTree")
	title := findTitleShape(shapeTree)
	hidden := slide.Child("sld").Attr("show") == "0"
	office.WriteSlideHeading(p.doc.Out, slideNumber, p.renderDrawingText(title), hidden)
	p.writeShapes(shapeTree, title, true)
	notes := p.openPart(p.findRelatedName("notesSlide"))
	p.doc.WriteSection(3, office.SpeakerNotesTitle, func() {
		notes.writeShapes(p.zr.ParseOptionalXML(notes.name).FindFirst("spTree"), nil, false)
	})
	p.doc.WriteSection(3, "Comments", p.writeSlideComments)
	return p.attachEmbeddedObjects()
}

func findTitleShape(shapeTree *xmltree.Node) *xmltree.Node {
	for shape := range shapeTree.FindAll("sp") {
		switch findPlaceholder(shape).Attr("type") {
		case "title", "ctrTitle":
			return shape
		}
	}
	return nil
}

func (p *packagePart) writeSlideComments() {
	for comment := range p.parseRelatedXML("comments").FindAll("cm") {
		p.doc.Out.WriteListItem(0, "-", markdown.Escape(comment.Child("text").Text()))
		for paragraph := range comment.FindAll("p") {
			p.doc.Out.WriteListItem(0, "-", p.renderDrawingParagraph(paragraph))
		}
	}
}
