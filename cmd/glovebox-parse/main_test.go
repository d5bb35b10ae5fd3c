//go:build linux

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/protocol/parsewire"
	"github.com/glovebox/glovebox/internal/testutil"
)

func TestReadRequest_ValidInput(t *testing.T) {
	for input, expected := range map[string]parsewire.Request{
		"":                     {},
		" \n":                  {},
		"{}":                   {},
		`{"Password":"p"} end`: {Password: "p"},
		`{"password":"p","languages":["deu"],"timeout":1500000000}`: {
			Password: "p", Languages: []string{"deu"}, Timeout: 1500 * time.Millisecond,
		},
	} {
		actual, err := readRequest(strings.NewReader(input))
		testutil.RequireNoError(t, err)
		testutil.AssertEqual(t, actual, expected)
	}
}

func TestReadRequest_InvalidInputIsNotQuoted(t *testing.T) {
	for _, input := range []string{`{"password":"secret`, `{"password":"secret",`, `{"timeout":"secret"}`, "secret"} {
		_, err := readRequest(strings.NewReader(input))
		testutil.AssertEqual(t, fmt.Sprint(err), "stdin is not a valid JSON parse request")
	}
}

func TestWriteReply_OmitsEmptyFields(t *testing.T) {
	var reply strings.Builder
	header := parsewire.Header{Version: parsewire.Version, Status: parsewire.OK, TextBytes: 2}
	testutil.RequireNoError(t, writeReply(&reply, header, []byte("a\n")))
	testutil.AssertEqual(t, reply.String(), `{"version":1,"status":"ok","text_bytes":2}`+"\na\n")
}
