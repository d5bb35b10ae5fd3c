package sandbox_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/internal/gatewaytest"
	"github.com/glovebox/glovebox/gateway/sandbox"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

type jsonObject = map[string]any

// fakeRunner records the last job and returns a fixed result. The e2e tests run such jobs in containers.
type fakeRunner struct {
	lastJob job.Job
	result  job.Result
	err     error
}

func (r *fakeRunner) Run(_ context.Context, j job.Job, _ ...queue.Option) (job.Result, error) {
	r.lastJob = j
	return r.result, r.err
}

// fixture is a gateway with both tools, backed by a fakeRunner unless its options have a runner.
type fixture struct {
	t       testing.TB
	gateway *gateway.Gateway
	key     string
	runner  *fakeRunner
}

func newFixture(t testing.TB, options sandbox.Options) fixture {
	runner := &fakeRunner{result: job.Result{Status: job.OK}}
	if options.Runner == nil {
		options.Runner = runner
	}
	env := gatewaytest.New(t)
	parseTool := sandbox.ParseAttachment(options)
	parseTool.MaxOutput = 4 * job.KiB
	env.AddTool("run_code", sandbox.RunCode(options))
	env.AddTool("parse_attachment", parseTool)
	env.Config.Roles["user"] = []string{sandbox.RunPermission, sandbox.ParsePermission}
	g := env.StartReplica()
	return fixture{t: t, gateway: g, key: gatewaytest.CreateKey(t, g, "acme", "ann", "user"), runner: runner}
}

// requireCall calls tool, and stops the test unless the response has expectedStatus
// and its message contains expectedMessage.
func (f fixture) requireCall(
	tool string, arguments jsonObject, expectedStatus job.Status, expectedMessage string,
) gateway.Response {
	f.t.Helper()
	data, err := json.Marshal(arguments)
	testutil.RequireNoError(f.t, err)
	actual := f.gateway.Call(f.t.Context(), f.key, gateway.Request{Tool: tool, Arguments: data})
	if actual.Status != expectedStatus || !strings.Contains(actual.Message, expectedMessage) {
		f.t.Fatalf("%s: expected %s (%s), got %s (%s)", data, expectedStatus, expectedMessage, actual.Status, actual.Message)
	}
	return actual
}

func TestRunCode_ResolvesLanguage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, sandbox.Options{})
	for language, expected := range map[string]struct{ profile, entry string }{
		"python":      {"python-data", "main.py"},
		" Python3":    {"python-data", "main.py"},
		"python-data": {"python-data", "main.py"},
		"JavaScript":  {"node", "main.js"},
		"ts":          {"typescript", "main.ts"},
		"c++":         {"cpp", "main.cpp"},
		"java":        {"java", "Main.java"},
		"sh":          {"bash", "main.sh"},
	} {
		f.requireCall("run_code", jsonObject{"language": language, "code": "a; b"}, job.OK, "")
		testutil.AssertEqual(t, f.runner.lastJob, job.Job{
			Profile: expected.profile, Entry: expected.entry, Files: job.Files{expected.entry: job.Bytes("a; b")},
		})
	}
}

// fakeRunner does not validate jobs, so each rejection must come from the schema or from Tool.Validate.
func TestRunCode_RejectsInvalidArguments(t *testing.T) {
	t.Parallel()
	f := newFixture(t, sandbox.Options{})
	for expectedMessage, arguments := range map[string]jsonObject{
		"not one of bash, c,":  {"language": "parse"},
		"saved as main.py":     {"files": jsonObject{"main.py": ""}},
		`".."`:                 {"files": jsonObject{"../a": ""}},
		"base64":               {"stdin": jsonObject{"base64": "!"}},
		"at most 60, got 9999": {"timeout_seconds": 9999},
		`["paths"]`:            {"paths": []string{"a.txt"}},
		`["profile"]`:          {"profile": "parse"},
	} {
		arguments["code"] = ""
		if arguments["language"] == nil {
			arguments["language"] = "python"
		}
		f.requireCall("run_code", arguments, job.InvalidArgs, expectedMessage)
	}
}

func TestRunCode_ReturnsResultAndHidesInternalError(t *testing.T) {
	t.Parallel()
	f := newFixture(t, sandbox.Options{})
	arguments := jsonObject{"language": "bash", "code": ""}
	f.runner.result = job.Result{
		Status: job.Timeout, Message: "timed out", ExitCode: 137, Stdout: job.Bytes("partial\xff"),
	}
	response := f.requireCall("run_code", arguments, job.Timeout, "timed out")
	var output sandbox.RunCodeOutput
	testutil.RequireNoError(t, json.Unmarshal(response.Output, &output))
	testutil.AssertEqual(t, output, sandbox.RunCodeOutput{Stdout: "partial\ufffd", ExitCode: 137})

	f.runner.err = errors.New("/srv/images is missing")
	if message := f.requireCall("run_code", arguments, job.InternalError, "").Message; strings.Contains(message, "/srv") {
		t.Errorf("expected a message without the host path, got %q", message)
	}
}

func TestRunCode_PassesTestModeAndReturnsTests(t *testing.T) {
	t.Parallel()
	f := newFixture(t, sandbox.Options{})
	tests := []job.TestResult{{Name: "TestSum", Status: job.Failed, Message: "expected 3"}}
	f.runner.result = job.Result{Status: job.Failed, BuildOutput: job.Bytes("warning"), Tests: tests}
	arguments := jsonObject{"language": "go", "code": "a", "test": true, "build_args": []string{"-race"}}
	response := f.requireCall("run_code", arguments, job.Failed, "")
	testutil.AssertEqual(t, f.runner.lastJob, job.Job{
		Profile: "go", Files: job.Files{"main.go": job.Bytes("a")}, Test: true, BuildArgs: []string{"-race"},
	})
	var output sandbox.RunCodeOutput
	testutil.RequireNoError(t, json.Unmarshal(response.Output, &output))
	testutil.AssertEqual(t, output, sandbox.RunCodeOutput{BuildOutput: "warning", Tests: tests})
}

func TestHostFiles_RestrictedToAllowedDirectories(t *testing.T) {
	t.Parallel()
	parentDir := t.TempDir()
	firstDir := filepath.Join(parentDir, "first")
	secondDir := filepath.Join(parentDir, "second")
	canaryPath := filepath.Join(parentDir, "canary")
	csvPath := filepath.Join(secondDir, "sub", "a b.csv")
	testutil.RequireNoError(t, errors.Join(
		os.Mkdir(firstDir, 0o700),
		os.MkdirAll(filepath.Dir(csvPath), 0o700),
		os.WriteFile(canaryPath, []byte("canary"), 0o600),
		os.WriteFile(csvPath, []byte("1,2"), 0o600),
		os.Symlink(canaryPath, filepath.Join(firstDir, "link")),
		os.Symlink("..", filepath.Join(firstDir, "parent")),
	))
	f := newFixture(t, sandbox.Options{Directories: []string{firstDir, secondDir}})
	for _, path := range []string{"sub/a b.csv", csvPath} {
		f.requireCall("run_code", jsonObject{"language": "bash", "code": "", "paths": []string{path}}, job.OK, "")
		testutil.AssertEqual(t, string(f.runner.lastJob.Files["a b.csv"]), "1,2")
	}
	f.runner.lastJob = job.Job{}
	for path, expectedMessage := range map[string]string{
		canaryPath:      "allowed directory",
		"../canary":     "allowed directory",
		"link":          "escapes",
		"parent/canary": "escapes",
		"sub":           "regular file",
		"missing":       "no such file",
	} {
		arguments := jsonObject{"language": "bash", "code": "", "paths": []string{path}}
		f.requireCall("run_code", arguments, job.InvalidArgs, expectedMessage)
		f.requireCall("parse_attachment", jsonObject{"path": path}, job.InvalidArgs, expectedMessage)
	}
	f.requireCall("parse_attachment", jsonObject{}, job.InvalidArgs, "exactly one of content and path")
	testutil.AssertEqual(t, f.runner.lastJob, job.Job{})
}

func TestParseAttachment_PaginatesLongText(t *testing.T) {
	t.Parallel()
	f := newFixture(t, sandbox.Options{})
	expected := strings.Repeat("\"好\"\n\\ text ", 2000) + "end"
	const replyFormat = `{"version":1,"status":"ok","type":"text/plain","text_bytes":%d}` + "\n%s"
	f.runner.result.Stdout = fmt.Appendf(nil, replyFormat, len(expected), expected)
	var actual strings.Builder
	for offset := 0; offset > 0 || actual.Len() == 0; {
		response := f.requireCall("parse_attachment", jsonObject{"content": "", "offset": offset}, job.OK, "")
		var output sandbox.ParseAttachmentOutput
		testutil.RequireNoError(t, json.Unmarshal(response.Output, &output))
		if response.Truncated || output.Text == "" {
			t.Fatalf("offset %d: expected a complete, non-empty page, got %d bytes with Truncated %t",
				offset, len(output.Text), response.Truncated)
		}
		actual.WriteString(output.Text)
		offset = output.NextOffset
	}
	testutil.AssertEqual(t, actual.String(), expected)
}

func TestOptions_ServedRestrictsProfiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, sandbox.Options{Served: []string{"python", "bash"}})
	f.requireCall("run_code", jsonObject{"language": "rust", "code": ""}, job.InvalidArgs, "not one of bash, python")
	f.requireCall("parse_attachment", jsonObject{"content": ""}, job.InternalError, "without the profile parse")
	f.requireCall("run_code", jsonObject{"language": "python", "code": ""}, job.OK, "")
	testutil.AssertEqual(t, f.runner.lastJob.Profile, "python")
}
