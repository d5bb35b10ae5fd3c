// Package terminal writes untrusted bytes to a terminal with control characters
// escaped, so that they cannot form escape sequences. It trusts none of the
// bytes that it writes.
package terminal

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// IsTerminal reports whether file is a terminal.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Writer escapes control characters if its destination is a terminal, and
// otherwise writes bytes unchanged. It is safe for concurrent use.
type Writer struct {
	destination io.Writer
	escape      bool

	mu          sync.Mutex
	partialRune []byte // incomplete UTF-8 sequence at the end of the last write
	midLine     bool
	writeFailed bool
}

// NewWriter returns a Writer for file.
func NewWriter(file *os.File) *Writer {
	return &Writer{destination: file, escape: IsTerminal(file)}
}

// Write implements io.Writer.
func (w *Writer) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(data) == 0 {
		return 0, nil
	}
	w.midLine = data[len(data)-1] != '\n'
	if !w.escape {
		byteCount, err := w.destination.Write(data)
		if err != nil {
			w.writeFailed = true
		}
		return byteCount, err
	}
	escaped, remainder := escapeControlCharacters(append(w.partialRune, data...))
	w.partialRune = bytes.Clone(remainder)
	if _, err := w.destination.Write(escaped); err != nil {
		return 0, err
	}
	return len(data), nil
}

// IsMidLine reports whether the last byte written was not a newline.
func (w *Writer) IsMidLine() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.midLine
}

// HasWriteFailed reports whether a write to a pipe or file has failed.
func (w *Writer) HasWriteFailed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writeFailed
}

// FinishLine flushes an incomplete UTF-8 sequence and ends the current line.
// It has no effect unless the destination is a terminal.
func (w *Writer) FinishLine() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.escape && w.midLine {
		_, _ = w.destination.Write(append(appendHexEscapes(nil, w.partialRune), '\n'))
		w.partialRune = nil
		w.midLine = false
	}
}

// escapeControlCharacters escapes invalid UTF-8 and all control characters except
// newline, tab and carriage return. remainder is a trailing incomplete UTF-8 sequence.
func escapeControlCharacters(text []byte) (escaped, remainder []byte) {
	escaped = make([]byte, 0, len(text))
	for utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\n' || r == '\t' || r == '\r':
			escaped = append(escaped, text[0])
		case r < ' ' || r == utf8.RuneError && size == 1:
			escaped = appendHexEscapes(escaped, text[:1])
		case unicode.IsControl(r):
			// JSON encoders do not escape DEL or C1 controls. The \u form keeps JSON output valid.
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		default:
			escaped = append(escaped, text[:size]...)
		}
		text = text[size:]
	}
	return escaped, text
}

func appendHexEscapes(buffer, raw []byte) []byte {
	for _, b := range raw {
		buffer = fmt.Appendf(buffer, `\x%02x`, b)
	}
	return buffer
}
