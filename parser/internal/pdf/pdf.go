// Package pdf reads PDF files with poppler's tools, and uses OCR for pages that
// have no usable text layer. The file is untrusted, and so is the tools' output.
package pdf

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/layout"
	"github.com/glovebox/glovebox/parser/internal/tool"
)

var errPasswordRequired = errors.New("the PDF requires a password")

// Reader reads the PDF files of one job. The zero value is ready to use.
type Reader struct {
	// prestartedBatch is a pdftotext process that has loaded its libraries and is waiting for a PDF on stdin.
	prestartedBatch *extractionBatch
}

// StartExtractor starts the pdftotext process that the next call to Read uses.
func (r *Reader) StartExtractor() {
	// If this fails, Read starts pdftotext again and reports the error.
	r.prestartedBatch, _ = startExtractionBatch("-", 1, firstBatchPages)
}

// pdfFile is the state of one PDF that is being read.
type pdfFile struct {
	doc    *document.Document
	reader *Reader
	data   []byte
	// path is a temporary file that contains data. Given a file, poppler reads only the requested pages.
	path  string
	pages []pdfPage
}

// Read parses data, which must contain a %PDF- header, into doc.
func (r *Reader) Read(doc *document.Document, data []byte) error {
	doc.MediaType = "application/pdf"
	data = data[bytes.Index(data, []byte("%PDF-")):]
	return tool.WithTempFile(data, func(path string) error {
		f := &pdfFile{doc: doc, reader: r, data: data, path: path}
		err := f.extractTextLayer()
		if errors.Is(err, errPasswordRequired) {
			if err = f.decryptFile(); err == nil {
				err = f.extractTextLayer()
			}
		}
		if err != nil {
			return err
		}
		f.warnAboutSkippedContent()
		rightToLeftErr := f.extractRightToLeftPages()
		ocrErr := f.recognizeScannedPages()
		f.writePages()
		embeddedErr := f.attachEmbeddedFiles()
		return cmp.Or(rightToLeftErr, ocrErr, embeddedErr)
	})
}

func (f *pdfFile) warnAboutSkippedContent() {
	const trailerSearchBytes = 64 << 10
	if !bytes.Contains(f.data[max(0, len(f.data)-trailerSearchBytes):], []byte("%%EOF")) {
		f.doc.WarnIncompletef("the PDF is truncated (no %%%%EOF marker), so text may be missing")
	}
	// poppler's tools extract none of the following. The search misses names inside compressed object streams.
	if f.containsAny("/Popup", "/Subtype /Text", "/Subtype/Text") {
		f.doc.WarnIncompletef("PDF comments (text annotations) were not extracted")
	}
	if f.containsAny("/NeedsRendering true") || slices.ContainsFunc(f.pages[0].textLayer.Lines, isXFAPlaceholder) {
		f.doc.WarnIncompletef("the content of the PDF's XFA form was not extracted")
	}
	if f.containsAny("/Btn") {
		f.doc.Warnf("the output may not show which form checkboxes are ticked")
	}
}

// containsAny reports whether the raw file contains any of substrings.
func (f *pdfFile) containsAny(substrings ...string) bool {
	return slices.ContainsFunc(substrings, func(substring string) bool {
		return bytes.Contains(f.data, []byte(substring))
	})
}

// isXFAPlaceholder matches the fallback page of a dynamic XFA form, which only Adobe's reader can render.
func isXFAPlaceholder(line layout.Line) bool {
	return strings.HasPrefix(line.Text, "If this message is not eventually replaced")
}

// decryptFile replaces f.data and the file at f.path with the decrypted PDF. It uses qpdf,
// because poppler accepts a password only as an argument, which is visible in the host's process list.
func (f *pdfFile) decryptFile() error {
	password := f.doc.Password()
	if password == "" {
		return failure.NewPasswordError(password)
	}
	qpdf, err := tool.Start("qpdf", "--password-file=-", "--decrypt", "--warning-exit-0", f.path, "-")
	if err != nil {
		return err
	}
	f.data, err = qpdf.RunWithInput(f.doc.Context(), []byte(password+"\n"))
	switch {
	case qpdf.StderrContains("invalid password"):
		return failure.NewPasswordError(password)
	case err != nil:
		return err
	}
	return os.WriteFile(f.path, f.data, 0o600)
}

// extractRightToLeftPages extracts Arabic and Hebrew pages again as plain
// text, because the bounding box output has their characters in visual order.
func (f *pdfFile) extractRightToLeftPages() error {
	if !slices.ContainsFunc(f.pages, func(page pdfPage) bool { return page.hasRightToLeftText }) {
		return nil
	}
	output, err := tool.Run(f.doc.Context(), nil, "pdftotext", f.path, "-")
	for i, plainText := range strings.Split(string(output), "\f") {
		if i < len(f.pages) && f.pages[i].hasRightToLeftText {
			f.pages[i].plainText = plainText
		}
	}
	return err
}

// attachEmbeddedFiles parses the PDF's embedded files, such as an invoice's XML or the documents of a portfolio.
func (f *pdfFile) attachEmbeddedFiles() error {
	if !f.containsAny("/EmbeddedFile") {
		return nil
	}
	listing, err := tool.Run(f.doc.Context(), nil, "pdfdetach", "-list", f.path)
	if err != nil {
		f.doc.WarnIncompletef("failed to list the PDF's embedded files: %v", err)
	}
	nextNumber := 1
	for row := range strings.Lines(string(listing)) {
		fileNumber := strconv.Itoa(nextNumber)
		name, isEntry := strings.CutPrefix(row, fileNumber+": ")
		if !isEntry {
			continue
		}
		nextNumber++
		err := f.doc.ReadAttachment(name, func(nested *document.Document) error {
			return f.readEmbeddedFile(nested, fileNumber)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *pdfFile) readEmbeddedFile(nested *document.Document, fileNumber string) error {
	data, err := tool.Run(f.doc.Context(), nil, "pdfdetach", "-save", fileNumber, "-o", "/dev/stdout", f.path)
	limitErr := f.doc.AddExpandedBytes(uint64(len(data)))
	if err = cmp.Or(err, limitErr); err != nil {
		return err
	}
	return nested.Parse(data, "")
}
