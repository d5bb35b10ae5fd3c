package untrusted_test

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/job/untrusted"
)

const (
	pngHeader  = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	htmlScript = "<html><script>"
	validJSON  = `{"total": 1}`
)

func compileTotalSchema(t *testing.T) untrusted.Schema {
	t.Helper()
	var schema jsonschema.Schema
	const text = `{"type": "object", "required": ["total"], "properties": {"total": {"type": "number"}}}`
	testutil.RequireNoError(t, json.Unmarshal([]byte(text), &schema))
	resolved, err := schema.Resolve(nil)
	testutil.RequireNoError(t, err)
	return resolved
}

func newResult(stdout string, namesAndContents ...string) job.Result {
	result := job.Result{Status: job.OK, Stdout: job.Bytes(stdout), Files: job.Files{}}
	for pair := range slices.Chunk(namesAndContents, 2) {
		result.Files[pair[0]] = job.Bytes(pair[1])
	}
	return result
}

func TestPolicyCheck_EnforcesEachField(t *testing.T) {
	schema := compileTotalSchema(t)
	stdoutPolicy := untrusted.Policy{Stdout: schema}
	filePolicy := untrusted.Policy{Files: map[string]untrusted.Schema{"r.json": schema}}
	for name, test := range map[string]struct {
		policy         untrusted.Policy
		valid, invalid job.Result
		expectedError  string
	}{
		"unsafe name": {untrusted.Policy{}, newResult("", "a/b", ""), newResult("", "../b", ""), `".."`},
		"total size": {
			untrusted.Policy{MaxBytes: 4},
			newResult("ab", "f", "cd"), newResult("abc", "f", "de"), "5B is above the limit of 4B",
		},
		"file size": {
			untrusted.Policy{MaxFileBytes: 2},
			newResult("long", "f", "ab"), newResult("", "f", "abc"), `"f" has size 3B`,
		},
		"file count": {
			untrusted.Policy{MaxFiles: 1},
			newResult("", "a", ""), newResult("", "a", "", "b", ""), "file count 2",
		},
		"name": {
			untrusted.Policy{Names: []string{"*.png"}},
			newResult("", "a.png", ""), newResult("", "d/a.png", ""), "matches none",
		},
		"type detected from content": {
			untrusted.Policy{Types: []string{"image/png"}},
			newResult("", "a.txt", pngHeader), newResult("", "a.png", htmlScript), "has media type text/html",
		},
		"HTML is not plain text": {
			untrusted.Policy{Types: []string{"text/plain"}},
			newResult("", "a", "hi"), newResult("", "a", htmlScript), "has media type text/html",
		},
		"stdout schema": {
			stdoutPolicy, newResult(validJSON + "\n"), newResult(`{"total": "\u001b"}`), "stdout: does not match",
		},
		"two values": {
			stdoutPolicy, newResult(validJSON), newResult(validJSON + " {}"), "not a single JSON value",
		},
		"duplicate name": {
			stdoutPolicy, newResult(validJSON), newResult(`{"total": "many", "total": 1}`), "duplicate",
		},
		"invalid UTF-8": {
			stdoutPolicy, newResult(validJSON), newResult("{\"total\": 1, \"\xff\": 1}"), "not UTF-8",
		},
		"file schema": {
			filePolicy, newResult("", "r.json", validJSON), newResult("", "r.json", `{}`), `"r.json" does not match`,
		},
		"missing file": {filePolicy, newResult("", "r.json", validJSON), newResult(""), `"r.json" is missing`},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.RequireNoError(t, test.policy.Check(test.valid))
			err := test.policy.Check(test.invalid)
			if _, ok := errors.AsType[*job.InvalidError](err); !ok || strings.Contains(err.Error(), "\x1b") {
				t.Errorf("expected an InvalidError with no escape character, got %q", err)
			}
			testutil.AssertErrorContains(t, err, test.expectedError)
		})
	}
}

func ExamplePolicy_Check() {
	policy := untrusted.Policy{MaxBytes: 10 * job.MiB, Names: []string{"*.png"}, Types: []string{"image/png"}}
	fmt.Println(policy.Check(job.Result{
		Status: job.OK,
		Files:  job.Files{"chart.png": job.Bytes("<html><script>alert(1)</script>")},
	}))
	// Output: files: "chart.png" has media type text/html, expected one of: image/png
}
