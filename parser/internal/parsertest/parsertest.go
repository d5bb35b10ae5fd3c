// Package parsertest runs the parser in the test process, on fixtures that the
// tests trust. Its callers need no external tool; the tests that need poppler,
// Tesseract or uchardet are in e2e.
package parsertest

import (
	"context"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/parser"
)

// Reply is the result of parsing one file.
type Reply struct {
	parsewire.Header
	Text string
}

// Parse parses data with the default request.
func Parse[T string | []byte](data T) Reply { return ParseWithPassword([]byte(data), "") }

// ParseWithPassword parses data with the given password.
func ParseWithPassword(data []byte, password string) Reply {
	header, output := parser.New().Parse(context.Background(), parsewire.Request{Password: password}, data)
	return Reply{Header: header, Text: string(output)}
}

// AssertStatus fails the test unless r has the expected status, and its text or message contains every substring.
func (r Reply) AssertStatus(t testing.TB, expected string, substrings ...string) {
	t.Helper()
	if r.Status != expected {
		t.Errorf("expected status %s, got %s with message %q", expected, r.Status, r.Message)
	}
	testutil.AssertContains(t, r.Text+r.Message, substrings...)
}

// AssertText fails the test unless r is a complete, successful reply whose text is expected plus a newline.
func (r Reply) AssertText(t testing.TB, expected string) {
	t.Helper()
	r.AssertStatus(t, parsewire.OK)
	if r.Incomplete {
		t.Errorf("expected Incomplete to be false, got true with warnings %q", r.Warnings)
	}
	testutil.AssertEqual(t, r.Text, expected+"\n")
}

// FormatWordRun returns a w:r element with the given run properties XML and text.
func FormatWordRun(properties, content string) string {
	if properties != "" {
		properties = "<w:rPr>" + properties + "</w:rPr>"
	}
	return "<w:r>" + properties + "<w:t>" + content + "</w:t></w:r>"
}

// FormatWordParagraph returns a w:p element with the given paragraph properties XML and child elements.
func FormatWordParagraph(properties string, children ...string) string {
	return "<w:p><w:pPr>" + properties + "</w:pPr>" + strings.Join(children, "") + "</w:p>"
}
