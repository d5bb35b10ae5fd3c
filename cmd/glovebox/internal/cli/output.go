package cli

import (
	"bufio"
	jsonv1 "encoding/json" //nolint:depguard // Only v1 exports the option that fixes the meaning of omitempty.
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
)

// jsonBufferBytes is the capacity of a pipe.
const jsonBufferBytes = 64 << 10

// jsonOutputOptions define the format of --json and batch output, on which scripts depend.
var jsonOutputOptions = json.JoinOptions(
	json.Deterministic(true),
	json.FormatNilMapAsNull(true),
	json.FormatNilSliceAsNull(true),
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true), // File names, and messages that quote them, may hold any bytes.
	jsontext.EscapeForHTML(true),
	jsontext.EscapeForJS(true),
	jsontext.PreserveRawStrings(true),
	jsonv1.OmitEmptyWithLegacySemantics(true),
)

// printMessagef writes a message with the prefix "glovebox: " to stderr, starting on a new line.
func (a *app) printMessagef(format string, args ...any) {
	a.stdout.FinishLine()
	lineBreak := ""
	if a.stderr.IsMidLine() {
		lineBreak = "\n"
	}
	fmt.Fprintf(a.stderr, "%sglovebox: %s\n", lineBreak, fmt.Sprintf(format, args...))
}

// printHint is printMessagef for messages that --quiet suppresses.
func (a *app) printHint(hint string) {
	if !a.quiet {
		a.printMessagef("%s", hint)
	}
}

// printJSON writes each value to stdout as one line. A short line is a single write, and a long one
// is written as it is encoded. Concurrent calls are safe.
func (a *app) printJSON[T any](values ...T) error {
	a.jsonMu.Lock()
	defer a.jsonMu.Unlock()
	if a.jsonWriter == nil {
		a.jsonWriter = bufio.NewWriterSize(a.stdout, jsonBufferBytes)
	}
	for _, value := range values {
		if err := json.MarshalWrite(a.jsonWriter, value, jsonOutputOptions); err != nil {
			return err
		}
		_ = a.jsonWriter.WriteByte('\n') // Flush returns the error.
		if err := a.jsonWriter.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// tableWriter buffers rows, and writes them in aligned columns on Flush.
type tableWriter struct{ *tabwriter.Writer }

func (a *app) newTable(headings ...any) tableWriter {
	table := tableWriter{tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)}
	table.addRow(headings...)
	return table
}

// addRow collapses whitespace in each cell, so that a cell cannot add columns or rows.
func (t tableWriter) addRow(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = strings.Join(strings.Fields(fmt.Sprint(cell)), " ")
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// formatTime returns timestamp as RFC 3339 in UTC, or "" for the zero time.
func formatTime(timestamp time.Time) string {
	if timestamp.IsZero() {
		return ""
	}
	return timestamp.UTC().Format(time.RFC3339)
}
