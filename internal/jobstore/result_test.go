package jobstore_test

import (
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func TestAttachResult_ReplacesInvalidUTF8InMessageOnly(t *testing.T) {
	store := openStore(t)
	msg := jobstore.NewMessage("subject", "digest")
	result := job.Result{Status: job.Failed, Message: "a\xffb", Stdout: job.Bytes("a\xffb")}
	testutil.RequireNoError(t, store.AttachResult(t.Context(), msg, result, "object", false))
	actual, err := store.LoadResult(t.Context(), "id", &jobstore.TerminalRecord{Header: msg.Header, Body: msg.Data})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, actual.Message, "a\ufffdb")
	testutil.AssertEqual(t, actual.Stdout, result.Stdout)
}

func TestLoadResult_AcceptsLenientJSON(t *testing.T) {
	body := []byte(`{"Status":"ok","exit_code":1,"exit_code":2,"new_field":true,"message":"` + "\xff" + `"}`)
	actual, err := openStore(t).LoadResult(t.Context(), "id", &jobstore.TerminalRecord{Body: body})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, actual, job.Result{Status: job.OK, ExitCode: 2, Message: "\ufffd"})
}

func TestAttachResult_PackedSizesOmitBuildOutput(t *testing.T) {
	store := openStore(t)
	msg := jobstore.NewMessage("subject", "digest")
	expected := job.Result{
		Status: job.OK, Files: job.Files{}, Stdout: make(job.Bytes, 9000), Stderr: job.Bytes("e"),
		BuildOutput: job.Bytes("warning\xff"), StdinRead: new(int64(0)),
		Tests: []job.TestResult{{Name: "a", Status: job.Skipped, Message: "b"}},
	}
	testutil.RequireNoError(t, store.AttachResult(t.Context(), msg, expected, "object", true))
	sizeLine, _, _ := strings.Cut(string(msg.Data), "\n")
	testutil.AssertEqual(t, sizeLine, "[9000,1]")
	actual, err := store.LoadResult(t.Context(), "id", &jobstore.TerminalRecord{Header: msg.Header, Body: msg.Data})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, actual, expected)
}
