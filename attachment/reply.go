package attachment

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/job"
)

var (
	parserStatuses     = []Status{OK, Encrypted, Unsupported, Corrupt, Timeout, OutputLimit}
	mediaTypePattern   = regexp.MustCompile(`^([a-z]{1,16}/[A-Za-z0-9.+_-]{1,110})?$`)
	metadataKeyPattern = regexp.MustCompile(`^[a-z_]{1,32}$`)
)

// FromResult converts the result of a job from NewJob to a Document. It validates the
// parser's output as untrusted input, and discards all of it if any check fails.
func FromResult(name string, result job.Result) Document {
	var doc Document
	switch result.Status {
	case job.OK:
		var err error
		if doc, err = decodeReply(result.Stdout); err != nil {
			doc = NewFailedDocument(name, Corrupt, "invalid parser output: "+err.Error())
		}
	case job.Failed:
		doc = NewFailedDocument(name, Corrupt, "the parser crashed on this file: "+result.Message)
	default:
		doc = NewFailedDocument(name, Status(result.Status), result.Message)
	}
	doc.File = sanitizeLine(name)
	doc.Usage = result.Usage
	doc.Receipt = result.Receipt
	return doc
}

// decodeReply validates and sanitizes the parser's stdout. Its errors may include
// numbers from reply, but never strings.
func decodeReply(reply []byte) (Document, error) {
	headerLine, text, found := bytes.Cut(reply, []byte("\n"))
	switch {
	case !found || len(headerLine) > parsewire.MaxHeaderBytes:
		return Document{}, fmt.Errorf("no header line in the first %v", job.Size(parsewire.MaxHeaderBytes))
	case len(text) > parsewire.MaxTextBytes:
		return Document{}, fmt.Errorf("text size %v is above the limit of %v",
			job.Size(len(text)), job.Size(parsewire.MaxTextBytes))
	case !utf8.Valid(reply):
		return Document{}, errors.New("stdout is not valid UTF-8")
	}
	header, err := decodeHeader(headerLine)
	if err != nil {
		return Document{}, err
	}
	if err := validateHeader(header, len(text)); err != nil {
		return Document{}, err
	}
	doc := Document{
		Status:     Status(header.Status),
		Message:    sanitizeLine(header.Message),
		Type:       header.Type,
		Text:       strings.Map(sanitizeRune, string(text)),
		Pages:      header.Pages,
		Metadata:   header.Metadata,
		Incomplete: header.Incomplete || header.Status != parsewire.OK,
		Warnings:   []string{},
	}
	for _, warning := range header.Warnings {
		doc.Warnings = append(doc.Warnings, sanitizeLine(warning))
	}
	for key, value := range doc.Metadata {
		doc.Metadata[key] = sanitizeLine(value)
	}
	if doc.Status == OK && len(doc.Warnings) == 0 && strings.TrimSpace(doc.Text) == "" {
		doc.Warnings = append(doc.Warnings, "no text was found in the file")
	}
	return doc, nil
}

// decodeHeader rejects unknown fields and trailing bytes. The last of duplicate names
// is used, and an unpaired surrogate becomes U+FFFD.
func decodeHeader(line []byte) (parsewire.Header, error) {
	var header parsewire.Header
	decoder := jsontext.NewDecoder(bytes.NewReader(line),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	err := json.UnmarshalDecode(decoder, &header, json.RejectUnknownMembers(true))
	if err != nil || decoder.InputOffset() != int64(len(line)) {
		// err is not wrapped, because it would quote the parser's output.
		return parsewire.Header{}, errors.New("header does not match the JSON schema")
	}
	return header, nil
}

func validateHeader(header parsewire.Header, actualTextBytes int) error {
	switch {
	case header.Version != parsewire.Version:
		return fmt.Errorf("version is %d, but this client supports version %d", header.Version, parsewire.Version)
	case !slices.Contains(parserStatuses, Status(header.Status)):
		return fmt.Errorf("status is not one of %v", parserStatuses)
	case (header.Status == parsewire.OK) != (header.Message == ""):
		return errors.New("message must be empty if status is ok, and non-empty otherwise")
	case header.TextBytes != actualTextBytes:
		return fmt.Errorf("text_bytes is %d, but text has %d bytes", header.TextBytes, actualTextBytes)
	case !mediaTypePattern.MatchString(header.Type):
		return errors.New("type is not a valid media type")
	case header.Pages < 0 || header.Pages > parsewire.MaxPages:
		return fmt.Errorf("pages must be from 0 to %d, got %d", parsewire.MaxPages, header.Pages)
	case len(header.Warnings) > parsewire.MaxWarnings:
		return fmt.Errorf("warning count %d is above the limit of %d", len(header.Warnings), parsewire.MaxWarnings)
	case slices.ContainsFunc(header.Warnings, isNoteTooLong) || isNoteTooLong(header.Message):
		return fmt.Errorf("message or a warning is longer than %d bytes", parsewire.MaxHeaderStringBytes)
	case len(header.Metadata) > parsewire.MaxMetadata:
		return fmt.Errorf("metadata key count %d is above the limit of %d", len(header.Metadata), parsewire.MaxMetadata)
	}
	for key, value := range header.Metadata {
		if !metadataKeyPattern.MatchString(key) || isNoteTooLong(value) {
			return fmt.Errorf("metadata keys must match %v, and values must be at most %d bytes",
				metadataKeyPattern, parsewire.MaxHeaderStringBytes)
		}
	}
	return nil
}

func isNoteTooLong(note string) bool { return len(note) > parsewire.MaxHeaderStringBytes }
