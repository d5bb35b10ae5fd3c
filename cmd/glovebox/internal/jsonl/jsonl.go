// Package jsonl splits a JSON Lines stream into lines. It accepts LF and CRLF,
// blank lines, UTF-8, and UTF-16 with a byte order mark. It does not trust the
// input: line length is bounded, and the JSON is not parsed.
package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/glovebox/glovebox/internal/largebuffer"
)

// bufferBytes is the capacity of a pipe.
const bufferBytes = 64 << 10

// Line is one non-blank input line.
type Line struct {
	// Number starts at 1, and counts blank lines too.
	Number int
	// Text is nil if the line exceeds the reader's maxLineBytes.
	Text []byte
}

// Reader returns each line as soon as its newline is read.
type Reader struct {
	source       *bufio.Reader
	maxLineBytes int
	lineNumber   int
}

// NewReader returns a Reader that discards the text of any line longer than maxLineBytes.
func NewReader(source io.Reader, maxLineBytes int) *Reader {
	decoded := transform.NewReader(bufio.NewReaderSize(source, bufferBytes), unicode.BOMOverride(transform.Nop))
	return &Reader{source: bufio.NewReaderSize(decoded, bufferBytes), maxLineBytes: maxLineBytes}
}

// ReadLine returns the next non-blank line, or io.EOF after the last one.
func (r *Reader) ReadLine() (Line, error) {
	for {
		r.lineNumber++
		text, tooLong, err := r.readRawLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return Line{}, err
		}
		if tooLong {
			return Line{Number: r.lineNumber}, nil
		}
		// In concatenated files, a byte order mark can start any line.
		text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
		if len(text) > 0 {
			return Line{Number: r.lineNumber, Text: text}, nil
		}
		if err != nil {
			return Line{}, err
		}
	}
}

func (r *Reader) readRawLine() (text []byte, tooLong bool, err error) {
	var chunks [][]byte // Joined once, because appending to one slice would copy a long line repeatedly.
	byteCount := 0
	for {
		chunk, err := r.source.ReadSlice('\n')
		byteCount += len(chunk)
		if byteCount > r.maxLineBytes {
			chunks = nil
			tooLong = true
		}
		switch isLastChunk := !errors.Is(err, bufio.ErrBufferFull); {
		case isLastChunk && tooLong:
			return nil, true, err
		case isLastChunk:
			text = largebuffer.Make(byteCount)
			for _, chunk := range append(chunks, chunk) {
				text = append(text, chunk...)
			}
			return text, false, err
		case !tooLong:
			chunks = append(chunks, bytes.Clone(chunk))
		}
	}
}
