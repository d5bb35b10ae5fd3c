package xmltree

import (
	"bytes"
	"iter"
	"strconv"

	"github.com/orisano/gosax"
)

// Node is an element, or a text node if Name is empty. Every method treats a nil Node as a missing element.
type Node struct {
	// Name is the local name, without the namespace prefix.
	Name string

	// data is the unparsed attribute list of an element, or the content of a text node.
	data        []byte
	firstChild  *Node
	nextSibling *Node
}

// Children yields the child elements and text nodes of n.
func (n *Node) Children() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		if n == nil {
			return
		}
		for child := n.firstChild; child != nil && yield(child); {
			child = child.nextSibling
		}
	}
}

// Child returns the descendant at path, selecting the first child with each name.
func (n *Node) Child(path ...string) *Node {
	for _, name := range path {
		if n == nil {
			break
		}
		for n = n.firstChild; n != nil && n.Name != name; {
			n = n.nextSibling
		}
	}
	return n
}

// OnlyChild returns the child of n if there is exactly one, and nil otherwise.
func (n *Node) OnlyChild() *Node {
	if n == nil || n.firstChild == nil || n.firstChild.nextSibling != nil {
		return nil
	}
	return n.firstChild
}

// FindAll yields the descendants with the given name. It does not descend into a match.
func (n *Node) FindAll(name string) iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.yieldMatches(name, yield) }
}

// yieldMatches returns false as soon as yield does.
func (n *Node) yieldMatches(name string, yield func(*Node) bool) bool {
	for child := range n.Children() {
		if child.Name == name && !yield(child) || child.Name != name && !child.yieldMatches(name, yield) {
			return false
		}
	}
	return true
}

// FindFirst returns the first descendant with the given name, or nil.
func (n *Node) FindFirst(name string) *Node {
	for match := range n.FindAll(name) {
		return match
	}
	return nil
}

// Text returns the concatenated text of n and its descendants.
func (n *Node) Text() string {
	switch {
	case n == nil:
		return ""
	case n.Name == "":
		return string(n.data)
	case n.firstChild != nil && n.firstChild.nextSibling == nil:
		return n.firstChild.Text()
	}
	var text []byte
	for textNode := range n.FindAll("") {
		text = append(text, textNode.data...)
	}
	return string(text)
}

// Attr returns the value of the attribute with the given local name. A name that
// starts with a colon matches only a prefixed attribute: ":id" matches r:id.
func (n *Node) Attr(name string) string {
	value := n.findRawAttr(name)
	if bytes.IndexByte(value, '&') >= 0 {
		value = unescapeEntities(bytes.Clone(value), value)
	}
	return string(value)
}

// IntAttr returns the value of an integer attribute, or fallback if it is missing or invalid.
func (n *Node) IntAttr(name string, fallback int) int {
	value := n.findRawAttr(name)
	if len(value) == 0 {
		return fallback
	}
	number, err := strconv.Atoi(string(value))
	if err != nil {
		return fallback
	}
	return number
}

// Attrs yields the local name and raw value of each attribute. The slices have the same lifetime as n.
func (n *Node) Attrs() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		n.visitAttrs(func(qualifiedName, value []byte) bool { return yield(stripPrefix(qualifiedName), value) })
	}
}

func (n *Node) findRawAttr(name string) (found []byte) {
	n.visitAttrs(func(qualifiedName, value []byte) bool {
		prefixLength := len(qualifiedName) - len(name)
		if prefixLength >= 0 && string(qualifiedName[prefixLength:]) == name &&
			(prefixLength == 0 || name[0] == ':' || qualifiedName[prefixLength-1] == ':') {
			found = value
		}
		return found == nil
	})
	return found
}

func (n *Node) visitAttrs(yield func(qualifiedName, value []byte) bool) {
	if n == nil || n.Name == "" {
		return
	}
	for remaining := n.data; len(remaining) > 0; {
		attr, rest, err := gosax.NextAttribute(remaining)
		if err != nil || len(attr.Value) < len(`""`) || !yield(attr.Key, attr.Value[1:len(attr.Value)-1]) {
			return
		}
		remaining = rest
	}
}
