package main

import (
	"bufio"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// With -test.v=test2json, package testing starts each status line with statusMarker, and
	// encloses the text of each error in errorStartMarker and errorEndMarker.
	statusMarker     = "\x16"
	errorStartMarker = "\x0f"
	errorEndMarker   = "\x0e"

	maxLineBytes    = 32 << 10
	maxMessageBytes = 4 << 10
)

var (
	statusLinePattern = regexp.MustCompile(`^\s*(?:=== (RUN|CONT|NAME) +(\S*)|--- (PASS|FAIL|SKIP): (\S+)|(PASS|FAIL)\n)`)
	crashLinePattern  = regexp.MustCompile(`^(panic|fatal error): `)
	markerRemover     = strings.NewReplacer(statusMarker, "", errorStartMarker, "", errorEndMarker, "", "\x1b\x1b", "\x1b")
	statusesByAction  = map[string]string{"PASS": "ok", "FAIL": "failed", "SKIP": "skipped"}
)

// reportEntry is one line of the test report.
type reportEntry struct {
	Name     string `json:"name,omitempty"`
	Status   string `json:"status,omitempty"`
	Message  string `json:"message,omitempty"`
	Finished bool   `json:"finished,omitzero"`
}

// report writes the test report, and keeps the first write error.
type report struct {
	file       io.Writer
	nameCounts map[string]int
	err        error
}

func (r *report) writeEntry(entry reportEntry) {
	line, err := json.Marshal(entry, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = r.file.Write(append(line, '\n'))
	}
	r.err = cmp.Or(r.err, err)
}

// startTest reports that a test has started, and returns its name, with a suffix if the name is a duplicate.
func (r *report) startTest(name string) string {
	r.nameCounts[name]++
	if count := r.nameCounts[name]; count > 1 {
		name = fmt.Sprintf("%s (%d)", name, count)
	}
	r.writeEntry(reportEntry{Name: name, Status: "started"})
	return name
}

// runningTest is a test whose result is not yet in the report.
type runningTest struct {
	reportName string
	// errors is the start of the text of t.Error and t.Fatal, and output is the end of all its output.
	errors string
	output []byte
}

// converter translates the output of one test binary to report entries. Unlike cmd/test2json, it
// never accepts a status line without statusMarker, so a solution's output is not taken for a result.
type converter struct {
	report     *report
	namePrefix string
	running    map[string]*runningTest
	// currentName is the test that the next output belongs to.
	currentName string
	isInError   bool
	// failure is written at the next status line, because a panic or an example's output follows "--- FAIL".
	failure *reportEntry
	// crashLine is the first line of a panic or fatal error since the last status line, and crash is its text.
	crashLine, crash       string
	hasFailure, isFinished bool
}

// convertOutput reads output until EOF, and copies it without markers to readable.
func (c *converter) convertOutput(output io.Reader, readable io.Writer) {
	buffered := bufio.NewWriter(readable)
	scanner := bufio.NewScanner(flushingReader{output, buffered})
	scanner.Split(splitLine)
	for scanner.Scan() {
		line := scanner.Text()
		text := markerRemover.Replace(line)
		var match []string
		if strings.HasPrefix(line, statusMarker) {
			match = statusLinePattern.FindStringSubmatch(text)
		}
		if match != nil {
			c.handleStatus(match[1]+match[3]+match[5], match[2]+match[4])
			if match[1] == "NAME" && match[2] == "" { // "go test -v" does not print this line.
				continue
			}
		} else {
			c.isInError = c.isInError || strings.HasPrefix(line, errorStartMarker)
			c.handleOutput(text)
			c.isInError = c.isInError && !strings.Contains(line, errorEndMarker)
		}
		_, _ = buffered.WriteString(text) // The report does not depend on stdout.
	}
	_ = buffered.Flush()
	c.writeFailure()
}

// flushingReader flushes writer before each read, which may block.
type flushingReader struct {
	reader io.Reader
	writer *bufio.Writer
}

func (r flushingReader) Read(buffer []byte) (int, error) {
	_ = r.writer.Flush()
	return r.reader.Read(buffer)
}

// splitLine is a bufio.SplitFunc that ends a line after a newline, before a start marker, or at maxLineBytes.
func splitLine(data []byte, atEOF bool) (advance int, token []byte, err error) {
	for i, b := range data {
		switch {
		case b == '\n':
			return i + 1, data[:i+1], nil
		case (b == statusMarker[0] || b == errorStartMarker[0]) && i > 0, i == maxLineBytes:
			return i, data[:i], nil
		}
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (c *converter) handleStatus(action, name string) {
	c.writeFailure()
	c.currentName, c.crashLine, c.crash, c.isInError = name, "", "", false
	test, status := c.running[name], statusesByAction[action]
	switch {
	case status != "" && name == "":
		c.isFinished = true
	case action == "RUN" && !strings.HasPrefix(name, "Benchmark"): // A benchmark has no result line.
		c.running[name] = &runningTest{reportName: c.report.startTest(c.namePrefix + name)}
		c.isFinished = false
	case status != "" && test != nil:
		delete(c.running, name)
		entry := reportEntry{Name: test.reportName, Status: status}
		if action != "PASS" {
			entry.Message = cmp.Or(test.errors, string(test.output))
		}
		if action == "FAIL" {
			c.failure = &entry
			return
		}
		entry.Message = strings.TrimSpace(entry.Message)
		c.report.writeEntry(entry)
	}
}

func (c *converter) handleOutput(text string) {
	if c.crashLine == "" && crashLinePattern.MatchString(text) {
		c.crashLine = strings.TrimSpace(text)
	}
	if c.crashLine != "" {
		c.crash = appendBounded(c.crash, text)
	}
	if c.failure != nil {
		c.failure.Message = appendBounded(c.failure.Message, text)
	}
	if test := c.running[c.currentName]; test != nil {
		test.output = append(test.output, text...)
		test.output = test.output[max(len(test.output)-maxMessageBytes/2, 0):]
		if c.isInError {
			test.errors = appendBounded(test.errors, text)
		}
	}
}

func (c *converter) writeFailure() {
	if c.failure != nil {
		c.failure.Message = strings.TrimSpace(c.failure.Message)
		c.report.writeEntry(*c.failure)
		c.failure, c.hasFailure = nil, true
	}
}

// reportEarlyExit fails each running test with reason. If that leaves no failure, it fails packageName.
func (c *converter) reportEarlyExit(packageName, reason string) {
	if len(c.running) == 0 && !c.hasFailure {
		c.running[packageName] = &runningTest{reportName: packageName}
	}
	for _, name := range slices.Sorted(maps.Keys(c.running)) {
		test := c.running[name]
		message := strings.TrimSpace(reason + "\n" + cmp.Or(test.errors+c.crash, string(test.output)))
		c.report.writeEntry(reportEntry{Name: test.reportName, Status: "failed", Message: message})
	}
}

// appendBounded returns the first maxMessageBytes of message + text.
func appendBounded(message, text string) string {
	return message + text[:min(len(text), max(maxMessageBytes-len(message), 0))]
}
