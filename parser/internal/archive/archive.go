// Package archive reads ZIP, tar and gzip files, and parses each member as a
// nested document. It trusts no member name or size, and extracts nothing to disk.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/glovebox/glovebox/parser/internal/charset"
	"github.com/glovebox/glovebox/parser/internal/document"
	"github.com/glovebox/glovebox/parser/internal/failure"
	"github.com/glovebox/glovebox/parser/internal/zipfile"
)

// memberReader parses the members of one archive and records their outcomes.
type memberReader struct {
	doc          *document.Document
	firstFailure *failure.Error
	anySucceeded bool
}

// readMember parses the data that load returns. It returns only a fatal error.
func (m *memberReader) readMember(name string, load func() ([]byte, error)) error {
	if isSystemMetadataFile(name) {
		return nil
	}
	memberErr := m.doc.ReadMember("File", name, func(nested *document.Document) error {
		data, err := load()
		if err != nil {
			return err
		}
		return nested.Parse(data, "")
	})
	switch {
	case memberErr == nil:
		m.anySucceeded = true
	case memberErr.Fatal:
		return memberErr
	case m.firstFailure == nil:
		m.firstFailure = memberErr
	}
	return nil
}

// checkAnySucceeded returns the first member's error if every member failed.
func (m *memberReader) checkAnySucceeded() error {
	if m.anySucceeded || m.firstFailure == nil {
		return nil
	}
	return m.firstFailure
}

// isSystemMetadataFile matches the metadata files that macOS and Windows add to a directory.
func isSystemMetadataFile(name string) bool {
	baseName := path.Base(name)
	return strings.HasPrefix(name, "__MACOSX/") || strings.HasPrefix(baseName, "._") ||
		baseName == ".DS_Store" || baseName == "Thumbs.db"
}

// ReadZIP parses each regular file in zr.
func ReadZIP(doc *document.Document, zr *zipfile.Reader) error {
	if len(zr.Files) > document.MaxMembers {
		return document.ErrMemberCountLimit
	}
	var totalBytes uint64
	for _, file := range zr.Files {
		totalBytes += min(file.UncompressedSize64, document.MaxExpandedBytes+1)
		if totalBytes > document.MaxExpandedBytes {
			return document.ErrExpansionLimit
		}
	}
	members := memberReader{doc: doc}
	for i, name := range decodeMemberNames(doc, zr.Files) {
		file := zr.Files[i]
		if !file.Mode().IsRegular() {
			continue
		}
		if err := members.readMember(name, func() ([]byte, error) { return zr.ReadFile(file) }); err != nil {
			return err
		}
	}
	return members.checkAnySucceeded()
}

// decodeMemberNames decodes all names in one call: Windows stores them in the
// local code page, and a single name is too short for charset detection.
func decodeMemberNames(doc *document.Document, files []*zip.File) []string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.ReplaceAll(file.Name, "\n", " ")
	}
	if joined := strings.Join(names, "\n"); !utf8.ValidString(joined) {
		decoded, err := charset.Decode(doc, []byte(joined), "")
		if decodedNames := strings.Split(decoded, "\n"); err == nil && len(decodedNames) == len(names) {
			return decodedNames
		}
	}
	return names
}

// ReadGzip parses the single member of a gzip file.
func ReadGzip(doc *document.Document, data []byte) error {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	members := memberReader{doc: doc}
	err = members.readMember(cmp.Or(r.Name, "compressed"), func() ([]byte, error) {
		content, err := document.ReadMemberData(r, len(data))
		limitErr := doc.AddExpandedBytes(uint64(len(content)))
		return content, cmp.Or(err, limitErr)
	})
	if err != nil {
		return err
	}
	return members.checkAnySucceeded()
}

// ReadTar parses each regular file in a tar archive.
func ReadTar(doc *document.Document, data []byte) error {
	members := memberReader{doc: doc}
	r := tar.NewReader(bytes.NewReader(data))
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return members.checkAnySucceeded()
		}
		if err == nil && header.Typeflag == tar.TypeReg {
			err = members.readMember(header.Name, func() ([]byte, error) { return document.ReadMemberData(r, 0) })
		}
		if err != nil {
			return err
		}
	}
}
