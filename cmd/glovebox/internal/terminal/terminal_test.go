package terminal

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var escapedByInput = map[string]string{
	"héllo\t世界\ufffd\r\n":    "héllo\t世界\ufffd\r\n",
	"\x1b]52;c;aGk=\a\n":     `\x1b]52;c;aGk=\x07` + "\n",
	"\u009b2J\x9b2J\x7f\b\n": `\u009b2J\x9b2J\u007f\x08` + "\n",
	"cut \xe4\xb8":           `cut \xe4\xb8` + "\n",
	"":                       "",
}

// writeChunks writes chunks to a new Writer and returns its output.
func writeChunks(escape bool, chunks ...string) string {
	var output strings.Builder
	writer := &Writer{destination: &output, escape: escape}
	for _, chunk := range chunks {
		_, _ = writer.Write([]byte(chunk))
	}
	writer.FinishLine()
	return output.String()
}

func isUnsafeControl(r rune) bool {
	return unicode.IsControl(r) && !strings.ContainsRune("\n\t\r", r)
}

func TestWriter_OutputIsIndependentOfChunkBoundaries(t *testing.T) {
	for input, expected := range escapedByInput {
		for index := range len(input) + 1 {
			if actual := writeChunks(true, input[:index], input[index:]); actual != expected {
				t.Errorf("terminal, %q split at %d: expected %q, got %q", input, index, expected, actual)
			}
			if actual := writeChunks(false, input[:index], input[index:]); actual != input {
				t.Errorf("pipe, split at %d: expected %q, got %q", index, input, actual)
			}
		}
	}
}

func FuzzWriter(f *testing.F) {
	for input := range escapedByInput {
		f.Add(input[:len(input)/2], input[len(input)/2:])
	}
	f.Fuzz(func(t *testing.T, firstChunk, secondChunk string) {
		actual := writeChunks(true, firstChunk, secondChunk)
		if !utf8.ValidString(actual) || strings.ContainsFunc(actual, isUnsafeControl) {
			t.Errorf("expected valid UTF-8 without unsafe control characters, got %q", actual)
		}
	})
}
