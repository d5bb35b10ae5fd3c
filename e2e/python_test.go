//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

// programBehavior is everything that a caller can observe of a program.
type programBehavior struct {
	commandResult
	files map[string]string
}

// templatePackages has, for each profile, the packages that the cases of its archive import.
var templatePackages = map[string]string{"python": "pytest", "python-data": "seaborn, sklearn, sympy"}

// Each archive in testdata/python contains programs that must behave in glovebox exactly as
// `python3 main.py` does in a baseline container. Archive members are named CASE/FILE. On the native
// engine they run in a template with all the archive's packages, where most modules must stay hidden.
func TestPython_MatchesBaselineContainer(t *testing.T) {
	for profileName := range templatePackages {
		t.Run(profileName, func(t *testing.T) {
			t.Parallel()
			requireImages(t, profileName)
			baseline := newPythonBaseline(testutil.Must(profiles.Builtin().Get(profileName)))
			for caseName, files := range readPythonCases(profileName) {
				j := job.Job{
					Profile: profileName,
					Entry:   "main.py",
					Files:   files,
					Stdin:   job.Bytes("first\nsécond\n"),
					Args:    []string{"-x", "two words", ""},
				}
				t.Run(caseName, func(t *testing.T) {
					expected := baseline.runJob(t, j)
					expectsTraceback := strings.Contains(caseName, "traceback")
					if strings.Contains(expected.stderr, "Traceback") != expectsTraceback {
						t.Fatalf("baseline: expected traceback=%t, got %+v", expectsTraceback, expected)
					}
					runWithEachEngineName(t, func(t *testing.T, engineName string) {
						assertBehavior(t, getWarmDeployment(t, engineName, profileName).runJob(t, j), expected)
					})
					t.Run("as a case", func(t *testing.T) { assertBehavior(t, runAsLastCase(t, j), expected) })
				})
			}
		})
	}
}

// getWarmDeployment returns the shared deployment. On the native engine it waits for a template with templatePackages.
func getWarmDeployment(t *testing.T, engineName, profileName string) *deployment {
	t.Helper()
	d, packages := getSharedDeployment(t, engineName), templatePackages[profileName]
	if engineName != "native" {
		return d
	}
	// The imports do not run, but they select the template. Only a template's objects are immortal.
	source := fmt.Sprintf(`import sys
modules = sys.meta_path[0].modules
print(all(name in modules and sys.getrefcount(modules[name]) > 2**30 for name in %q.split(", ")))
sys.exit()
import %[1]s
`, packages)
	waitForSuccess(t, func() error {
		result := d.runJob(t, job.Job{Profile: profileName, Files: job.Files{"main.py": job.Bytes(source)}})
		if string(result.Stdout) != "True\n" {
			return fmt.Errorf("expected a template with %s, got output %q, %q", packages, result.Stdout, result.Stderr)
		}
		return nil
	})
	return d
}

// A module that is imported anew behaves identically, so only its reference count shows the difference.
func TestPython_ImportsUsePreloadedModules(t *testing.T) {
	t.Parallel()
	if !strings.Contains(*engineNames, "native") {
		t.Skip("only the native engine has templates")
	}
	requireImages(t, "python-data")
	d := getWarmDeployment(t, "native", "python-data")
	const source = `import os, sys
os.environ.update({"MPLBACKEND": "Agg", "OMP_NUM_THREADS": "1", "UNRELATED": "1"})
import multiprocessing, threadpoolctl, unittest.mock, numpy, matplotlib.pyplot, scipy.stats, sklearn.datasets, seaborn
seaborn.barplot(x=["a"], y=[1]).figure.savefig("/tmp/chart.png")
print([name for name, module in sys.modules.items() if sys.getrefcount(module) < 2**30])
`
	result := d.runJob(t, job.Job{Profile: "python-data", Files: job.Files{"main.py": job.Bytes(source)}})
	testutil.AssertEqual(t, string(result.Stdout)+string(result.Stderr), "['__main__', '__mp_main__']\n")
}

// The lean template reseeds the random module only when a job or a case imports it.
func TestPython_RandomIsReseededOnImport(t *testing.T) {
	t.Parallel()
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		outputs := map[string]bool{}
		for _, source := range []string{"import random\n", "pass\nimport random\n"} { // Only the first precedes the cases.
			j := newPythonJob(source + "print(random.random())")
			outputs[string(d.runJob(t, j).Stdout)] = true
			j.Cases = make([]job.Case, 4)
			for _, caseResult := range d.runJob(t, j).Cases {
				outputs[string(caseResult.Stdout)] = true
			}
		}
		testutil.AssertEqual(t, len(outputs), 10)
	})
}

// runAsLastCase runs j with enough cases that its script is compiled once, and returns the last one as the result.
func runAsLastCase(t *testing.T, j job.Job) job.Result {
	j.Cases = make([]job.Case, 4)
	result := getSharedDeployment(t, getPrimaryEngineName()).runJob(t, j)
	result.Outcome = result.Cases[len(j.Cases)-1].Outcome
	return result
}

func assertBehavior(t *testing.T, result job.Result, expected programBehavior) {
	t.Helper()
	actual := programBehavior{
		commandResult: commandResult{stdout: string(result.Stdout), stderr: string(result.Stderr), exitCode: result.ExitCode},
		files:         map[string]string{},
	}
	for name, content := range result.Files {
		actual.files[name] = string(content)
	}
	if diff := cmp.Diff(expected, actual, cmp.AllowUnexported(programBehavior{}, commandResult{})); diff != "" {
		t.Errorf("behavior differs (-expected +actual), result message %q:\n%s", result.Message, diff)
	}
}

// readPythonCases returns the files of each case in the profile's archive, by case name.
func readPythonCases(profileName string) map[string]job.Files {
	cases := map[string]job.Files{}
	for _, member := range testutil.Must(txtar.ParseFile("testdata/python/" + profileName + ".txtar")).Files {
		caseName, fileName, _ := strings.Cut(member.Name, "/")
		if cases[caseName] == nil {
			cases[caseName] = job.Files{}
		}
		cases[caseName][fileName] = member.Data
	}
	return cases
}

// pythonBaseline runs jobs sequentially in a container with Docker's defaults and a profile's environment.
type pythonBaseline struct {
	container *controlContainer
	// workDirectory is the host directory that is mounted at /work.
	workDirectory string
	env           []string
}

func newPythonBaseline(profile *profiles.Profile) pythonBaseline {
	workDirectory := testutil.Must(os.MkdirTemp(suite.tempDirectory, "work-"))
	testutil.MustSucceed(os.Chmod(workDirectory, 0o777))
	env := []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/tmp", "USER=sandbox", "LANG=C.UTF-8", "TZ=UTC"}
	for name, value := range profile.Env {
		env = append(env, name+"="+strings.ReplaceAll(value, "{cpus}", fmt.Sprint(profile.Limits.CPUs)))
	}
	container := &controlContainer{
		image: profile.Image,
		flags: []string{jobUserFlag, noNetworkFlag, "--hostname=glovebox", "--volume=" + workDirectory + ":/work"},
	}
	return pythonBaseline{container: container, workDirectory: workDirectory, env: env}
}

func (b pythonBaseline) runJob(t *testing.T, j job.Job) programBehavior {
	for _, entry := range testutil.Must(os.ReadDir(b.workDirectory)) {
		testutil.RequireNoError(t, os.RemoveAll(filepath.Join(b.workDirectory, entry.Name())))
	}
	testutil.Must(j.Files.Write(b.workDirectory, job.Refuse))
	argv := slices.Concat([]string{"env", "-i"}, b.env, []string{"python3", "main.py"}, j.Args)
	cmd := b.container.newCommand(t, argv...)
	cmd.Stdin = bytes.NewReader(j.Stdin)
	behavior := programBehavior{commandResult: runCommand(t, cmd), files: map[string]string{}}
	for _, name := range testutil.Must(fs.Glob(os.DirFS(b.workDirectory), "*.out")) {
		behavior.files[name] = string(testutil.Must(os.ReadFile(filepath.Join(b.workDirectory, name))))
	}
	return behavior
}

// A script that falls back to one compilation per case behaves identically, so only its code shows the difference:
// the objects that precede a fork are frozen.
func TestPython_ScriptIsCompiledOnceForCases(t *testing.T) {
	t.Parallel()
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		const source = "import gc, sys\nprint(id(sys._getframe().f_code.co_consts) not in map(id, gc.get_objects()))\n"
		for _, test := range []struct{ source, expected string }{
			{source, "True"},
			{source + "#" + strings.Repeat("x", 64<<10), "False"},
		} {
			j := newPythonJob(test.source)
			j.Cases = slices.Repeat([]job.Case{{Expected: new(job.Bytes(test.expected))}}, 4)
			requireStatus(t, d.runJob(t, j), job.OK)
		}
	})
}
