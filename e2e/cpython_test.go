//go:build linux && cpython

package e2e

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/images"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

const cpythonDirectory = "testdata/cpython"

var baselineDirectory = flag.String("baseline", "", "directory that caches the baseline CPython results between runs")

// cpythonResults maps the name of a CPython test to its result.
type cpythonResults map[string]struct {
	Outcome string `json:"outcome"`
	Detail  string `json:"detail"`
}

// This test runs CPython's regression tests in the sandbox and in a baseline container, and compares each outcome.
func TestCPython_MatchesBaselineContainer(t *testing.T) {
	profile := testutil.Must(testutil.Must(profiles.Load(cpythonDirectory)).Get("cpython"))
	err := images.Build(t.Context(), []*profiles.Profile{profile}, images.Options{})
	testutil.RequirePrerequisite(t, "the CPython test image", err)
	if *baselineDirectory == "" {
		*baselineDirectory = t.TempDir()
	}
	t.Run("baseline", func(t *testing.T) {
		runForEachModule(t, func(t *testing.T, module string) { loadBaseline(t, profile, module) })
	})
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		d := startDeployment(t, engineName, "--profile-dir", cpythonDirectory, "--profiles", profile.Name, "--slots", "8")
		runForEachModule(t, func(t *testing.T, module string) { compareModule(t, d, profile, module) })
	})
}

func runForEachModule(t *testing.T, test func(t *testing.T, module string)) {
	for module := range strings.FieldsSeq(string(readCPythonFile("modules.txt"))) {
		t.Run(module, func(t *testing.T) {
			t.Parallel()
			test(t, module)
		})
	}
}

func compareModule(t *testing.T, d *deployment, profile *profiles.Profile, module string) {
	expected := loadBaseline(t, profile, module)
	actual := runCPythonInSandbox(t, d, profile, module)
	// Some CPython tests depend on timing, so a regression must occur twice.
	if regressions := findRegressions(expected, actual); len(regressions) > 0 {
		args := []string{module}
		for _, name := range regressions {
			args = append(args, "--match", name)
		}
		maps.Copy(actual, runCPythonInSandbox(t, d, profile, args...))
		maps.Copy(expected, runCPythonInBaseline(t, profile, args...))
	}
	for _, name := range findRegressions(expected, actual) {
		t.Errorf("%s: expected the baseline outcome %q, got %q\n%s",
			name, expected[name].Outcome, actual[name].Outcome, actual[name].Detail+expected[name].Detail)
	}
	t.Logf("compared %d tests", len(expected))
}

// findRegressions returns the tests whose actual outcome ranks below the
// expected one, except those that expected_differences.txt matches.
func findRegressions(expected, actual cpythonResults) []string {
	var exemptPatterns []*regexp.Regexp
	for line := range strings.Lines(string(readCPythonFile("expected_differences.txt"))) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] != "#" {
			exemptPatterns = append(exemptPatterns, regexp.MustCompile(fields[0]))
		}
	}
	outcomeRanks := map[string]int{"passed": 2, "skipped": 1}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(expected)), func(name string) bool {
		return outcomeRanks[actual[name].Outcome] >= outcomeRanks[expected[name].Outcome] ||
			slices.ContainsFunc(exemptPatterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
	})
}

func runCPythonInSandbox(t *testing.T, d *deployment, profile *profiles.Profile, args ...string) cpythonResults {
	t.Helper()
	j := job.Job{Profile: profile.Name, Files: job.Files{"main.py": readCPythonFile("main.py")}, Args: args}
	result, err := d.client.Run(t.Context(), j)
	testutil.RequireNoError(t, err)
	requireStatus(t, result, job.OK)
	return parseCPythonResults(t, result.Stdout)
}

// loadBaseline returns the cached baseline results of module, and computes them on a cache miss.
func loadBaseline(t *testing.T, profile *profiles.Profile, module string) cpythonResults {
	t.Helper()
	cachePath := filepath.Join(*baselineDirectory, module+".json")
	if cached, err := os.ReadFile(cachePath); err == nil {
		return parseCPythonResults(t, cached)
	}
	results := runCPythonInBaseline(t, profile, module)
	testutil.RequireNoError(t, os.WriteFile(cachePath, testutil.Must(json.Marshal(results)), 0o600))
	return results
}

// runCPythonInBaseline uses a container with Docker's defaults, and the job's user and environment.
func runCPythonInBaseline(t *testing.T, profile *profiles.Profile, args ...string) cpythonResults {
	t.Helper()
	dockerArgs := []string{
		"run", "--rm", "--pull=never", "--init", noNetworkFlag, jobUserFlag, "--workdir=/work",
		"--tmpfs=/work:exec,mode=1777", "--tmpfs=/tmp:exec", "--env=LANG=C.UTF-8", "--env=TZ=UTC", "--env=USER=sandbox",
		"--volume=" + testutil.Must(filepath.Abs(filepath.Join(cpythonDirectory, "main.py"))) + ":/work/main.py:ro",
	}
	for name, value := range profile.Env {
		dockerArgs = append(dockerArgs, "--env="+name+"="+strings.ReplaceAll(value, "{cpus}", "2"))
	}
	dockerArgs = slices.Concat(dockerArgs, []string{profile.Image, "python3", "main.py"}, args)
	stdout, err := exec.CommandContext(t.Context(), "docker", dockerArgs...).Output()
	if err != nil {
		t.Fatalf("run the baseline container with arguments %q: %v\n%s", args, err, stdout)
	}
	return parseCPythonResults(t, stdout)
}

// parseCPythonResults decodes the last line of output. A failure's detail may contain unpaired surrogates.
func parseCPythonResults(t *testing.T, output []byte) cpythonResults {
	t.Helper()
	var results cpythonResults
	err := json.Unmarshal([]byte(getLastLine(string(output))), &results, jsontext.AllowInvalidUTF8(true))
	if err != nil || len(results) == 0 {
		t.Fatalf("expected test results as JSON on the last line, got error %v for:\n%.3000s", err, output)
	}
	return results
}

func readCPythonFile(name string) []byte {
	return testutil.Must(os.ReadFile(filepath.Join(cpythonDirectory, name)))
}
