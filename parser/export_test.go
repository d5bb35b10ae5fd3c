package parser

// NewWithTextLimit is like New, but truncates the Markdown at maxTextBytes.
func NewWithTextLimit(maxTextBytes int) *Parser { return &Parser{maxTextBytes: maxTextBytes} }
