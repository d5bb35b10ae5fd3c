package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

// ParseAttachmentInput is the input of parse_attachment.
type ParseAttachmentInput struct {
	Content  job.Bytes `json:"content,omitempty" jsonschema:"The file content: a string, or {\"base64\": \"...\"}"`
	Path     string    `json:"path,omitempty" jsonschema:"The path of a user file, as an alternative to content"`
	Name     string    `json:"name,omitempty" jsonschema:"A label for the result. The type is detected from the content"`
	Password string    `json:"password,omitempty" jsonschema:"The password of an encrypted file"`
	Offset   int       `json:"offset,omitzero" jsonschema:"The previous call's next_offset, to continue a long text"`
}

// ParseAttachmentOutput is the output of parse_attachment.
type ParseAttachmentOutput struct {
	File string `json:"file,omitempty"`
	Type string `json:"type"`
	Text string `json:"text" jsonschema:"The text as Markdown, including nested attachments"`

	NextOffset int  `json:"next_offset,omitzero" jsonschema:"Set if more text remains. Pass it as offset to continue"`
	Incomplete bool `json:"incomplete,omitzero" jsonschema:"The file contains text that could not be extracted"`

	Warnings []string          `json:"warnings,omitempty"`
	Pages    int               `json:"pages,omitzero"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

// ParseAttachment returns the tool parse_attachment. The caller may modify its Policy before registering it.
func ParseAttachment(o Options) gateway.Tool[ParseAttachmentInput, ParseAttachmentOutput] {
	inputSchema := mustInferSchema[ParseAttachmentInput]()
	inputSchema.Properties["name"].MaxLength = new(job.MaxPathBytes)
	inputSchema.Properties["offset"].Minimum = new(0.0)
	tool := gateway.Tool[ParseAttachmentInput, ParseAttachmentOutput]{
		Name: "parse_attachment",
		Description: "Convert a file to Markdown: PDF, Word, Excel, PowerPoint, OpenDocument, HTML, EPUB, email, " +
			"CSV, text, ZIP, and scans or photos of text.",
		Permission: ParsePermission, Risk: gateway.Low, ReadOnly: true, Sandboxed: true,
		MaxInput: maxInputSize, MaxOutput: 16 * job.MiB,
		Input: inputSchema, Formats: o.configurePathArgument(inputSchema, "path"), Unowned: true,
		Validate: o.validateAttachmentInput, Upload: setContent,
	}
	o.attachRunner(&tool, gateway.JobRunner[ParseAttachmentInput, ParseAttachmentOutput]{
		MinTimeout: 15 * time.Minute, Build: o.buildParseJob, Retain: retainNameAndOffset, Convert: convertParseResult,
	})
	return tool
}

func (o Options) validateAttachmentInput(input ParseAttachmentInput) error {
	if input.Content == nil && len(o.Directories) == 0 {
		return errors.New("content is required; set it, or upload a file")
	}
	if (input.Content == nil) == (input.Path == "") {
		return errors.New("exactly one of content and path must be set")
	}
	return nil
}

// setContent stores an uploaded file in input.Content, which is non-nil even if the file is empty.
func setContent(input *ParseAttachmentInput, name string, content job.Bytes) error {
	if input.Content != nil {
		return fmt.Errorf("upload %.80q: content is already set; send one file per call", name)
	}
	input.Name = cmp.Or(input.Name, fmt.Sprintf("%.255s", name))
	input.Content = content
	if content == nil {
		input.Content = job.Bytes{}
	}
	return nil
}

func (o Options) buildParseJob(input ParseAttachmentInput) (_ job.Job, err error) {
	if input.Content == nil {
		if input.Content, err = o.readHostFile(input.Path, attachment.MaxFileBytes); err != nil {
			return job.Job{}, err
		}
	}
	j, err := attachment.NewJob(input.Content, attachment.WithPassword(input.Password))
	if err != nil {
		return job.Job{}, gateway.Refuse(job.InvalidArgs, "%v", err)
	}
	return j, nil
}

func retainNameAndOffset(input ParseAttachmentInput) ParseAttachmentInput {
	if input.Name == "" && input.Path != "" {
		input.Name = filepath.Base(input.Path)
	}
	return ParseAttachmentInput{Name: input.Name, Offset: input.Offset}
}

func convertParseResult(
	call *gateway.Call, input ParseAttachmentInput, result job.Result,
) (ParseAttachmentOutput, error) {
	document := attachment.FromResult(input.Name, result)
	call.Status = job.Status(document.Status)
	call.Message = document.Message
	// One eighth of MaxOutput is reserved for the fields other than Text.
	text, nextOffset := paginateText(document.Text, input.Offset, int(call.MaxOutput-call.MaxOutput/8))
	return ParseAttachmentOutput{
		File: document.File, Type: document.Type, Text: text, NextOffset: nextOffset, Incomplete: document.Incomplete,
		Warnings: document.Warnings, Pages: document.Pages, Metadata: document.Metadata,
	}, nil
}

// paginateText returns the longest page of text at offset whose JSON encoding fits in
// maxEncodedBytes, so that the gateway does not truncate it and no text is lost between
// pages. nextOffset is 0 for the last page.
func paginateText(text string, offset, maxEncodedBytes int) (page string, nextOffset int) {
	page = text[min(offset, len(text)):]
	encodedBytes := 0
	for index, r := range page {
		encodedBytes += utf8.RuneLen(r)
		if strings.ContainsRune("\"\\\n\t\u2028\u2029", r) {
			encodedBytes += utf8.RuneLen(r) // Escaping doubles the size of these runes.
		}
		if encodedBytes > maxEncodedBytes && index > 0 {
			return page[:index], offset + index
		}
	}
	return page, 0
}
