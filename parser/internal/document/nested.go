package document

import (
	"cmp"
	"fmt"

	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/markdown"
)

// ReadMember writes the heading "label: name" and calls read with a nested Document.
// A failure is recorded in the text and the warnings, and is also returned so that
// the caller can count it. The caller must stop only if the failure is fatal.
func (d *Document) ReadMember(label, name string, read func(*Document) error) *failure.Error {
	name = cmp.Or(sanitizeHeaderString(name), "unnamed")
	nested := &Document{
		Out:           d.Out,
		job:           d.job,
		warningPrefix: d.warningPrefix + name + ": ",
		nestingDepth:  d.nestingDepth + 1,
	}
	d.Out.WriteHeading(2, label+": "+markdown.Escape(name))
	outerOffset := d.Out.HeadingOffset
	d.Out.HeadingOffset += 2
	defer func() { d.Out.HeadingOffset = outerOffset }()

	startOffset := d.Out.Len()
	d.job.memberCount++
	err := d.CheckAborted()
	switch {
	case err != nil:
	case d.job.memberCount > MaxMembers:
		err = ErrMemberCountLimit
	case nested.nestingDepth > MaxNestingDepth:
		err = failure.NewFileLimit("files are nested deeper than the limit of %d levels", MaxNestingDepth)
	default:
		err = failure.CatchPanic(func() error { return read(nested) })
	}
	if err == nil {
		if d.Out.Len() == startOffset {
			d.Out.WriteParagraph("[No text was found]")
		}
		return nil
	}
	classified := failure.ClassifyError(err)
	message := markdown.Escape(sanitizeHeaderString(classified.Message))
	d.Out.WriteParagraph(fmt.Sprintf("[Not read (%s): %s]", classified.Status, message))
	nested.WarnIncompletef("%s: %s", classified.Status, classified.Message)
	return classified
}

// ReadAttachment calls ReadMember with the label "Attachment", and returns only a fatal error.
func (d *Document) ReadAttachment(name string, read func(*Document) error) error {
	if err := d.ReadMember("Attachment", name, read); err != nil && err.Fatal {
		return err
	}
	return nil
}

// ReadOptional calls read, and converts a non-fatal error to a warning that contains description.
func (d *Document) ReadOptional(description string, read func() error) error {
	err := failure.CatchPanic(read)
	if err == nil {
		return nil
	}
	classified := failure.ClassifyError(err)
	if classified.Fatal {
		return classified
	}
	d.WarnIncompletef("failed to read %s: %s", description, classified.Message)
	return nil
}
