package rtf

import (
	"bytes"
	"strconv"
)

type tokenKind int

const (
	tokenEOF tokenKind = iota
	tokenGroupStart
	tokenGroupEnd
	// tokenControlWord is a control word or a control symbol.
	tokenControlWord
	// tokenText is text in the code page of the current font.
	tokenText
)

type token struct {
	kind tokenKind
	data []byte
	// parameter is the numeric parameter of a control word. It defaults to 1, which enables a toggle.
	parameter int
}

func (t token) isControlWord(word string) bool {
	return t.kind == tokenControlWord && string(t.data) == word
}

// scanner is the unread input.
type scanner []byte

func (s *scanner) scanToken() token {
	*s = bytes.TrimLeft(*s, "\r\n\x00")
	input := *s
	switch {
	case len(input) == 0 || len(input) == 1 && input[0] == '\\':
		return token{kind: tokenEOF}
	case input[0] == '{':
		*s = input[1:]
		return token{kind: tokenGroupStart}
	case input[0] == '}':
		*s = input[1:]
		return token{kind: tokenGroupEnd}
	case input[0] != '\\':
		end := bytes.IndexAny(input, "{}\\\r\n")
		if end < 0 {
			end = len(input)
		}
		*s = input[end:]
		return token{kind: tokenText, data: input[:end]}
	case input[1] == '\'' && len(input) >= 4:
		code, _ := strconv.ParseUint(string(input[2:4]), 16, 8)
		*s = input[4:]
		return token{kind: tokenText, data: []byte{byte(code)}}
	case input[1] == '\\' || input[1] == '{' || input[1] == '}':
		*s = input[2:]
		return token{kind: tokenText, data: input[1:2]}
	}
	return s.scanControlWord()
}

// scanControlWord scans a control word or control symbol. After \bin it also skips the binary data.
func (s *scanner) scanControlWord() token {
	input := (*s)[1:]
	end := 0
	for end < len(input) && input[end]|0x20 >= 'a' && input[end]|0x20 <= 'z' {
		end++
	}
	if end == 0 {
		*s = input[1:]
		return token{kind: tokenControlWord, data: input[:1]}
	}
	tok := token{kind: tokenControlWord, data: input[:end], parameter: 1}
	parameterStart := end
	for end < len(input) && (input[end] >= '0' && input[end] <= '9' || end == parameterStart && input[end] == '-') {
		end++
	}
	if end > parameterStart {
		tok.parameter, _ = strconv.Atoi(string(input[parameterStart:end]))
	}
	*s = bytes.TrimPrefix(input[end:], []byte(" "))
	if string(tok.data) == "bin" {
		*s = (*s)[max(0, min(tok.parameter, len(*s))):]
	}
	return tok
}

// skipGroup advances past the closing brace of the current group.
func (s *scanner) skipGroup() {
	for depth := 1; depth > 0; {
		switch s.scanToken().kind {
		case tokenGroupStart:
			depth++
		case tokenGroupEnd:
			depth--
		case tokenEOF:
			return
		case tokenControlWord, tokenText:
		}
	}
}
