package attachment_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/glovebox/glovebox/attachment"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

var _ attachment.Runner = (*queue.Client)(nil)

type runnerFunc func(job.Job) (job.Result, error)

func (f runnerFunc) Run(_ context.Context, j job.Job, _ ...queue.Option) (job.Result, error) {
	return f(j)
}

// newParserResult returns a valid parser result for text, with extraFields appended to its header.
func newParserResult(extraFields, text string) job.Result {
	stdout := fmt.Appendf(nil, `{"version":1,"status":"ok","text_bytes":%d%s}`+"\n%s", len(text), extraFields, text)
	return job.Result{Status: job.OK, Stdout: stdout}
}

func TestFromResult_DiscardsInvalidOutput(t *testing.T) {
	control := attachment.FromResult("a", newParserResult(`,"pages":2`, "secret"))
	testutil.RequireEqual(t, control,
		attachment.Document{File: "a", Status: attachment.OK, Text: "secret", Pages: 2, Warnings: []string{}})

	validStdout := newParserResult("", "secret").Stdout
	for name, result := range map[string]job.Result{
		"empty stdout":      {Status: job.OK},
		"not JSON":          {Status: job.OK, Stdout: job.Bytes("secret\nsecret")},
		"crash":             {Status: job.Failed, Stdout: validStdout, Stderr: job.Bytes("secret")},
		"not UTF-8":         newParserResult("", "secret\xFF"),
		"unknown field":     newParserResult(`,"secret":1`, "secret"),
		"trailing JSON":     newParserResult(`}{"a":1`, "secret"),
		"other version":     newParserResult(`,"version":2`, "secret"),
		"non-parser status": newParserResult(`,"status":"internal_error","message":"secret"`, "secret"),
		"missing message":   newParserResult(`,"status":"corrupt"`, "secret"),
		"wrong text_bytes":  newParserResult(`,"text_bytes":99`, "secret"),
		"invalid type":      newParserResult(`,"type":"secret words"`, "secret"),
		"negative pages":    newParserResult(`,"pages":-1`, "secret"),
		"invalid key":       newParserResult(`,"metadata":{"a secret":"b"}`, "secret"),
		"warning too long":  newParserResult(`,"warnings":["`+strings.Repeat("secret", 1000)+`"]`, "secret"),
		"too many warnings": newParserResult(`,"warnings":[`+strings.Repeat(`"secret",`, 1000)+`""]`, "secret"),
	} {
		doc := attachment.FromResult("a", result)
		leaksOutput := strings.Contains(fmt.Sprint(doc), "secret")
		if doc.Status != attachment.Corrupt || doc.Message == "" || !doc.Incomplete || leaksOutput {
			t.Errorf("%s: expected a corrupt, incomplete document with a message and no parser output, got %+v", name, doc)
		}
	}
}

func TestFromResult_RemovesControlCharacters(t *testing.T) {
	doc := attachment.FromResult("a\x1b[2J\nb", newParserResult(
		`,"warnings":["w\u001b\nx"],"metadata":{"title":"t\u0007\u202e"}`,
		"a\x1b[0m\x00\u009B\u202Eb\U000E0041\r\n\tc\fd 👩\u200D💻",
	))
	testutil.AssertEqual(t, doc.File, "a[2J b")
	testutil.AssertEqual(t, doc.Warnings, []string{"w x"})
	testutil.AssertEqual(t, doc.Metadata["title"], "t")
	testutil.AssertEqual(t, doc.Text, "a[0mb\n\tc\nd 👩\u200D💻")
}

func TestFromResult_WarnsOnEmptyText(t *testing.T) {
	doc := attachment.FromResult("a", newParserResult("", "\x00\n"))
	testutil.AssertEqual(t, doc.Warnings, []string{"no text was found in the file"})
}

func TestFromResult_PreservesJobStatus(t *testing.T) {
	for _, status := range []job.Status{job.Timeout, job.MemoryLimit, job.OutputLimit, job.Canceled, job.InternalError} {
		result := newParserResult("", "partial text")
		result.Status = status
		result.Message = "cause"
		doc := attachment.FromResult("a", result)
		testutil.AssertEqual(t, doc.Status, attachment.Status(status))
		testutil.AssertEqual(t, doc.Message, "cause")
		testutil.AssertEqual(t, doc.Text, "")
	}
}

func TestParse_PassesPasswordOnlyOnStdin(t *testing.T) {
	errUnreachable := errors.New("queue is unreachable")
	runner := runnerFunc(func(j job.Job) (job.Result, error) {
		testutil.AssertContains(t, string(j.Stdin), "hunter2")
		if len(j.Args) > 0 || len(j.Files) != 1 || j.Files["../a.pdf"] != nil {
			t.Errorf("expected no args and one file that is not named ../a.pdf, got %+v", j)
		}
		return job.Result{}, errUnreachable
	})
	_, err := attachment.Parse(t.Context(), runner, "../a.pdf", []byte("x"), attachment.WithPassword("hunter2"))
	testutil.RequireErrorIs(t, err, errUnreachable)
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("expected an error without the password, got %v", err)
	}
}

func TestParse_RejectsOversizedFileBeforeSubmitting(t *testing.T) {
	doc, err := attachment.Parse(t.Context(), nil, "a", make([]byte, attachment.MaxFileBytes+1))
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, doc.Status, attachment.InvalidArgs)
	testutil.AssertContains(t, doc.Message, "200MiB")
}

func TestNewJob_RejectsInvalidLimits(t *testing.T) {
	_, err := attachment.NewJob([]byte("x"), attachment.WithLimits(job.Limits{Memory: job.KiB}))
	if invalidErr, ok := errors.AsType[*job.InvalidError](err); !ok || invalidErr.Field != "limits.memory" {
		t.Errorf("expected an InvalidError for limits.memory, got %v", err)
	}
}

// Stdin is input to the job's digest, so its encoding is part of the storage format.
func TestNewJob_IsValidAndHasStableStdin(t *testing.T) {
	j, err := attachment.NewJob([]byte("x"), attachment.WithPassword("<é>"), attachment.WithLanguages("eng"),
		attachment.WithLimits(job.Limits{Timeout: job.Duration(time.Second)}))
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, j.Validate())
	testutil.AssertEqual(t, string(j.Stdin), `{"password":"\u003cé\u003e","languages":["eng"],"timeout":1000000000}`)
}
