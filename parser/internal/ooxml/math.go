package ooxml

import (
	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// appendMathObject appends an Office Math object, such as a fraction or a radical, in linear form.
func (s *wordStory) appendMathObject(node *xmltree.Node, inline *markdown.Inline) {
	properties := node.Child(node.Name + "Pr")
	getCharacter := func(propertyName, fallback string) string {
		if property := properties.Child(propertyName); property != nil {
			return property.Attr("val")
		}
		return fallback
	}
	if node.Name == "nary" {
		inline.AppendText(getCharacter("chr", "∫"))
	}
	for operand := range node.Children() {
		delimiters := office.LookupOperandDelimiters(operand.Name)
		switch {
		case operand.Text() == "":
			continue
		case operand.Name == "e" && node.Name == "rad":
			delimiters = office.LookupOperandDelimiters("radicand")
		case operand.Name == "e" && node.Name == "d":
			delimiters = office.Delimiters{Open: getCharacter("begChr", "("), Close: getCharacter("endChr", ")")}
		}
		inline.AppendText(delimiters.Open)
		s.appendInline(operand, inline)
		inline.AppendText(delimiters.Close)
	}
}
