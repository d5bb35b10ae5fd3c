package attachment

import (
	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/job"
)

// Status is the outcome of parsing a file.
type Status string

// The statuses of a Document.
const (
	OK Status = parsewire.OK
	// Encrypted means that the password is missing or incorrect.
	Encrypted Status = parsewire.Encrypted
	// Unsupported means that glovebox has no parser for the file format.
	Unsupported Status = parsewire.Unsupported
	// Corrupt means that the file is malformed, or that the parser crashed or returned invalid output.
	Corrupt Status = parsewire.Corrupt
	// OutputLimit means that the file exceeds a limit on pages, pixels, decompressed size or text size.
	OutputLimit   = Status(job.OutputLimit)
	Timeout       = Status(job.Timeout)
	MemoryLimit   = Status(job.MemoryLimit)
	InvalidArgs   = Status(job.InvalidArgs)
	Canceled      = Status(job.Canceled)
	InternalError = Status(job.InternalError)
)

// Document is a parsed attachment. Its strings are valid UTF-8 with no control
// characters, except newline and tab in Text. Their content is still untrusted.
type Document struct {
	// File is the name passed to Parse.
	File   string `json:"file"`
	Status Status `json:"status"`
	// Message gives the cause of any status other than OK.
	Message string `json:"message,omitempty"`
	// Type is the media type detected from the content, regardless of the name.
	Type string `json:"type"`
	// Text is Markdown, and includes nested attachments under their names.
	// If Status is not OK, it contains the text extracted before the failure.
	Text string `json:"text"`
	// Incomplete is true if the file contains text that is missing from Text.
	Incomplete bool `json:"incomplete"`
	// Warnings lists content that was skipped or may be extracted incorrectly.
	Warnings []string `json:"warnings"`
	// Pages is the number of pages, slides or sheets, if the format records it.
	Pages int `json:"pages,omitzero"`
	// Metadata contains properties such as title, author and created.
	Metadata map[string]string `json:"metadata,omitempty"`
	Usage    job.Usage         `json:"usage,omitzero"`
	Receipt  job.Receipt       `json:"receipt,omitzero"`
}

// NewFailedDocument returns the Document of a file from which no text was extracted.
func NewFailedDocument(name string, status Status, message string) Document {
	return Document{
		File: sanitizeLine(name), Status: status, Message: sanitizeLine(message),
		Incomplete: true, Warnings: []string{},
	}
}
