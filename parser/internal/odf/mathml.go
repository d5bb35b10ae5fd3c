package odf

import (
	"cmp"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/office"
	"github.com/glovebox/glovebox/parser/internal/xmltree"
)

// operandRolesByElement lists, for each MathML element, the office.LookupOperandDelimiters role of its children.
var operandRolesByElement = map[string][]string{
	"mfrac":      {"num", "den"},
	"msup":       {"", "sup"},
	"msub":       {"", "sub"},
	"msubsup":    {"", "sub", "sup"},
	"munder":     {"", "sub"},
	"munderover": {"", "sub", "sup"},
	"mroot":      {"radicand", "deg"},
}

// renderMathML returns the source annotation of an equation if it has one, and its linear form otherwise.
func renderMathML(node *xmltree.Node) string {
	if node.Name == "" || node.Child("annotation") != nil {
		return strings.TrimSpace(cmp.Or(node.Child("annotation"), node).Text())
	}
	var linear strings.Builder
	roles := operandRolesByElement[node.Name]
	for child := range node.Children() {
		var delimiters office.Delimiters
		if child.Name != "" && len(roles) > 0 {
			delimiters = office.LookupOperandDelimiters(roles[0])
			roles = roles[1:]
		}
		linear.WriteString(delimiters.Open + renderMathML(child) + delimiters.Close)
	}
	if node.Name == "msqrt" {
		delimiters := office.LookupOperandDelimiters("radicand")
		return delimiters.Open + linear.String() + delimiters.Close
	}
	return linear.String()
}
