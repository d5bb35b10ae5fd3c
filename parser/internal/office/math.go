package office

// Delimiters is the text before and after an operand in the linear form of an equation.
type Delimiters struct{ Open, Close string }

// LookupOperandDelimiters returns the delimiters for an operand role, which is an
// Office Math element name or "radicand". Any other role has no delimiters.
func LookupOperandDelimiters(role string) Delimiters {
	switch role {
	case "num":
		return Delimiters{"(", ")"}
	case "den":
		return Delimiters{"/(", ")"}
	case "sup":
		return Delimiters{"^(", ")"}
	case "sub":
		return Delimiters{"_(", ")"}
	case "deg":
		return Delimiters{"[", "]"}
	case "radicand":
		return Delimiters{"√(", ")"}
	}
	return Delimiters{}
}
