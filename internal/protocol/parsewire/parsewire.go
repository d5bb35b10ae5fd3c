// Package parsewire defines the protocol between package attachment and
// glovebox-parse. The job's stdin is a Request. Its stdout is the reply: a Header
// as one line of JSON, followed by the Markdown. The client must not trust the reply.
package parsewire

import "time"

// Version is incremented when the format of a Request or a reply changes.
const Version = 1

const (
	// Profile is the name of the profile that runs parse jobs.
	Profile = "parse"
	// InputFile is the fixed name of the job's input file. The original name is not sent to the container.
	InputFile = "attachment"
	// TimeLimit is the profile's timeout.
	TimeLimit = 10 * time.Minute
)

// Limits that the parser enforces and the client validates again.
const (
	MaxFileBytes   = 200 << 20
	MaxTextBytes   = 128 << 20
	MaxHeaderBytes = 4 << 20
	// MaxHeaderStringBytes bounds a message, a warning or a metadata value.
	MaxHeaderStringBytes = 2_000
	MaxWarnings          = 200
	MaxMetadata          = 32
	MaxPages             = 10_000
)

// Values of Header.Status.
const (
	OK          = "ok"
	Encrypted   = "encrypted"
	Unsupported = "unsupported"
	Corrupt     = "corrupt"
	Timeout     = "timeout"
	OutputLimit = "output_limit"
)

// Request holds a job's options. Empty stdin selects the defaults.
type Request struct {
	Password string `json:"password,omitempty"`
	// Languages holds Tesseract language codes, such as "eng".
	Languages []string `json:"languages,omitempty"`
	// Timeout is the job's timeout, encoded in nanoseconds. The parser returns partial text before it expires.
	Timeout time.Duration `json:"timeout,omitzero"`
}

// Header is the part of a reply that precedes the Markdown.
type Header struct {
	Version    int               `json:"version"`
	Status     string            `json:"status"`
	Message    string            `json:"message,omitempty"`
	Type       string            `json:"type,omitempty"`
	Pages      int               `json:"pages,omitzero"`
	Metadata   map[string]string `json:"metadata,omitempty"`
	Warnings   []string          `json:"warnings,omitempty"`
	Incomplete bool              `json:"incomplete,omitzero"`
	TextBytes  int               `json:"text_bytes"`
}
