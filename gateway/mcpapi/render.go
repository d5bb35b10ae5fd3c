package mcpapi

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/job"
)

// Limits on the files in one result, which consume the model's context window.
const (
	maxIncludedFiles = 20
	maxIncludedBytes = 8 << 20
	maxImageBytes    = 3 << 20
	maxBlobBytes     = 1 << 20
	maxTextBytes     = 32 << 10
)

// imageMediaTypes excludes SVG, which can contain scripts and is returned as plain text.
var imageMediaTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// responseOptions encodes a gateway.Response as the HTTP API does.
var responseOptions = json.JoinOptions(
	json.FormatNilSliceAsNull(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.AllowDuplicateNames(true),
	jsontext.PreserveRawStrings(true),
	jsontext.EscapeForJS(true),
)

// renderResponse returns response as JSON text and as structured content, followed by files.
func renderResponse(response gateway.Response, files []mcp.Content) (*mcp.CallToolResult, error) {
	encoded, err := json.Marshal(response, responseOptions)
	if err != nil {
		return nil, fmt.Errorf("encode tool response: %w", err)
	}
	text := &mcp.TextContent{Text: string(encoded) + "\n"}
	return &mcp.CallToolResult{
		Content:           append([]mcp.Content{text}, files...),
		StructuredContent: response,
		IsError:           response.Status != job.OK,
	}, nil
}

// renderFiles adds images first, so that other files cannot exhaust the limits before a chart is added.
// It reads one file at a time, and none that is too large to include.
func renderFiles(ctx context.Context, response gateway.LazyResponse) ([]mcp.Content, error) {
	images := fileSelection{remainingBytes: maxIncludedBytes}
	otherFiles := fileSelection{remainingBytes: maxIncludedBytes}
	for _, file := range response.Files {
		if file.Size > maxImageBytes || !images.hasRoom(file.Size) {
			continue
		}
		var err error
		if file.Content, err = response.ReadFile(ctx, file); err != nil {
			return nil, err
		}
		switch content := renderFile(response.RequestID, file); content.(type) {
		case nil:
		case *mcp.ImageContent:
			images.addFile(content, file.Size)
		default:
			otherFiles.addFile(content, file.Size)
		}
	}
	selection := images
	for i, content := range otherFiles.contents {
		selection.addFile(content, otherFiles.sizes[i])
	}
	contents := selection.contents
	if omittedCount := len(response.Files) - len(contents); omittedCount > 0 {
		const format = "%d of the files are listed but not included, because they are empty or exceed a size or count limit."
		contents = append(contents, &mcp.TextContent{Text: fmt.Sprintf(format, omittedCount)})
	}
	return contents, nil
}

// fileSelection is a list of files within the limits of one result.
type fileSelection struct {
	contents       []mcp.Content
	sizes          []int
	remainingBytes int
}

func (s *fileSelection) hasRoom(size int) bool {
	return size <= s.remainingBytes && len(s.contents) < maxIncludedFiles
}

func (s *fileSelection) addFile(content mcp.Content, size int) {
	if s.hasRoom(size) {
		s.contents = append(s.contents, content)
		s.sizes = append(s.sizes, size)
		s.remainingBytes -= size
	}
}

// renderFile detects the type of file from its content, never from its name.
// It returns nil if the file is empty or exceeds the size limit for its type.
func renderFile(requestID string, file gateway.File) mcp.Content {
	uri := (&url.URL{Scheme: "glovebox", Host: "calls", Path: "/" + requestID + "/" + file.Name}).String()
	switch mediaType := http.DetectContentType(file.Content); {
	case file.Size == 0:
	case slices.Contains(imageMediaTypes, mediaType):
		if file.Size <= maxImageBytes {
			return &mcp.ImageContent{MIMEType: mediaType, Data: file.Content}
		}
	case utf8.Valid(file.Content):
		if file.Size <= maxTextBytes {
			resource := &mcp.ResourceContents{URI: uri, MIMEType: "text/plain", Text: string(file.Content)}
			return &mcp.EmbeddedResource{Resource: resource}
		}
	case file.Size <= maxBlobBytes:
		resource := &mcp.ResourceContents{URI: uri, MIMEType: "application/octet-stream", Blob: file.Content}
		return &mcp.EmbeddedResource{Resource: resource}
	}
	return nil
}
