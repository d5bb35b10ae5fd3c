package odf

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// outlineStyleName is the name of the list style that numbers headings.
const outlineStyleName = "Outline"

// styleTable holds the styles that content refers to by name.
type styleTable struct {
	// listsByName holds the levels and the current numbering of each list style.
	listsByName     map[string]*office.List
	runStylesByName map[string]office.RunStyle
}

func newStyleTable() styleTable {
	return styleTable{listsByName: map[string]*office.List{}, runStylesByName: map[string]office.RunStyle{}}
}

// addStyles adds the list and text styles under root.
func (t styleTable) addStyles(root *xmltree.Node) {
	for _, elementName := range []string{"list-style", "outline-style"} {
		for style := range root.FindAll(elementName) {
			t.listsByName[cmp.Or(style.Attr("name"), outlineStyleName)] = parseListStyle(style)
		}
	}
	for style := range root.FindAll("style") {
		runStyle := t.runStylesByName[style.Attr("parent-style-name")]
		properties := style.Child("text-properties")
		if position := properties.Attr("text-position"); position != "" {
			runStyle.Superscript = strings.HasPrefix(position, "super") || position[0] > '0' && position[0] <= '9'
		}
		if lineStyle := properties.Attr("text-line-through-style"); lineStyle != "" {
			runStyle.Strikethrough = lineStyle != "none"
		}
		if fontName := cmp.Or(properties.Attr("font-name"), properties.Attr("font-family")); fontName != "" {
			runStyle.SymbolFont = office.LookupSymbolFont(fontName)
		}
		t.runStylesByName[style.Attr("name")] = runStyle
	}
}

// resolveRunStyle combines the style of node with inherited, the style of its parent. The font is not inherited.
func (t styleTable) resolveRunStyle(node *xmltree.Node, inherited office.RunStyle) office.RunStyle {
	style := t.runStylesByName[node.Attr("style-name")]
	style.Superscript = style.Superscript || inherited.Superscript
	style.Strikethrough = style.Strikethrough || inherited.Strikethrough
	return style
}

func parseListStyle(style *xmltree.Node) *office.List {
	numberFormats := map[string]string{
		"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman", "": "none",
	}
	list := &office.List{}
	for node := range style.Children() {
		level := node.IntAttr("level", 0)
		isNumbered := node.Name == "list-level-style-number" || node.Name == "outline-level-style"
		if level < 1 || level > office.MaxListLevels || !isNumbered {
			continue
		}
		var placeholders []string
		for displayed := max(1, level-node.IntAttr("display-levels", 1)+1); displayed <= level; displayed++ {
			placeholders = append(placeholders, "%"+strconv.Itoa(displayed))
		}
		list.Levels[level-1] = office.ListLevel{
			NumberFormat: cmp.Or(numberFormats[node.Attr("num-format")], "decimal"),
			LevelText:    node.Attr("num-prefix") + strings.Join(placeholders, ".") + node.Attr("num-suffix"),
			Start:        node.IntAttr("start-value", 1),
		}
	}
	return list
}
