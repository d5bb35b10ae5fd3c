package cli

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestPrintJSON_FormatIsStable(t *testing.T) {
	type record struct {
		Text     string         `json:"text"`
		NilSlice []string       `json:"nil_slice"`
		Map      map[string]int `json:"map"`
		Count    int            `json:"count,omitempty"`
		Raw      jsontext.Value `json:"raw,omitempty"`
	}
	actual := captureOutput(t, func(a *app) {
		testutil.RequireNoError(t, a.printJSON(
			record{Text: "<é>\u2028", Map: map[string]int{"b": 2, "a": 1}, Raw: jsontext.Value("{}")},
			record{Text: "\xff"},
		))
	})
	expected := `{"text":"\u003cé\u003e\u2028","nil_slice":null,"map":{"a":1,"b":2},"raw":{}}` + "\n" +
		`{"text":"` + "\ufffd" + `","nil_slice":null,"map":null}` + "\n"
	testutil.AssertEqual(t, actual, expected)
}

func TestParseReport_PasswordHintOnlyIfNoPasswordIsSet(t *testing.T) {
	const message = "glovebox: a.pdf: encrypted: reason"
	for hasPassword, expected := range map[bool]string{
		true:  message + "\n",
		false: message + "; no password is set in --password-file or GLOVEBOX_PASSWORD\n",
	} {
		actual := captureOutput(t, func(a *app) {
			report := a.newParseReport(parseFlags{}, 1, hasPassword)
			report.printDiagnostics(attachment.NewFailedDocument("a.pdf", attachment.Encrypted, "reason"))
		})
		testutil.AssertEqual(t, actual, expected)
	}
}

func TestPrintJSON_ConcurrentLongLinesDoNotInterleave(t *testing.T) {
	const lineCount = 8
	words := slices.Repeat([]string{"word"}, jsonBufferBytes)
	actual := captureOutput(t, func(a *app) {
		var writers sync.WaitGroup
		for range lineCount {
			writers.Go(func() { testutil.MustSucceed(a.printJSON(words)) })
		}
		writers.Wait()
	})
	expectedLine := `["` + strings.Join(words, `","`) + `"]` + "\n"
	testutil.AssertEqual(t, strings.Count(actual, expectedLine), lineCount)
}

func TestPrintJSON_DoesNotBufferWholeLine(t *testing.T) {
	const caseCount, stdoutSize = 100, 100_000
	caseResult := job.CaseResult{Stdout: bytes.Repeat([]byte("x"), stdoutSize)}
	result := job.Result{Cases: slices.Repeat([]job.CaseResult{caseResult}, caseCount)}
	captureOutput(t, func(a *app) {
		testutil.AssertCopyCount(t, caseCount*stdoutSize, 1, func() { testutil.MustSucceed(a.printJSON(result)) })
	})
}
