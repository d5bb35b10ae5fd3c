package document

import (
	"bytes"
	"io"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/parser/internal/failure"
)

// Limits on one job, including all of its nested files.
const (
	MaxExpandedBytes = 1 << 30
	MaxMembers       = 10_000
	MaxNestingDepth  = 10
	MaxOCRPages      = 500
)

// SniffBytes is the length of the prefix that type and charset detection inspect.
const SniffBytes = 4 << 10

var (
	// ErrExpansionLimit reports that the decompressed data exceeds MaxExpandedBytes.
	ErrExpansionLimit = failure.NewJobLimit("the decompressed size exceeds the limit of %d MiB", MaxExpandedBytes>>20)
	// ErrMemberCountLimit reports that the number of nested files exceeds MaxMembers.
	ErrMemberCountLimit = failure.NewJobLimit("the member count exceeds the limit of %d files", MaxMembers)
	// ErrMemberSizeLimit reports that a nested file exceeds parsewire.MaxFileBytes.
	ErrMemberSizeLimit = failure.NewFileLimit("the member is larger than the limit of %d MiB", parsewire.MaxFileBytes>>20)

	errTextLimit = failure.NewJobLimit("the text was truncated at the limit of %d MiB", parsewire.MaxTextBytes>>20)
)

// CheckAborted returns an error if the output has reached its limit or the job's context is done.
func (d *Document) CheckAborted() error {
	if d.Out.IsTruncated() {
		return errTextLimit
	}
	return d.job.ctx.Err()
}

// AddExpandedBytes counts size decompressed bytes against MaxExpandedBytes.
func (d *Document) AddExpandedBytes(size uint64) error {
	d.job.expandedBytes += min(size, MaxExpandedBytes+1)
	if d.job.expandedBytes > MaxExpandedBytes {
		return ErrExpansionLimit
	}
	return nil
}

// ReserveOCRPages counts pageCount pages against MaxOCRPages. On failure it reserves none.
func (d *Document) ReserveOCRPages(pageCount int) error {
	total := d.job.ocrPageCount + pageCount
	if total > MaxOCRPages {
		return failure.NewFileLimit("at least %d pages need OCR, which exceeds the limit of %d", total, MaxOCRPages)
	}
	d.job.ocrPageCount = total
	return nil
}

// CheckPageCount returns an error if pageCount exceeds parsewire.MaxPages.
func CheckPageCount(pageCount int) error {
	if pageCount > parsewire.MaxPages {
		return failure.NewFileLimit("the file has %d pages, which exceeds the limit of %d", pageCount, parsewire.MaxPages)
	}
	return nil
}

// SetPageCount sets d.PageCount if pageCount passes CheckPageCount.
func (d *Document) SetPageCount(pageCount int) error {
	if err := CheckPageCount(pageCount); err != nil {
		return err
	}
	d.PageCount = pageCount
	return nil
}

// ReadMemberData reads r to EOF, up to parsewire.MaxFileBytes. sizeHint is the initial buffer capacity.
func ReadMemberData(r io.Reader, sizeHint int) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, sizeHint+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(r, parsewire.MaxFileBytes+1)); err != nil {
		return nil, err
	}
	if buffer.Len() > parsewire.MaxFileBytes {
		return nil, ErrMemberSizeLimit
	}
	return buffer.Bytes(), nil
}
