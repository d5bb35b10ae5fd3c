package ooxml

import (
	"cmp"

	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// wordStyles holds the styles and numbering instances that paragraphs refer to by ID.
type wordStyles struct {
	stylesByID     map[string]*xmltree.Node
	numberingsByID map[string]*numberingInstance
}

// numberingInstance is a w:num element. Instances of one abstract definition share
// its list, and so continue each other's numbering unless an instance restarts it.
type numberingInstance struct {
	list *office.List
	// startOverrides maps a level to the number at which it restarts. An entry is removed when it is applied.
	startOverrides map[int]int
}

func parseWordStyles(stylesPart, numberingPart *xmltree.Node) *wordStyles {
	s := &wordStyles{stylesByID: map[string]*xmltree.Node{}, numberingsByID: map[string]*numberingInstance{}}
	for style := range stylesPart.FindAll("style") {
		s.stylesByID[style.Attr("styleId")] = style
	}
	listsByAbstractID := parseAbstractNumberings(numberingPart)
	for node := range numberingPart.FindAll("num") {
		list := cmp.Or(listsByAbstractID[node.Child("abstractNumId").Attr("val")], &office.List{})
		if node.FindFirst("lvl") != nil {
			list = &office.List{Levels: list.Levels}
			defineListLevels(list, node)
		}
		instance := &numberingInstance{list: list, startOverrides: map[int]int{}}
		for override := range node.FindAll("lvlOverride") {
			if start := override.Child("startOverride"); start != nil {
				instance.startOverrides[override.IntAttr("ilvl", 0)] = start.IntAttr("val", 1)
			}
		}
		s.numberingsByID[node.Attr("numId")] = instance
	}
	return s
}

// parseAbstractNumberings returns the list for each abstractNumId. Definitions that link to one style share a list.
func parseAbstractNumberings(numberingPart *xmltree.Node) map[string]*office.List {
	listsByAbstractID := map[string]*office.List{}
	listsByStyleID := map[string]*office.List{}
	for definition := range numberingPart.FindAll("abstractNum") {
		styleID := cmp.Or(definition.Child("styleLink"), definition.Child("numStyleLink")).Attr("val")
		list := cmp.Or(listsByStyleID[styleID], &office.List{})
		if styleID != "" {
			listsByStyleID[styleID] = list
		}
		defineListLevels(list, definition)
		listsByAbstractID[definition.Attr("abstractNumId")] = list
	}
	return listsByAbstractID
}

func defineListLevels(list *office.List, definition *xmltree.Node) {
	for level := range definition.FindAll("lvl") {
		if depth := level.IntAttr("ilvl", 0); depth >= 0 && depth < office.MaxListLevels {
			list.Levels[depth] = office.ListLevel{
				NumberFormat: cmp.Or(level.FindFirst("numFmt").Attr("val"), "decimal"),
				LevelText:    level.Child("lvlText").Attr("val"),
				Start:        level.Child("start").IntAttr("val", 1),
			}
		}
	}
}

// resolveParagraphStyle resolves a paragraph's properties through its style's
// basedOn chain. If the paragraph is a list item, it also advances the list's numbering.
func (s *wordStyles) resolveParagraphStyle(properties *xmltree.Node) office.ParagraphStyle {
	const maxInheritanceDepth, bodyTextOutlineLevel = 20, 9
	styleID := properties.Child("pStyle").Attr("val")
	style := s.stylesByID[styleID]
	resolved := office.ParagraphStyle{
		HeadingLevel: office.ParseHeadingLevel(cmp.Or(style.Child("name").Attr("val"), styleID)),
	}
	var outlineLevel, numberingID, listLevel *xmltree.Node
	for range maxInheritanceDepth {
		outlineLevel = cmp.Or(outlineLevel, properties.Child("outlineLvl"))
		numberingID = cmp.Or(numberingID, properties.Child("numPr", "numId"))
		listLevel = cmp.Or(listLevel, properties.Child("numPr", "ilvl"))
		if style == nil {
			break
		}
		properties = style.Child("pPr")
		style = s.stylesByID[style.Child("basedOn").Attr("val")]
	}
	level := outlineLevel.IntAttr("val", bodyTextOutlineLevel)
	if resolved.HeadingLevel == 0 && level >= 0 && level < bodyTextOutlineLevel {
		resolved.HeadingLevel = level + 1
	}
	if instance := s.numberingsByID[numberingID.Attr("val")]; instance != nil {
		resolved.ListDepth = max(0, min(listLevel.IntAttr("val", 0), office.MaxListLevels-1))
		resolved.ListMarker = instance.addItem(resolved.ListDepth)
	}
	return resolved
}

// addItem applies a pending start override for depth, and returns the label of the next item.
func (n *numberingInstance) addItem(depth int) string {
	if start, found := n.startOverrides[depth]; found {
		n.list.ItemCounts[depth] = 0
		n.list.Levels[depth].Start = start
		delete(n.startOverrides, depth)
	}
	return n.list.AddItem(depth)
}
