package python

import "bytes"

// maxNameBytes is the length above which a dotted name is ignored. It keeps the scan linear.
const maxNameBytes = 256

// referenceKind is how a source refers to a module.
type referenceKind int

const (
	// topLevelImport is an import statement that is not indented.
	topLevelImport referenceKind = iota
	// nestedImport is an import that may never run: in a block, in a string, or by a call such as __import__.
	nestedImport
	// attributeAccess is a dotted name such as scipy.stats.norm or .plot, which can make a library import a module.
	attributeAccess
)

// importScanner finds the modules that a source may import, in one pass. It is a heuristic and not a
// parser: it accepts any bytes, and reads string literals as code, because a program may exec them.
type importScanner struct {
	// remaining is the part of the source that has not been read.
	remaining []byte
}

// scanImports calls report with each dotted name that source may import, which is valid only during
// the call. "from a import b" reports a and a.b.
func scanImports(source []byte, report func(name []byte, kind referenceKind)) {
	s := importScanner{remaining: bytes.TrimPrefix(source, []byte("\ufeff"))}
	s.scanSource(func(name []byte, kind referenceKind) {
		if len(name) > 0 && len(name) <= maxNameBytes {
			report(name, kind)
		}
	})
}

func (s *importScanner) scanSource(report func([]byte, referenceKind)) {
	isStatementStart := true
	kind := topLevelImport
	for len(s.remaining) > 0 {
		if name := s.readName(); len(name) > 0 {
			switch {
			case isStatementStart && string(name) == "import":
				s.scanNameList(nil, func(module []byte) { report(module, kind) })
			case isStatementStart && string(name) == "from":
				s.scanFromImport(func(module []byte) { report(module, kind) })
			case isImportFunction(name):
				report(s.readStringArgument(), nestedImport)
			case bytes.IndexByte(name, '.') >= 0:
				report(name, attributeAccess)
			}
			isStatementStart = false
			continue
		}
		switch s.remaining[0] {
		case '#':
			s.skipComment()
			continue
		case '\n', '\r':
			isStatementStart = true
			kind = topLevelImport
		case ';':
			isStatementStart = true
			s.remaining = bytes.TrimLeft(s.remaining[1:], " \t")
			continue
		case ':', '"', '\'':
			isStatementStart = true
			kind = nestedImport
		case ' ', '\t':
			if isStatementStart {
				kind = nestedImport
			}
		default:
			isStatementStart = false
		}
		s.remaining = s.remaining[1:]
	}
}

func isImportFunction(name []byte) bool {
	switch string(name[bytes.LastIndexByte(name, '.')+1:]) {
	case "__import__", "import_module", "importorskip":
		return true
	default:
		return false
	}
}

// scanFromImport reads the rest of "from a import b, c". A relative import names one of the job's own modules.
func (s *importScanner) scanFromImport(report func([]byte)) {
	s.skipSpace(false)
	module := s.readName()
	s.skipSpace(false)
	if string(s.readName()) == "import" && len(module) <= maxNameBytes && !bytes.HasPrefix(module, []byte(".")) {
		report(module)
		s.scanNameList(append(bytes.Clone(module), '.'), report)
	}
}

// scanNameList reads "a, b as c", which may be in parentheses, and reports each name appended to prefix.
func (s *importScanner) scanNameList(prefix []byte, report func([]byte)) {
	s.skipSpace(false)
	isParenthesized := s.skipPrefix("(")
	for {
		s.skipSpace(isParenthesized)
		name := s.readName()
		if len(name) == 0 {
			return
		}
		report(append(prefix, name...))
		s.skipSpace(isParenthesized)
		if s.skipPrefix("as") {
			s.skipSpace(isParenthesized)
			s.readName()
			s.skipSpace(isParenthesized)
		}
		if !s.skipPrefix(",") {
			return
		}
	}
}

// readStringArgument reads the start of `("name")`. It returns nil if a call has no such literal.
func (s *importScanner) readStringArgument() []byte {
	s.skipSpace(false)
	if !s.skipPrefix("(") {
		return nil
	}
	s.skipSpace(true)
	if !s.skipPrefix(`"`) && !s.skipPrefix("'") {
		return nil
	}
	return s.readName()
}

// readName reads identifiers and dots. The result is empty if the next byte is neither.
func (s *importScanner) readName() []byte {
	length := 0
	for length < len(s.remaining) && isNameByte(s.remaining[length]) {
		length++
	}
	name := s.remaining[:length]
	s.remaining = s.remaining[length:]
	return name
}

func isNameByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_' || b == '.' || b >= 0x80
}

// skipSpace skips spaces and line continuations. If isParenthesized, it also skips newlines and comments.
func (s *importScanner) skipSpace(isParenthesized bool) {
	for {
		switch {
		case s.skipPrefix(" "), s.skipPrefix("\t"), s.skipPrefix("\\\n"), s.skipPrefix("\\\r\n"):
		case !isParenthesized:
			return
		case s.skipPrefix("#"):
			s.skipComment()
		case !s.skipPrefix("\n") && !s.skipPrefix("\r"):
			return
		}
	}
}

func (s *importScanner) skipComment() {
	for len(s.remaining) > 0 && s.remaining[0] != '\n' && s.remaining[0] != '\r' {
		s.remaining = s.remaining[1:]
	}
}

func (s *importScanner) skipPrefix(prefix string) (found bool) {
	s.remaining, found = bytes.CutPrefix(s.remaining, []byte(prefix))
	return found
}
