package mail

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/document"
)

var (
	headerFieldPattern   = regexp.MustCompile(`^([!-9;-~]+) ?:`)
	mboxSeparatorPattern = regexp.MustCompile(`(?m)^From \S+ .*\d:\d\d.*\n`)
	standardFieldNames   = []string{
		"from", "to", "subject", "date", "received", "message-id", "mime-version", "content-type", "return-path",
	}
)

// ReadMessages parses the result of SplitMessages. If there are several messages, each is a nested document.
func ReadMessages(doc *document.Document, messages [][]byte) error {
	if len(messages) == 1 {
		return readEML(doc, messages[0])
	}
	doc.MediaType = "application/mbox"
	for i, data := range messages {
		readMessage := func(nested *document.Document) error { return readEML(nested, data) }
		if err := doc.ReadMember("Message", strconv.Itoa(i+1), readMessage); err != nil && err.Fatal {
			return err
		}
	}
	return nil
}

// SplitMessages returns the messages of an EML or mbox file, or nil if data is neither.
func SplitMessages(data []byte) [][]byte {
	data = bytes.TrimLeft(data, "\uFEFF\r\n")
	if !bytes.HasPrefix(data, []byte("From ")) {
		if hasMailHeader(data) {
			return [][]byte{data}
		}
		return nil
	}
	var messages [][]byte
	messageStart := -1
	for _, match := range mboxSeparatorPattern.FindAllIndex(data, -1) {
		separatorStart, separatorEnd := match[0], match[1]
		if !hasMailHeader(data[separatorEnd:]) || messageStart < 0 && separatorStart > 0 {
			continue
		}
		if messageStart >= 0 {
			messages = append(messages, data[messageStart:separatorStart])
		}
		messageStart = separatorEnd
	}
	if messageStart < 0 {
		return nil
	}
	return append(messages, data[messageStart:])
}

// hasMailHeader reports whether data starts with at least two standard header fields. It also
// requires an address or a MIME field, which excludes a plain text memo with "From:" and "To:" lines.
func hasMailHeader(data []byte) bool {
	standardFieldCount := 0
	hasAddressOrMIMEField := false
	for line := range bytes.Lines(data) {
		if len(bytes.TrimRight(line, "\r\n")) == 0 {
			break
		}
		if line[0] == ' ' || line[0] == '\t' {
			continue
		}
		match := headerFieldPattern.FindSubmatch(line)
		if match == nil {
			return false
		}
		if name := strings.ToLower(string(match[1])); slices.Contains(standardFieldNames, name) {
			standardFieldCount++
			if bytes.ContainsRune(line, '@') || name == "mime-version" || name == "content-type" {
				hasAddressOrMIMEField = true
			}
		}
	}
	return standardFieldCount >= 2 && hasAddressOrMIMEField
}
