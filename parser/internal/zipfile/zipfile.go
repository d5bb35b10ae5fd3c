// Package zipfile reads the entries of a ZIP file, for plain archives and for the
// packages of OOXML, OpenDocument and EPUB. The file is untrusted: every entry
// that is opened counts against the job's decompression limit.
package zipfile

import (
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
)

// General-purpose flag bits and compression methods of the ZIP format.
const (
	flagEncrypted        = 0x01
	flagStrongEncryption = 0x40

	methodBzip2 = 12
	// methodAES marks a WinZip AES entry, whose compression method is in an extra field.
	methodAES = 99
)

// Reader reads the entries of one ZIP file.
type Reader struct {
	// Files lists the entries in central directory order.
	Files []*zip.File
	// DecryptPart, if not nil, wraps the content of each part. OpenDocument uses it for its own encryption.
	DecryptPart func(name string, r io.Reader) (io.Reader, error)

	doc *document.Document
	// filesByName is keyed by the result of NormalizePartName.
	filesByName map[string]*zip.File
}

// NewReader reads the central directory of data. doc supplies the password and the limits, and receives warnings.
func NewReader(doc *document.Document, data []byte) (*Reader, error) {
	reader, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, errors.New("the central directory of the ZIP or Office file is missing or truncated")
	}
	for _, method := range []uint16{zip.Deflate, methodBzip2} {
		reader.RegisterDecompressor(method, func(r io.Reader) io.ReadCloser { return newDecompressor(method, r) })
	}
	z := &Reader{Files: reader.File, doc: doc, filesByName: make(map[string]*zip.File, len(reader.File))}
	for _, file := range reader.File {
		z.filesByName[NormalizePartName(file.Name)] = file
	}
	return z, nil
}

// newDecompressor returns nil if method is not supported.
func newDecompressor(method uint16, r io.Reader) io.ReadCloser {
	switch method {
	case zip.Store:
		return io.NopCloser(r)
	case zip.Deflate:
		return flate.NewReader(r)
	case methodBzip2:
		return io.NopCloser(bzip2.NewReader(r))
	}
	return nil
}

func newUnsupportedMethodError(method uint16) error {
	return failure.NewUnsupported("ZIP compression method %d is not supported; use Deflate", method)
}

// ReadFile returns the decompressed content of file.
func (z *Reader) ReadFile(file *zip.File) ([]byte, error) {
	if file.UncompressedSize64 > parsewire.MaxFileBytes {
		return nil, document.ErrMemberSizeLimit
	}
	r, err := z.openFile(file)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return document.ReadMemberData(r, int(file.UncompressedSize64))
}

// openFile counts the declared size of file against the job's limit. archive/zip enforces that size while reading.
func (z *Reader) openFile(file *zip.File) (io.ReadCloser, error) {
	if err := z.doc.AddExpandedBytes(file.UncompressedSize64); err != nil {
		return nil, err
	}
	if file.Flags&flagEncrypted != 0 {
		return openEncryptedFile(file, z.doc.Password())
	}
	r, err := file.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, newUnsupportedMethodError(file.Method)
	}
	return r, err
}
