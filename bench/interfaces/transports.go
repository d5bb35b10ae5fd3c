//go:build linux

package main

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/bench/internal/service"
	"github.com/glovebox/glovebox/job"
)

const rssSampleInterval = 10 * time.Millisecond

var errWrongOutput = errors.New("the output file differs from the input file")

func newCopyJob(input inputFile) job.Job {
	files := job.Files{"main.py": job.Bytes(service.CopyProgram), "input": input.content}
	return job.Job{Profile: "python", Files: files}
}

func (s *services) listJobTransports() []transport {
	copyFields := map[string]string{"language": "python", "code": service.CopyProgram}
	callRunCode := func(input inputFile) (string, error) { return s.callHTTPTool("run_code", input, copyFields) }
	return []transport{
		{"Go client, nats-server, worker", func(input inputFile) (string, error) {
			result, err := s.queueClient.Run(s.Context(), newCopyJob(input))
			if err == nil && result.Status == job.OK && !bytes.Equal(result.Files["output"], input.content) {
				err = errWrongOutput
			}
			return string(result.Stdout) + result.Message, err
		}, []*service.Process{&s.client, &s.natsServer, &s.worker}},
		{"`glovebox run`, cold", func(input inputFile) (string, error) {
			scriptPath := filepath.Join(s.TempDir, "main.py")
			outputDirectory := filepath.Join(s.TempDir, "out")
			err := errors.Join(os.WriteFile(scriptPath, []byte(service.CopyProgram), 0o600), os.RemoveAll(outputDirectory))
			if err != nil {
				return "", err
			}
			return s.runCLI("run", scriptPath, "--file", input.path, "--out", outputDirectory)
		}, []*service.Process{&s.cli}},
		{"`glovebox batch`", func(input inputFile) (string, error) {
			if err := json.MarshalWrite(s.batchStdin, newCopyJob(input)); err != nil {
				return "", err
			}
			if _, err := io.WriteString(s.batchStdin, "\n"); err != nil {
				return "", err
			}
			return s.batchStdout.ReadString('\n')
		}, []*service.Process{&s.batch}},
		{"HTTP, `glovebox serve`", callRunCode, []*service.Process{&s.serve}},
		{"HTTP, and download the copy", func(input inputFile) (string, error) {
			reply, err := s.httpClient.UploadFile("run_code", input.content, copyFields)
			if err != nil {
				return "", err
			}
			return string(reply.Output), s.httpClient.VerifyFile(reply.RequestID, "output", input.content)
		}, []*service.Process{&s.serve}},
		{"MCP on stdio", func(input inputFile) (string, error) {
			arguments := map[string]any{"language": "python", "code": service.CopyProgram, "paths": []string{input.path}}
			return s.callMCPTool("run_code", arguments)
		}, []*service.Process{&s.mcp}},
	}
}

func (s *services) listParseTransports() []transport {
	return []transport{
		{"Go client, nats-server, worker", func(input inputFile) (string, error) {
			document, err := attachment.Parse(s.Context(), s.queueClient, "orders.csv", input.content)
			return document.Text, err
		}, []*service.Process{&s.client, &s.natsServer, &s.worker}},
		{"`glovebox parse`, cold", func(input inputFile) (string, error) {
			return s.runCLI("parse", input.path)
		}, []*service.Process{&s.cli}},
		{"HTTP, `glovebox serve`", func(input inputFile) (string, error) {
			return s.callHTTPTool("parse_attachment", input, nil)
		}, []*service.Process{&s.serve}},
		{"MCP on stdio", func(input inputFile) (string, error) {
			return s.callMCPTool("parse_attachment", map[string]any{"path": input.path})
		}, []*service.Process{&s.mcp}},
	}
}

// runCLI samples the command's peak RSS while it runs, because the value in its rusage includes this process's.
func (s *services) runCLI(args ...string) (string, error) {
	var output strings.Builder
	command := s.NewCommand(s.GloveboxPath, args...)
	command.Stdout = &output
	if err := command.Start(); err != nil {
		return "", err
	}
	s.cli.PID = command.Process.Pid
	exitErr := make(chan error)
	go func() { exitErr <- command.Wait() }()
	for {
		select {
		case err := <-exitErr:
			return output.String(), err
		case <-time.After(rssSampleInterval):
			s.cli.SamplePeakRSS()
		}
	}
}

func (s *services) callHTTPTool(tool string, input inputFile, fields map[string]string) (string, error) {
	reply, err := s.httpClient.UploadFile(tool, input.content, fields)
	return string(reply.Output), err
}

func (s *services) callMCPTool(name string, arguments map[string]any) (string, error) {
	result, err := s.mcpSession.CallTool(s.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(result.StructuredContent)
	return string(text), err
}
