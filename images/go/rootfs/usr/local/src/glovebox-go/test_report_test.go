package main

import (
	"encoding/json/v2"
	"io"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

func TestConvertOutput_ReportsResultsWithMessages(t *testing.T) {
	const start = "\x16=== RUN   TestA\n"
	for _, test := range []struct {
		name, output string
		expected     reportEntry
	}{
		{
			"error after output without a newline",
			start + strings.Repeat("x", 3*maxLineBytes) + "\x0f    a.go:1: expected 1\x0e\n\x16--- FAIL: TestA (0.00s)\n",
			reportEntry{Name: "TestA", Status: "failed", Message: "a.go:1: expected 1"},
		},
		{
			"panic after the status line",
			start + "\x16--- FAIL: TestA (0.00s)\npanic: \xff\n",
			reportEntry{Name: "TestA", Status: "failed", Message: "panic: \uFFFD"},
		},
		{
			"status line without a marker",
			start + "--- PASS: TestA (0.00s)\nPASS\n",
			reportEntry{Name: "TestA", Status: "started"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			var file strings.Builder
			c := &converter{report: &report{file: &file, nameCounts: map[string]int{}}, running: map[string]*runningTest{}}
			c.convertOutput(strings.NewReader(test.output), io.Discard)
			lines := strings.Split(strings.TrimSpace(file.String()), "\n")
			var actual reportEntry
			testutil.RequireNoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &actual))
			testutil.AssertEqual(t, actual, test.expected)
			testutil.AssertEqual(t, c.isFinished, false)
		})
	}
}
