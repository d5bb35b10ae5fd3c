// Package document holds the state that all format readers share: the Markdown
// output, metadata, warnings and limits of one job. It does not trust the
// strings that readers pass to it, and bounds each one that enters the reply's header.
package document

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// Dispatcher detects the type of data and parses it into doc. Package parser implements
// it, so that a reader can parse a nested file without importing the other readers.
type Dispatcher interface {
	Dispatch(doc *Document, data []byte, declaredCharset string) error
}

// Document is one file being parsed: the job's input, or a file nested in it.
type Document struct {
	// Out receives the Markdown. The Capture methods replace it temporarily.
	Out       *markdown.Writer
	MediaType string
	// PageCount is the number of pages, slides or sheets, or 0 if it is unknown.
	PageCount int

	job      *jobState
	metadata map[string]string
	// warningPrefix identifies a nested file in warnings.
	warningPrefix string
	nestingDepth  int
}

// jobState is shared by the top-level Document and all Documents nested in it.
type jobState struct {
	ctx          context.Context
	dispatcher   Dispatcher
	request      parsewire.Request
	maxTextBytes int

	warnings      []string
	incomplete    bool
	expandedBytes uint64
	memberCount   int
	ocrPageCount  int
}

// New returns the top-level Document of a job. Its output is truncated at maxTextBytes.
func New(ctx context.Context, dispatcher Dispatcher, request parsewire.Request, maxTextBytes int) *Document {
	return &Document{
		Out: markdown.NewWriter(maxTextBytes),
		job: &jobState{ctx: ctx, dispatcher: dispatcher, request: request, maxTextBytes: maxTextBytes},
	}
}

// Context returns the job's context, whose deadline is the parse timeout.
func (d *Document) Context() context.Context { return d.job.ctx }

// Password returns the request's password, which may be empty.
func (d *Document) Password() string { return d.job.request.Password }

// Languages returns the request's OCR languages, or nil for the default.
func (d *Document) Languages() []string { return d.job.request.Languages }

// MaxTextBytes returns the size limit of the job's Markdown.
func (d *Document) MaxTextBytes() int { return d.job.maxTextBytes }

// IsNested reports whether d is contained in another file.
func (d *Document) IsNested() bool { return d.nestingDepth > 0 }

// Parse detects the type of data and parses it into d. declaredCharset comes from a MIME header, or is empty.
func (d *Document) Parse(data []byte, declaredCharset string) error {
	err := failure.CatchPanic(func() error { return d.job.dispatcher.Dispatch(d, data, declaredCharset) })
	return cmp.Or(err, d.CheckAborted())
}

// Warnf records a warning, unless it is a duplicate.
func (d *Document) Warnf(format string, args ...any) {
	job := d.job
	warning := sanitizeHeaderString(d.warningPrefix + fmt.Sprintf(format, args...))
	switch {
	case len(job.warnings) == parsewire.MaxWarnings:
		job.warnings[len(job.warnings)-1] = fmt.Sprintf("warnings were truncated at %d entries", parsewire.MaxWarnings)
	case !slices.Contains(job.warnings, warning):
		job.warnings = append(job.warnings, warning)
	}
}

// WarnIncompletef records a warning about text that is missing from the output, and marks the reply as incomplete.
func (d *Document) WarnIncompletef(format string, args ...any) {
	d.job.incomplete = true
	d.Warnf(format, args...)
}

// BuildReply returns the reply's header and text. parseErr is the result of Parse.
func (d *Document) BuildReply(parseErr error) (parsewire.Header, []byte) {
	text := replaceInvalidUTF8(d.Out.Bytes())
	header := parsewire.Header{
		Version:    parsewire.Version,
		Status:     parsewire.OK,
		Type:       d.MediaType,
		Pages:      min(d.PageCount, parsewire.MaxPages),
		Metadata:   d.metadata,
		Warnings:   d.job.warnings,
		Incomplete: d.job.incomplete,
		TextBytes:  len(text),
	}
	if parseErr != nil {
		classified := failure.ClassifyError(parseErr)
		header.Status = classified.Status
		header.Message = sanitizeHeaderString(classified.Message)
	}
	return header, text
}

// sanitizeHeaderString converts a message, a warning or a metadata value to
// one line of valid UTF-8 without NULs, and truncates it to the protocol's limit.
func sanitizeHeaderString(text string) string {
	const ellipsis = "…"
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "?")
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > parsewire.MaxHeaderStringBytes {
		text = strings.ToValidUTF8(text[:parsewire.MaxHeaderStringBytes-len(ellipsis)], "") + ellipsis
	}
	return text
}

// replaceInvalidUTF8 uses a one-byte replacement, so that text cannot grow beyond its limit.
func replaceInvalidUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte("?"))
}
