package text

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"golang.org/x/net/html"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/markdown"
)

var (
	htmlStartPattern = regexp.MustCompile(`(?is)^(<\?.*?>\s*|<!--.*?-->\s*)*` +
		`<(!doctype\s+html|html|head|body|meta|title|link|style|script|` +
		`div|p|h[1-6]|table|ul|ol|a|b|br|span|font|center|img|section|article|main|header|nav|form|pre)[\s/>]`)
	// selfClosingTagPattern matches XHTML tags that an HTML parser would treat as containing the rest of the page.
	selfClosingTagPattern = regexp.MustCompile(`<(title|script|style|textarea|iframe|a)(\s[^<>]*)?/>`)
)

func isHTML(text string) bool {
	head := text[:min(len(text), document.SniffBytes)]
	if !strings.HasPrefix(head, "<") || !htmlStartPattern.MatchString(head) {
		return false
	}
	// A Markdown file can start with a tag, and HTML parsing would collapse its line breaks.
	return !strings.Contains(head, "\n\n#") || strings.Contains(strings.ToLower(head), "<html")
}

// WriteHTML converts source, which is HTML or XHTML, to Markdown and writes it to doc.
func WriteHTML(doc *document.Document, source string) error {
	if strings.Contains(source[:min(len(source), document.SniffBytes)], "/xhtml") {
		source = selfClosingTagPattern.ReplaceAllString(source, "<$1$2></$1>")
	}
	root, err := html.Parse(strings.NewReader(source))
	if err != nil {
		return fmt.Errorf("parse HTML: %w", err)
	}
	for node := range root.Descendants() {
		preprocessElement(doc, node)
	}
	converted, err := newConverter(doc).ConvertNode(root)
	if err != nil {
		return fmt.Errorf("convert HTML to Markdown: %w", err)
	}
	doc.Out.WriteRaw(string(converted))
	return nil
}

func newConverter(doc *document.Document) *converter.Converter {
	conv := converter.NewConverter(converter.WithPlugins(
		base.NewBasePlugin(),
		strikethrough.NewStrikethroughPlugin(),
		commonmark.NewCommonmarkPlugin(
			commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip),
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip),
		),
	))
	for _, name := range []string{"td", "th", "tr", "caption", "option", "summary"} {
		conv.Register.TagType(name, converter.TagTypeBlock, converter.PriorityEarly)
	}
	conv.Register.TagType("template", converter.TagTypeRemove, converter.PriorityEarly)
	conv.Register.RendererFor("table", converter.TagTypeBlock, newTableRenderer(doc), converter.PriorityEarly)
	conv.Register.RendererFor("img", converter.TagTypeInline, renderImage, converter.PriorityEarly)
	for _, name := range []string{"input", "textarea"} {
		conv.Register.RendererFor(name, converter.TagTypeInline, renderFormField, converter.PriorityEarly)
	}
	return conv
}

// preprocessElement extracts metadata from node, and normalizes superscripts, links and heading levels.
func preprocessElement(doc *document.Document, node *html.Node) {
	if node.Type != html.ElementNode {
		return
	}
	switch name := node.Data; {
	case name == "title" && node.Namespace == "":
		doc.SetMetadata("title", dom.CollectText(node))
	case name == "meta":
		switch key := strings.ToLower(dom.GetAttributeOr(node, "name", "")); key {
		case "author", "description", "keywords":
			doc.SetMetadata(key, dom.GetAttributeOr(node, "content", ""))
		}
	case name == "sup" && node.FirstChild != nil && node.FirstChild.Type == html.TextNode:
		node.FirstChild.Data = markdown.FormatSuperscript(node.FirstChild.Data)
	case name == "a":
		preprocessAnchor(node)
	case dom.NameIsHeading(name):
		node.Data = "h" + strconv.Itoa(doc.Out.AdjustHeadingLevel(int(name[1]-'0')))
	}
}

// preprocessAnchor removes every attribute of node except an href with an allowed scheme.
// It also inserts a space between adjacent links, which menus separate only with CSS.
func preprocessAnchor(node *html.Node) {
	next := node.NextSibling
	if next != nil && dom.NodeName(next) == "a" &&
		dom.GetAttributeOr(node, "href", "") != dom.GetAttributeOr(next, "href", "") {
		node.Parent.InsertBefore(&html.Node{Type: html.TextNode, Data: " "}, next)
	}
	node.Attr = slices.DeleteFunc(node.Attr, func(attr html.Attribute) bool {
		return attr.Key != "href" || !markdown.HasAllowedScheme(attr.Val)
	})
}

// renderImage writes only the alt text. The src attribute can be a multi-megabyte data URI or a tracking URL.
func renderImage(_ converter.Context, w converter.Writer, node *html.Node) converter.RenderStatus {
	_, _ = w.WriteString(strings.TrimSpace(markdown.FormatImagePlaceholder(dom.GetAttributeOr(node, "alt", ""))))
	return converter.RenderSuccess
}

// renderFormField writes the value of an input or textarea element.
func renderFormField(_ converter.Context, w converter.Writer, node *html.Node) converter.RenderStatus {
	value := dom.GetAttributeOr(node, "value", dom.CollectText(node))
	switch strings.ToLower(dom.GetAttributeOr(node, "type", "")) {
	case "checkbox", "radio":
		_, checked := dom.GetAttribute(node, "checked")
		value = markdown.FormatCheckbox(checked)
	case "hidden", "password":
		value = ""
	}
	if words := strings.Fields(value); len(words) > 0 {
		if node.NextSibling != nil {
			words = append(words, "") // The empty element makes Join append a trailing space.
		}
		_, _ = w.WriteString(markdown.Escape(strings.Join(words, " ")))
	}
	return converter.RenderSuccess
}
