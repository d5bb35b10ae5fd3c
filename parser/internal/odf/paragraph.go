package odf

import (
	"cmp"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/markdown"
	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// writeList writes a text:list element. parentList supplies the numbering if the element has no list style.
func (r *contentReader) writeList(node *xmltree.Node, parentList *office.List, depth int) {
	list := cmp.Or(r.styles.listsByName[node.Attr("style-name")], parentList)
	if depth == 0 && node.Attr("continue-numbering") != "true" && node.Attr("continue-list") == "" {
		clear(list.ItemCounts[:])
	}
	for item := range node.Children() {
		needsMarker := item.Name == "list-item"
		for child := range item.Children() {
			switch {
			case child.Name == "list":
				r.writeList(child, list, depth+1)
			case needsMarker && (child.Name == "p" || child.Name == "h"):
				if level := min(depth, office.MaxListLevels-1); item.Attr("start-value") != "" {
					list.ItemCounts[level] = item.IntAttr("start-value", 1) - list.Levels[level].Start
				}
				r.writeParagraph(child, office.ParagraphStyle{ListMarker: list.AddItem(depth), ListDepth: depth})
				needsMarker = false
			default:
				r.writeBlock(child)
			}
		}
	}
}

func (r *contentReader) writeParagraph(node *xmltree.Node, style office.ParagraphStyle) {
	if node.Name == "h" {
		style.HeadingLevel = max(1, node.IntAttr("outline-level", 1))
		outline := r.styles.listsByName[outlineStyleName]
		if outline != nil && style.ListMarker == "" && node.Attr("is-list-header") != "true" {
			style.ListMarker = outline.AddItem(style.HeadingLevel - 1)
		}
	} else if node.Attr("style-name") == "Title" {
		style.HeadingLevel = 1
	}
	outerAnchoredNodes := r.anchoredNodes
	r.anchoredNodes = nil
	var inline markdown.Inline
	r.appendInline(node, office.RunStyle{}, &inline)
	style.WriteParagraph(r.doc.Out, inline.Flush())
	for _, anchored := range r.anchoredNodes {
		r.writeBlock(anchored)
	}
	r.anchoredNodes = outerAnchoredNodes
}

// appendInline appends the inline content of parent's children. inherited is the style of the enclosing element.
func (r *contentReader) appendInline(parent *xmltree.Node, inherited office.RunStyle, inline *markdown.Inline) {
	style := r.styles.resolveRunStyle(parent, inherited)
	for node := range parent.Children() {
		switch node.Name {
		case "":
			style.AppendRun(inline, strings.ReplaceAll(node.Text(), "\n", " "))
		case "s":
			inline.AppendText(" ")
		case "tab":
			inline.AppendText("\t")
		case "line-break":
			inline.AppendText("\n")
		case "a":
			var label markdown.Inline
			r.appendInline(node, style, &label)
			inline.AppendMarkup(markdown.FormatLink(label.Flush(), node.Attr("href")))
		case "note":
			inline.AppendMarkup(r.footnotes.AddNote("footnote", r.renderFlat(node.Child("note-body"))))
		case "annotation":
			inline.AppendMarkup(r.footnotes.AddNote("comment", r.renderAnnotation(node)))
		case "frame", "custom-shape", "g", "rect", "ellipse", "p", "h", "list":
			r.anchoredNodes = append(r.anchoredNodes, node)
		case "ruby-text", "script", "binary-data":
		default:
			r.appendInline(node, style, inline)
		}
	}
}
