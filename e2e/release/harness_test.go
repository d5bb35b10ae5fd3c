//go:build linux

package release

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

var binDirectory string

var buildProgramsOnce = sync.OnceValue(func() error { return testutil.BuildPrograms(binDirectory) })

func TestMain(m *testing.M) {
	binDirectory = testutil.Must(os.MkdirTemp("", "glovebox-release-"))
	defer os.RemoveAll(binDirectory)
	testutil.MustSucceed(os.Chmod(binDirectory, 0o755)) // Containers read the tools under other UIDs.
	m.Run()
}

// newGloveboxCommand returns a command that ignores the developer's GLOVEBOX_ variables, except the image store.
func newGloveboxCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	testutil.RequireNoError(t, buildProgramsOnce())
	cmd := exec.Command(filepath.Join(binDirectory, "glovebox"), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GLOVEBOX_") && !strings.HasPrefix(variable, "GLOVEBOX_STORE=")
	})
	return cmd
}

// runGlovebox returns the command's stdout. `glovebox result` passes on the job's exit code, so
// only a command that fails without output stops the test.
func runGlovebox(t *testing.T, args ...string) []byte {
	t.Helper()
	stdout, err := newGloveboxCommand(t, args...).Output()
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok && len(stdout) == 0 {
		t.Fatalf("glovebox %s: %v\n%s", args[0], err, exitErr.Stderr)
	} else if !ok {
		testutil.RequireNoError(t, err)
	}
	return stdout
}

// startProcess runs cmd until the test ends, and waits until its stderr contains readyText.
func startProcess(t *testing.T, cmd *exec.Cmd, readyText string) {
	t.Helper()
	logFile := testutil.Must(os.Create(filepath.Join(t.TempDir(), "stderr")))
	defer logFile.Close()
	cmd.Stderr = logFile
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // A test that times out runs no cleanup.
	testutil.RequireNoError(t, cmd.Start())
	readLog := func() string { return string(testutil.Must(os.ReadFile(logFile.Name()))) }
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt) // The process may have exited.
		_ = cmd.Wait()                       // The log below explains a failure.
		if t.Failed() {
			t.Logf("stderr of %s:\n%s", cmd.Path, readLog())
		}
	})
	testutil.WaitUntil(t, "stderr contains "+readyText, func() bool { return strings.Contains(readLog(), readyText) })
}

// serveProcess is a running `glovebox serve`.
type serveProcess struct{ httpURL, natsURL string }

func startServe(t *testing.T, dataDirectory, profiles string, args ...string) serveProcess {
	t.Helper()
	for profile := range strings.SplitSeq(profiles, ",") {
		err := exec.Command("docker", "image", "inspect", "glovebox/"+profile).Run()
		testutil.RequirePrerequisite(t, "`glovebox images build "+profile+"`", err)
	}
	runGlovebox(t, append([]string{"images", "unpack"}, strings.Split(profiles, ",")...)...)
	args = append([]string{
		"serve", "--data", dataDirectory, "--profiles", profiles, "--listen", "127.0.0.1:0", "--metrics", "off",
	}, args...)
	startProcess(t, newGloveboxCommand(t, args...), "gateway is serving")

	var contact struct {
		NATS     string `json:"nats"`
		Password string `json:"password"`
		URL      string `json:"url"`
	}
	contactJSON := testutil.Must(os.ReadFile(filepath.Join(dataDirectory, "contact.json")))
	testutil.RequireNoError(t, json.Unmarshal(contactJSON, &contact))
	natsURL := testutil.Must(url.Parse(contact.NATS))
	natsURL.User = url.UserPassword("operator", contact.Password)
	return serveProcess{httpURL: contact.URL, natsURL: natsURL.String()}
}

// sendRequest returns the response's body. It sends a GET if body is empty, and a POST otherwise.
func sendRequest(t *testing.T, key, requestURL, body string) []byte {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request := testutil.Must(http.NewRequestWithContext(t.Context(), method, requestURL, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	testutil.RequireNoError(t, err)
	defer response.Body.Close()
	return testutil.Must(io.ReadAll(response.Body))
}

// assertJSONIncludes checks that actualJSON has every member of expected, at any depth.
// A later release may add members.
func assertJSONIncludes(t *testing.T, actualJSON []byte, expected any) {
	t.Helper()
	var actual any
	if err := json.Unmarshal(actualJSON, &actual); err != nil {
		t.Fatalf("expected JSON, got %.1000q: %v", actualJSON, err)
	}
	testutil.AssertEqual(t, removeAddedMembers(actual, expected), expected)
}

func removeAddedMembers(actual, expected any) any {
	switch actual := actual.(type) {
	case map[string]any:
		expectedObject, _ := expected.(map[string]any)
		for name, value := range actual {
			if expectedValue, found := expectedObject[name]; found {
				actual[name] = removeAddedMembers(value, expectedValue)
			} else {
				delete(actual, name)
			}
		}
	case []any:
		expectedArray, _ := expected.([]any)
		for i := range min(len(actual), len(expectedArray)) {
			actual[i] = removeAddedMembers(actual[i], expectedArray[i])
		}
	}
	return actual
}

func convertJSONLinesToArray(lines []byte) []byte {
	elements := bytes.ReplaceAll(bytes.TrimSpace(lines), []byte("\n"), []byte(","))
	return slices.Concat([]byte("["), elements, []byte("]"))
}
