package yamlfile

import (
	"fmt"

	"github.com/goccy/go-yaml/ast"
)

// Scalar is the unparsed text of a scalar value, with its line. Use it as the type
// of a field that is converted or validated after File.Decode.
type Scalar struct {
	Text string
	// Line is 0 if the document does not set the value.
	Line int
}

// IsSet reports whether the document sets the value.
func (s Scalar) IsSet() bool { return s.Line != 0 }

// UnmarshalYAML implements yaml.NodeUnmarshaler.
func (s *Scalar) UnmarshalYAML(node ast.Node) error {
	if anchor, ok := node.(*ast.AnchorNode); ok {
		node = anchor.Value
	}
	s.Text = node.GetToken().Value
	s.Line = getLine(node)
	if _, isMapping := node.(ast.MapNode); isMapping {
		// Inside a flow mapping, the parser reads code:run as a key and a value.
		return &Error{Line: s.Line, Reason: "expected a scalar, got a mapping; quote the value if it contains a colon"}
	}
	_, isScalar := node.(ast.ScalarNode)
	if !isScalar || node.Type() == ast.AliasType || node.Type() == ast.LiteralType {
		return &Error{Line: s.Line, Reason: fmt.Sprintf("expected a plain or quoted scalar, got node type %s", node.Type())}
	}
	return nil
}
