//go:build linux

// Command glovebox-parse converts one untrusted file to Markdown. It runs only inside
// the parse container; users call it through "glovebox parse" or package attachment.
//
//	glovebox-parse FILE    read a request from stdin, and write the reply to stdout
//	glovebox-parse --wait  start before the job, and read the command line from descriptor 3
package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/parser"
)

const (
	maxRequestBytes = 64 << 10
	// The process is short-lived, so it collects garbage rarely, while the heap is below the profile's memory limit.
	gcPercent        = 400
	memoryLimitBytes = 1200 << 20
	controlFD        = 3
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "glovebox-parse:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if filepath.Dir(os.Args[0]) != protocol.ToolsDir {
		return errors.New(`this program runs only inside a container; use "glovebox parse"`)
	}
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(memoryLimitBytes)
	fileParser := parser.New()
	if len(args) == 1 && args[0] == "--wait" {
		var err error
		if args, err = waitForCommand(fileParser); err != nil {
			return err
		}
	}
	if len(args) != 1 {
		return fmt.Errorf("expected 1 FILE argument, got %d", len(args))
	}
	request, err := readRequest(os.Stdin)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(args[0])
	if err != nil {
		return err
	}
	header, markdownText := fileParser.Parse(context.Background(), request, data)
	return writeReply(os.Stdout, header, markdownText)
}

// waitForCommand implements the protocol of a profile's waiting command: it prepares
// fileParser, reports readiness on controlFD, and returns the job's arguments.
func waitForCommand(fileParser *parser.Parser) ([]string, error) {
	control := os.NewFile(controlFD, "control")
	defer control.Close()
	syscall.CloseOnExec(controlFD)
	fileParser.Prepare()
	if _, err := control.Write([]byte{1}); err != nil {
		return nil, fmt.Errorf("report readiness on descriptor %d: %w", controlFD, err)
	}
	command, err := io.ReadAll(control)
	if err != nil {
		return nil, fmt.Errorf("read command from descriptor %d: %w", controlFD, err)
	}
	return strings.Split(strings.TrimSuffix(string(command), "\x00"), "\x00")[1:], nil
}

// readRequest decodes the first JSON value in r. Empty input yields the default request.
func readRequest(r io.Reader) (parsewire.Request, error) {
	decoder := jsontext.NewDecoder(io.LimitReader(r, maxRequestBytes),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var request parsewire.Request
	err := json.UnmarshalDecode(decoder, &request,
		json.MatchCaseInsensitiveNames(true), json.WithUnmarshalers(json.UnmarshalFromFunc(unmarshalNanoseconds)))
	if err != nil && !errors.Is(err, io.EOF) {
		// err is not wrapped, because it could quote the password.
		return parsewire.Request{}, errors.New("stdin is not a valid JSON parse request")
	}
	return request, nil
}

func unmarshalNanoseconds(decoder *jsontext.Decoder, duration *time.Duration) error {
	return json.UnmarshalDecode(decoder, (*int64)(duration))
}

// writeReply writes header as one line of JSON, followed by markdownText.
func writeReply(w io.Writer, header parsewire.Header, markdownText []byte) error {
	line, err := json.Marshal(header, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("encode reply header: %w", err)
	}
	if _, err := w.Write(append(line, '\n')); err != nil {
		return err
	}
	_, err = w.Write(markdownText)
	return err
}
