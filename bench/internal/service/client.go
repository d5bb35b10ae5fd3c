//go:build linux

package service

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"hash/crc32"
	"io"
	"mime/multipart"
	"net"
	"net/http"

	"github.com/glovebox/glovebox/job"
)

// CopyProgram reads the file "input", writes it back as "output", and prints its size.
const CopyProgram = "data = open('input', 'rb').read(); open('output', 'wb').write(data); print('size', len(data))"

const (
	// maxIdleConnections exceeds the concurrency of every benchmark, so that none measures new connections.
	maxIdleConnections = 256
	maxErrorBytes      = 500
)

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: maxIdleConnections}}

// Client calls the HTTP API with one key. It is safe for concurrent use.
// Its methods fail unless the call is running or has the status "ok".
type Client struct {
	ctx             context.Context
	baseURL, apiKey string
}

// Reply is the state of a call.
type Reply struct {
	RequestID string         `json:"request_id"`
	Status    job.Status     `json:"status"`
	Message   string         `json:"message"`
	Output    jsontext.Value `json:"output"`
}

const statusRunning job.Status = "running"

// RunPython calls run_code. If async is true, it returns once the call is accepted.
func (c *Client) RunPython(code string, async bool) (Reply, error) {
	body, err := json.Marshal(map[string]string{"language": "python", "code": code})
	if err != nil {
		return Reply{}, err
	}
	path := "tools/run_code"
	if async {
		path += "?async=true"
	}
	return c.requestReply(http.MethodPost, path, "application/json", body)
}

// UploadFile calls tool with a form that has fields, and content as the file "input". It does not copy content.
func (c *Client) UploadFile(tool string, content []byte, fields map[string]string) (Reply, error) {
	var envelope bytes.Buffer // Writes to a bytes.Buffer cannot fail.
	form := multipart.NewWriter(&envelope)
	for name, value := range fields {
		_ = form.WriteField(name, value)
	}
	_, _ = form.CreateFormFile("file", "input")
	fileOffset := envelope.Len()
	_ = form.Close()
	return c.requestReply(http.MethodPost, "tools/"+tool, form.FormDataContentType(),
		envelope.Bytes()[:fileOffset], content, envelope.Bytes()[fileOffset:])
}

// WaitForCall returns the outcome of a call.
func (c *Client) WaitForCall(requestID string) (Reply, error) {
	for {
		reply, err := c.requestReply(http.MethodGet, "calls/"+requestID+"?wait=30s", "")
		if err != nil || reply.Status != statusRunning {
			return reply, err
		}
	}
}

// VerifyFile downloads a file of a call, and compares its checksum with that of expected.
func (c *Client) VerifyFile(requestID, name string, expected []byte) error {
	checksum := crc32.NewIEEE()
	if err := c.sendRequest(checksum, http.MethodGet, "calls/"+requestID+"/files/"+name, ""); err != nil {
		return err
	}
	if checksum.Sum32() != crc32.ChecksumIEEE(expected) {
		return fmt.Errorf("file %s of call %s differs from the expected %d bytes", name, requestID, len(expected))
	}
	return nil
}

func (c *Client) requestReply(method, path, contentType string, bodyParts ...[]byte) (reply Reply, err error) {
	var text bytes.Buffer
	if err := c.sendRequest(&text, method, path, contentType, bodyParts...); err != nil {
		return reply, err
	}
	if err = json.Unmarshal(text.Bytes(), &reply); err == nil && reply.Status != job.OK && reply.Status != statusRunning {
		err = fmt.Errorf("%s %s: status %s: %s: %.300s", method, path, reply.Status, reply.Message, reply.Output)
	}
	return reply, err
}

func (c *Client) sendRequest(responseBody io.Writer, method, path, contentType string, bodyParts ...[]byte) error {
	request, err := http.NewRequestWithContext(c.ctx, method, c.baseURL+path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.apiKey)
	for _, part := range bodyParts {
		request.ContentLength += int64(len(part))
	}
	if request.ContentLength > 0 {
		request.Header.Set("Content-Type", contentType)
		request.Body = io.NopCloser(new(net.Buffers(bodyParts)))
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusBadRequest {
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	_, err = io.Copy(responseBody, response.Body)
	return err
}
