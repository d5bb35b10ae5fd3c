//go:build linux

package e2e

import (
	"bytes"
	"cmp"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/glovebox/glovebox/images"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

// languageProgram is one entry of a file in testdata/languages. The README.md there describes the fields.
type languageProgram struct {
	Name      string            `yaml:"name"`
	Entry     string            `yaml:"entry"`
	Stdin     string            `yaml:"stdin"`
	Files     map[string]string `yaml:"files"`
	Args      []string          `yaml:"args"`
	Limits    job.Limits        `yaml:"limits"`
	BuildArgs []string          `yaml:"build_args"`
	IsTest    bool              `yaml:"test"`

	ExpectedStatus      job.Status `yaml:"status"`
	ExpectedSignal      string     `yaml:"signal"`
	ExpectedStdout      string     `yaml:"stdout"`
	StderrPattern       string     `yaml:"stderr"`
	ExpectedOutputFiles []string   `yaml:"output_files"`
	ExpectedTests       []string   `yaml:"tests"`
	BuildOutputPattern  string     `yaml:"build_output"`
}

// Compilers are slow on the docker engine, so by default it runs one program in every
// dockerProgramInterval, and those that time out. The flag -whole-corpus runs all.
const dockerProgramInterval = 10

func TestLanguages_ProgramsGiveExpectedResults(t *testing.T) {
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		isSampled := d.engineName == "docker" && !*wholeCorpus
		for _, path := range testutil.Must(filepath.Glob("testdata/languages/*.yaml")) {
			profileName := strings.TrimSuffix(filepath.Base(path), ".yaml")
			var programs []languageProgram
			testutil.RequireNoError(t, yaml.UnmarshalWithOptions(testutil.Must(os.ReadFile(path)), &programs, yaml.Strict()))
			t.Run(profileName, func(t *testing.T) {
				requireImages(t, profileName)
				for i, program := range programs {
					if isSampled && i%dockerProgramInterval != 0 && program.ExpectedStatus != job.Timeout {
						continue
					}
					t.Run(program.Name, func(t *testing.T) {
						t.Parallel()
						program.checkResult(t, d.runJob(t, program.newJob(profileName)))
					})
				}
			})
		}
	})
}

func (p languageProgram) newJob(profileName string) job.Job {
	files := job.Files{}
	for name, content := range p.Files {
		files[name] = job.Bytes(content)
	}
	return job.Job{
		Profile: profileName, Entry: p.Entry, Files: files, Stdin: job.Bytes(p.Stdin), Args: p.Args, Limits: p.Limits,
		BuildArgs: p.BuildArgs, Test: p.IsTest,
	}
}

func assertMatches(t *testing.T, field string, actual []byte, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).Match(actual) {
		t.Errorf("expected %s to match %q, got:\n%s", field, pattern, actual)
	}
}

func (p languageProgram) checkResult(t *testing.T, result job.Result) {
	requireStatus(t, result, cmp.Or(p.ExpectedStatus, job.OK))
	stderrPattern := p.StderrPattern
	if !p.IsTest { // A test runner's own output has timings.
		testutil.AssertEqual(t, string(result.Stdout), p.ExpectedStdout)
		stderrPattern = cmp.Or(stderrPattern, "^$")
	}
	assertMatches(t, "stderr", result.Stderr, stderrPattern)
	assertMatches(t, "build_output", result.BuildOutput, p.BuildOutputPattern)
	var actualTests []string
	for _, test := range result.Tests {
		actualTests = append(actualTests, test.Name+": "+string(test.Status))
	}
	testutil.AssertEqual(t, actualTests, p.ExpectedTests)
	if result.Status != job.Timeout {
		testutil.AssertEqual(t, result.Signal, p.ExpectedSignal)
	}
	testutil.AssertEqual(t, slices.Sorted(maps.Keys(result.Files)), p.ExpectedOutputFiles)
}

// The figures in the loop differ only in their labels, so two identical images
// mean that matplotlib rendered both labels with the missing-glyph box.
const chartSource = `
import os, matplotlib
matplotlib.use("Agg")
import matplotlib.pyplot as plt
os.chdir("/tmp")
plt.style.use("ggplot")
plt.rcParams["font.sans-serif"] = ["SimHei"]
for label in "销", "売", "あ", "매", "ệ", "销 $x^2$", "매 $x^2$":
    plt.figure(figsize=(1, 1)).text(0.1, 0.5, label, weight="bold")
plt.show()
plt.plot([1, 2])
plt.title("销售")
plt.show(block=False)
plt.show()
plt.savefig("/work/saved-after-show.png", bbox_inches="tight")
plt.savefig("/tmp/chart.pdf")
`

func TestMatplotlib_ShowReturnsEachFigure(t *testing.T) {
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		requireImages(t, "python-data")
		result := d.runJob(t, job.Job{
			Profile: "python-data",
			Files:   job.Files{"main.py": job.Bytes(chartSource), "figure-1.png": job.Bytes("input file")},
		})
		languageProgram{ExpectedOutputFiles: []string{
			"figure-2.png", "figure-3.png", "figure-4.png", "figure-5.png", "figure-6.png", "figure-7.png",
			"figure-8.png", "figure-9.png", "saved-after-show.png",
		}}.checkResult(t, result)
		if !bytes.Equal(result.Files["saved-after-show.png"], result.Files["figure-9.png"]) {
			t.Error("expected saved-after-show.png to equal figure-9.png, got different content")
		}
		delete(result.Files, "saved-after-show.png")
		namesByContent := map[string]string{}
		for name, content := range result.Files {
			if _, err := png.Decode(bytes.NewReader(content)); err != nil {
				t.Errorf("decode %s as PNG: %v", name, err)
			}
			if duplicate, found := namesByContent[string(content)]; found {
				t.Errorf("expected distinct images, got identical content in %s and %s", name, duplicate)
			}
			namesByContent[string(content)] = name
		}
	})
}

func TestCustomProfile_ExampleRuns(t *testing.T) {
	exampleDirectory := testutil.Must(filepath.Abs("../examples/custom-profile"))
	requireImages(t, "python")
	profile := testutil.Must(testutil.Must(profiles.Load(exampleDirectory)).Get("graphs"))
	err := images.Build(t.Context(), []*profiles.Profile{profile}, images.Options{})
	testutil.RequirePrerequisite(t, "the example's image", err)
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		// The import statement in route.py selects the profile.
		cmd := newGloveboxCommand(t,
			"run", "--engine", engineName, "--profile-dir", exampleDirectory, filepath.Join(exampleDirectory, "route.py"))
		expected := commandResult{stdout: "depot -> bridge -> market: 7 km\n"}
		if actual := runCommand(t, cmd); actual != expected {
			t.Errorf("expected %+v, got %+v", expected, actual)
		}
	})
}
