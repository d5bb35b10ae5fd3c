package job_test

import (
	"encoding/json/v2"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

const documentedJobJSON = `{"id": "call-001", "profile": "python",
 "files": {"main.py": "print(input())", "logo.png": {"base64": "iVBORw=="}},
 "stdin": "hi\n", "args": ["-v"], "limits": {"timeout": "5s", "memory": "128MiB"}}`

// addFields returns the JSON of a valid job with extra fields.
func addFields(fields string) string {
	return `{"id": "j", "profile": "python", "files": {"main.py": ""}, ` + fields + `}`
}

// setFiles returns the JSON of a job with the given value for "files".
func setFiles(files string) string {
	return `{"id": "j", "profile": "python", "files": ` + files + `}`
}

// setChecker returns the JSON of a job with one case and the given value for "checker".
func setChecker(checker string) string { return addFields(`"cases": [{}], "checker": ` + checker) }

var invalidJobs = []struct{ input, expectedError string }{
	{``, "job: is not valid JSON"},
	{`{"profile": "python"`, "unexpected end of input"},
	{`[]`, "job: must be an object"},
	{`{'profile': 1}`, "at byte 2"},
	{documentedJobJSON + "{}", "trailing data after"},
	{"{\"stdin\": \"\xe9\"}", "is not UTF-8"},
	{`{"files": {"a": ""}}`, "profile: is required"},
	{`{"profile": "a.>", "files": {"a": ""}}`, "profile: unknown profile"},
	{`{"id": "a\nb", "profile": "python", "files": {"a": ""}}`, "id: must be"},
	{addFields(`"image": "x"`), `unknown field "image"`},
	{addFields(`"limits": {"network": true}`), `unknown field "network"`},
	{addFields(`"limits": {"timeout": "soon"}`), `limits.timeout: "soon" is not a duration`},
	{addFields(`"limits": {"timeout": 0}`), "limits.timeout"},
	{addFields(`"limits": {"memory": -1}`), "limits.memory"},
	{addFields(`"limits": {"memory": "1e30"}`), "limits.memory"},
	{addFields(`"limits": {"memory": 128}`), "limits.memory: 128B is below the minimum"},
	{addFields(`"limits": {"pids": -1}`), "limits.pids"},
	{addFields(`"args": "a b"`), "args: must be an array"},
	{addFields(`"args": ["a\u0000"]`), "args[0]"},
	{addFields(`"stdin": {"base64": "!"}`), "stdin: must be a string"},
	{addFields("\"stdin\": \"\xe9\""), "is not UTF-8"},
	{addFields(`"entry": "other.py"`), "entry:"},
	{addFields(`"cases": [{}, {"limits": {"disk": "1m"}}]`), "cases[1].limits"},
	{addFields(`"cases": [{}], "stdin_open": true`), "stdin_open"},
	{addFields(`"cases": [` + strings.Repeat("{},", job.MaxCases) + `{}]`), "cases: above the limit of 1000 cases"},
	{addFields(`"cases": [{"args": [1]}]`), "cases[0].args[0]: must be a string"},
	{addFields(`"limits": {"stack": "1k"}`), "limits.stack: 1KiB is below the minimum"},
	{addFields(`"build_args": "-O2"`), "build_args: must be an array"},
	{addFields(`"build_args": ["a\u0000"]`), "build_args[0]"},
	{addFields(`"tolerance": -1`), "tolerance: must be finite and not negative, got -1"},
	{addFields(`"tolerance": "1e-6"`), "tolerance: must be a number"},
	{addFields(`"tolerance": 1e999`), "tolerance:"},
	{addFields(`"test": true, "cases": [{}]`), "test: cannot be used with cases"},
	{addFields(`"checker": {"profile": "c", "files": {"a": ""}}`), "checker: requires at least one case"},
	{addFields(`"cases": [{}], "tolerance": 0, "checker": {}`), "checker: cannot be used with tolerance"},
	{setChecker(`"check.py"`), "checker: must be an object"},
	{setChecker(`{"files": {"a": ""}}`), "checker.profile: is required"},
	{setChecker(`{"profile": "c"}`), "checker.files: at least one file"},
	{setChecker(`{"profile": "c", "files": {"../a": ""}}`), `checker.files: "../a" contains ".."`},
	{setChecker(`{"profile": "c", "files": {"a": 1}}`), `checker.files: "a" must be a string`},
	{setChecker(`{"profile": "c", "files": {"a": ""}, "entry": "b"}`), "checker.entry:"},
	{setChecker(`{"limits": {}}`), `checker: unknown field "limits"`},
	{`{"args": ["a"}`, "is not valid JSON"},
	{setFiles(`{}`), "at least one file"},
	{setFiles(`["a"]`), "files: must be an object"},
	{setFiles(`{"a": 1}`), `files: "a" must be a string`},
	{setFiles(`{"a": null}`), `"a" is null`},
	{setFiles(`{"a": "1", "a": "2"}`), `duplicate key "a"`},
	{setFiles(`{"/etc/passwd": ""}`), "is absolute"},
	{setFiles(`{"a/../../b": ""}`), `contains ".."`},
	{setFiles(`{"a\u0000b": ""}`), "NUL"},
	{setFiles(`{"a\\b": ""}`), "backslash"},
	{setFiles(`{"a//b": ""}`), `use "a/b"`},
	{setFiles(`{"a": "", "a/b/c": ""}`), `"a" collides with "a/b/c"`},
	{setFiles(`{"` + strings.Repeat("n", 256) + `": ""}`), "longer than 255"},
}

func TestDecode_DocumentedJob(t *testing.T) {
	actual, err := job.Decode([]byte(documentedJobJSON))
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, actual, job.Job{
		ID: "call-001", Profile: "python", Stdin: job.Bytes("hi\n"), Args: []string{"-v"},
		Files:  job.Files{"main.py": job.Bytes("print(input())"), "logo.png": job.Bytes("\x89PNG")},
		Limits: job.Limits{Timeout: job.Duration(5 * time.Second), Memory: 128 * job.MiB},
	})
}

func TestDecode_ErrorNamesFieldAndCause(t *testing.T) {
	for _, test := range invalidJobs {
		j, err := job.Decode([]byte(test.input))
		if _, ok := errors.AsType[*job.InvalidError](err); !ok || !strings.Contains(err.Error(), test.expectedError) {
			t.Errorf("%.100s: expected an InvalidError containing %q, got %v", test.input, test.expectedError, err)
		}
		if strings.HasPrefix(test.input, `{"id": "j"`) && j.ID != "j" {
			t.Errorf(`%.100s: expected ID "j", got %q`, test.input, j.ID)
		}
	}
}

func TestDecode_StopsAtFirstElementOverLimit(t *testing.T) {
	formatFiles := func(count int) string {
		members := make([]string, count)
		for i := range members {
			members[i] = `"` + strconv.Itoa(i) + `": ""`
		}
		return strings.Join(members, ",")
	}
	newRepeater := func(element string) func(int) string {
		return func(count int) string { return element + strings.Repeat(","+element, count-1) }
	}
	const jobPrefix = `{"profile": "python", "files": {"a": ""}, `
	for field, test := range map[string]struct {
		prefix, suffix string
		formatElements func(count int) string
		maxCount       int
	}{
		"files":      {`{"profile": "python", "files": {`, `}}`, formatFiles, job.MaxFiles},
		"args":       {jobPrefix + `"args": [`, `]}`, newRepeater(`""`), job.MaxArgs},
		"build_args": {jobPrefix + `"build_args": [`, `]}`, newRepeater(`""`), job.MaxArgs},
		"checker.files": {
			jobPrefix + `"cases": [{}], "checker": {"profile": "c", "files": {`, `}}}`, formatFiles, job.MaxFiles,
		},
		"cases":         {jobPrefix + `"cases": [`, `]}`, newRepeater(`{}`), job.MaxCases},
		"cases[0].args": {jobPrefix + `"cases": [{"args": [`, `]}]}`, newRepeater(`""`), job.MaxArgs},
	} {
		if _, err := job.Decode([]byte(test.prefix + test.formatElements(test.maxCount) + test.suffix)); err != nil {
			t.Errorf("%s at the limit: expected no error, got %v", field, err)
		}
		// The input has no suffix, so a decoder that continued would report an unexpected EOF instead.
		_, err := job.Decode([]byte(test.prefix + test.formatElements(test.maxCount+1)))
		if expected := field + ": above the limit"; err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("expected an error starting with %q, got %v", expected, err)
		}
	}
}

func TestDecode_LimitNotations(t *testing.T) {
	expected := job.Limits{Memory: 256 * job.MiB, Timeout: job.Duration(1500 * time.Millisecond)}
	for _, limits := range []string{
		`"memory": "256m", "timeout": "1.5s"`,
		`"memory": "256 MB", "timeout": "1500 ms"`,
		`"memory": " 256MiB ", "timeout": 1.5`,
		`"memory": "256Mi", "timeout": "1.5"`,
		`"memory": 268435456, "timeout": "1.5 S", "disk": null`,
		`"memory": "0.25g", "timeout": "1s500ms"`,
	} {
		if j, err := job.Decode([]byte(addFields(`"limits": {` + limits + `}`))); err != nil || j.Limits != expected {
			t.Errorf("%s: expected %+v, got %+v with error %v", limits, expected, j.Limits, err)
		}
	}
}

func TestDecode_EmptyFileIsNotNull(t *testing.T) {
	j, err := job.Decode([]byte(setFiles(`{"a": "", "b": {"base64": ""}}`)))
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, j.Files, job.Files{"a": {}, "b": {}})
}

func TestDecode_CaseOptionsWithoutCases(t *testing.T) {
	_, err := job.Decode([]byte(addFields(`"stop_on_failure": true, "tolerance": 0`)))
	testutil.RequireNoError(t, err)
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(documentedJobJSON))
	f.Add([]byte(addFields(`"cases": [{"name": "a", "expected": "", "limits": {"cpus": 0.5, "output": 1025}}]`)))
	f.Add([]byte(addFields(`"stdin": "a", "args": ["b"], "tolerance": 0, "cases": [{"stdin": "", "args": []}, {}]`)))
	for _, test := range invalidJobs {
		f.Add([]byte(test.input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const maxErrorBytes = 4096
		j, err := job.Decode(data)
		if err != nil {
			if _, ok := errors.AsType[*job.InvalidError](err); !ok || len(err.Error()) > maxErrorBytes {
				t.Fatalf("expected an InvalidError of at most %d bytes, got %T: %v", maxErrorBytes, err, err)
			}
			return
		}
		encoded, err := json.Marshal(j)
		testutil.RequireNoError(t, err)
		decoded, err := job.Decode(encoded)
		if err != nil || decoded.ID != j.ID || decoded.Digest() != j.Digest() {
			t.Fatalf("round trip through %s: expected %+v, got %+v with error %v", encoded, j, decoded, err)
		}
	})
}
