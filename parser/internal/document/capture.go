package document

import (
	"bytes"

	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// CaptureBlocks calls write, and returns the Markdown that it wrote to d.Out instead of appending it.
func (d *Document) CaptureBlocks(write func()) string {
	return d.captureOutput(d.Out.NewFragment(), write)
}

// CaptureFlat is like CaptureBlocks, but renders blocks as plain lines for a table cell or a footnote.
func (d *Document) CaptureFlat(write func()) string {
	return d.captureOutput(d.Out.NewFlatFragment(), write)
}

func (d *Document) captureOutput(fragment *markdown.Writer, write func()) string {
	original := d.Out
	d.Out = fragment
	defer func() { d.Out = original }()
	write()
	return string(bytes.TrimSpace(fragment.Bytes()))
}

// WriteSection writes a heading followed by the output of write. If that output is empty, it omits the heading too.
func (d *Document) WriteSection(level int, title string, write func()) {
	if blocks := d.CaptureBlocks(write); blocks != "" {
		d.Out.WriteHeading(level, title)
		d.Out.WriteRaw(blocks)
	}
}
