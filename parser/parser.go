// Package parser converts one file to Markdown. It detects the file type and
// dispatches to one package per format family under internal/.
//
// It trusts no input byte, and runs only inside the parse container because a
// format reader or an external tool may be exploitable. Its own limits produce
// early, specific errors; the container's limits are the security boundary.
package parser

import (
	"cmp"
	"context"
	"time"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/parser/internal/document"
)

// maxReplyReserve is the upper bound on the part of the timeout that is reserved for writing a partial reply.
const maxReplyReserve = 5 * time.Second

// Parser parses one file.
type Parser struct {
	maxTextBytes int
	dispatcher   dispatcher
}

// New returns a Parser that has started no process.
func New() *Parser { return &Parser{maxTextBytes: parsewire.MaxTextBytes} }

// Prepare starts pdftotext before the input is available, which reduces the latency of a small PDF.
func (p *Parser) Prepare() { p.dispatcher.pdfReader.StartExtractor() }

// Parse converts data, and returns the reply's header and its Markdown text.
func (p *Parser) Parse(ctx context.Context, request parsewire.Request, data []byte) (parsewire.Header, []byte) {
	timeout := cmp.Or(request.Timeout, parsewire.TimeLimit)
	ctx, cancel := context.WithTimeout(ctx, timeout-min(timeout/5, maxReplyReserve))
	defer cancel()

	doc := document.New(ctx, &p.dispatcher, request, p.maxTextBytes)
	err := doc.Parse(data, "")
	return doc.BuildReply(err)
}
