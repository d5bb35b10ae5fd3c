package profiles_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

// loadProfiles writes files to a temporary directory and loads it.
func loadProfiles(t testing.TB, files map[string]string) (*profiles.Set, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		testutil.RequireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return profiles.Load(dir)
}

// requireProfiles is loadProfiles, but stops the test on an error.
func requireProfiles(t testing.TB, files map[string]string) *profiles.Set {
	t.Helper()
	set, err := loadProfiles(t, files)
	testutil.RequireNoError(t, err)
	return set
}

func getProfile(t testing.TB, set *profiles.Set, name string) *profiles.Profile {
	t.Helper()
	p, err := set.Get(name)
	testutil.RequireNoError(t, err)
	return p
}

func encodeUTF16(text string) string {
	return testutil.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
}

// Builtin skips validation, so this test validates its files.
func TestLoad_BuiltinFilesAreValid(t *testing.T) {
	_, err := profiles.Load("builtin")
	testutil.RequireNoError(t, err)
}

func TestLoad_MarshaledProfileRoundTrips(t *testing.T) {
	for _, expected := range profiles.Builtin().All() {
		encoded, err := yaml.Marshal(expected)
		testutil.RequireNoError(t, err)
		actual := getProfile(t, requireProfiles(t, map[string]string{"copy.yaml": string(encoded)}), expected.Name)
		ignoreSource := cmpopts.IgnoreFields(profiles.Profile{}, "Source")
		testutil.AssertEqual(t, actual, expected, ignoreSource, cmpopts.EquateEmpty())
	}
}

func TestGet_ResolvesAliasesAndSuggestsNames(t *testing.T) {
	for input, expected := range map[string]string{
		"Python": "python", "py": "python", " python3 ": "python",
		"C++": "cpp", "JavaScript": "node", "golang": "go", "sh": "bash",
	} {
		if actual := getProfile(t, profiles.Builtin(), input).Name; actual != expected {
			t.Errorf("Get(%q): expected %s, got %s", input, expected, actual)
		}
	}
	for input, expectedReason := range map[string]string{
		"pyton": `unknown profile "pyton"; did you mean "python"?`,
		"cobol": "choose from bash, c, cpp",
		"r":     "choose from",
		"":      "choose from",
	} {
		_, err := profiles.Builtin().Get(input)
		assertInvalidError(t, err, "profile", expectedReason)
	}
}

func TestLoad_ExtendsMergesParentFields(t *testing.T) {
	const text = "extends: python-data\n\nimage: acme/geo\nenv: {MODE: fast}\npython:\n  preload: [shapely, json]\n" +
		"limits:\n  memory: 2 GB\n  timeout: 90\nsyscalls: [base]\n"
	parent := getProfile(t, profiles.Builtin(), "python-data")
	expectedLimits := parent.Limits
	expectedLimits.Memory = 2 * job.GiB
	expectedLimits.Timeout = job.Duration(90 * time.Second)
	expectedPython := new(*parent.Python)
	expectedPython.Preload = append(slices.Clone(parent.Python.Preload), "shapely")
	for name, content := range map[string]string{
		"UTF-8":           text,
		"BOM and CRLF":    "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":          encodeUTF16(text),
		"document marker": "# Maps\n---\n" + text,
	} {
		t.Run(name, func(t *testing.T) {
			set := requireProfiles(t, map[string]string{"Geo.yml": content, "._Geo.yml": "\x00", "notes.txt": "x"})
			p := getProfile(t, set, "geo")
			testutil.AssertEqual(t, p.Image, "acme/geo")
			testutil.AssertEqual(t, p.Run, parent.Run)
			testutil.AssertEqual(t, p.Limits, expectedLimits)
			testutil.AssertEqual(t, p.Python, expectedPython)
			testutil.AssertEqual(t, p.Syscalls, []string{"base"})
			testutil.AssertEqual(t, p.Env["MODE"], "fast")
			testutil.AssertEqual(t, p.Env["PYTHONDONTWRITEBYTECODE"], "1")
			testutil.AssertEqual(t, p.Aliases, nil)
		})
	}
	if slices.Contains(parent.Python.Preload, "shapely") || parent.Env["MODE"] != "" {
		t.Errorf("expected an unmodified parent, got preload %q and env %v", parent.Python.Preload, parent.Env)
	}
}

func TestLoad_OverrideDropsDependentFields(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	set := requireProfiles(t, map[string]string{
		"python.yaml":  "extends: python\ndigest: " + digest,
		"a-same.yaml":  "extends: Py\npython: {template: false}",
		"a-other.yaml": "extends: python\nimage: other\nrun: [pytest, '{entry}']",
		"deno.yaml":    "extends: node\nrun: [deno, '{entry}']",
		"slow.yaml":    "extends: cpp\nbuild: {limits: {timeout: 5m}}",
	})
	// A replacement of a built-in profile keeps its aliases.
	testutil.AssertEqual(t, getProfile(t, set, "py").Digest, digest)

	sameImage := getProfile(t, set, "a-same")
	testutil.AssertEqual(t, sameImage.Digest, digest)
	testutil.AssertEqual(t, sameImage.Python.Template, false)

	otherImageAndCommand := getProfile(t, set, "a-other")
	testutil.AssertEqual(t, otherImageAndCommand.Digest, "")
	testutil.AssertEqual(t, otherImageAndCommand.Python, nil)

	testutil.AssertEqual(t, getProfile(t, set, "deno").Waiting, nil)

	otherBuildLimits := getProfile(t, set, "slow")
	testutil.AssertEqual(t, otherBuildLimits.Build.Command[0], "build-cpp")
	testutil.AssertEqual(t, otherBuildLimits.Build.Limits.Timeout, job.Duration(5*time.Minute))
	testutil.AssertEqual(t, otherBuildLimits.Flush, true)
}

func TestLoad_ErrorHasFileAndLine(t *testing.T) {
	const prefix = "extends: python\ndescription: custom\n"
	for _, test := range []struct {
		text           string
		expectedLine   int
		expectedReason string
	}{
		{prefix + "imgae: x", 3, `unknown field "imgae"`},
		{prefix + "limits:\n  pids: 9\n  memroy: 1g", 5, `unknown field "memroy"`},
		{prefix + "limits:\n  pids: 9\n  memory: lots", 5, `limits.memory: "lots" is not a size`},
		{prefix + "limits:\n  timeout: 0", 4, "greater than zero"},
		{prefix + "limits:\n  pids: 0", 4, "zero"},
		{prefix + "limits:\n  pids: -1", 4, "below the minimum"},
		{prefix + "limits:\n  memory: 512", 4, "512B is below the minimum"},
		{prefix + "syscalls:\n  - base\n  - sokets", 5, `did you mean "sockets"?`},
		{prefix + "syscalls: [sockets]", 3, `including "base"`},
		{prefix + "run: python3 main.py", 3, "sequence"},
		{prefix + "run: [pytest, '{entyr}']", 3, `did you mean "{entry}"?`},
		{prefix + "run: [sh, -c, 'pytest {entry}']", 3, "must not be in an argument that contains a space"},
		{prefix + "run: [cc, '-o{sources}']", 3, "a separate argument"},
		{prefix + "waiting: [x, '{entry}']", 3, "before a job is assigned"},
		{prefix + "run: [pytest, -q, '{entry}']\npython: {preload: [pytest]}", 4, "requires run to be"},
		{prefix + "python:\n  preload:\n    - os\n    - scikit-learn", 6, "an importable module name"},
		{prefix + "python:\n  on_import:\n    a: [a]\n    scikit-learn: [sklearn]", 6, "an importable module name"},
		{prefix + "python:\n  on_import:\n    scipy.stats:\n      - numpy\n      - a b", 7, "an importable module name"},
		{prefix + "python:\n  on_import:\n    .plot.bar: [a]", 5, "a dot and one attribute name"},
		{prefix + "python:\n  on_import:\n    shapely:", 5, "must list the modules to preload"},
		{prefix + "python:\n  on_import:\n    shapely: shapely", 5, "sequence"},
		{prefix + "test:\n  run: []", 4, "is required"},
		{prefix + "test:\n  run: [pytest, '{stack}']", 4, "unknown placeholder {stack}"},
		{prefix + "run: [cc, '-D{build_args}']", 3, "a separate argument"},
		{prefix + "env: {FLAGS: '{build_args}'}", 3, "unknown placeholder {build_args}"},
		{prefix + "non_code: '('", 3, "missing closing )"},
		{prefix + "out_of_memory: '('", 3, "missing closing )"},
		{prefix + "digest: abc", 3, "64 hexadecimal"},
		{prefix + "env:\n  A-B: x", 4, "an environment variable name"},
		{prefix + "tools: [../sh]", 3, "no directory"},
		{prefix + "extensions: [py]", 3, "a dot"},
		{prefix + "entry: /main.py", 3, "absolute"},
		{prefix + "detect: '('", 3, "missing closing )"},
		{prefix + "context: nonexistent", 3, "Dockerfile"},
		{prefix + "aliases: [custom, js]", 3, `already refers to profile "node"`},
		{prefix + "name: py", 3, "already an alias"},
		{prefix + "name: My.Profile", 3, "lower-case"},
		{prefix + "description: again", 3, "already defined"},
		{prefix + "limits:\n\tpids: 9", 4, "character"},
		{"# custom\nextends: pyton", 2, `did you mean "python"?`},
		{"image: x\nrun: [x]\nsyscalls: [base]", 1, "limit timeout is not set"},
		{"", 1, "exactly one profile"},
		{prefix + "---\n" + prefix, 1, "exactly one profile"},
	} {
		_, err := loadProfiles(t, map[string]string{"custom.yaml": test.text + "\n"})
		fileErr, ok := errors.AsType[*profiles.FileError](err)
		if !ok || filepath.Base(fileErr.File) != "custom.yaml" || fileErr.Line != test.expectedLine ||
			!strings.Contains(fileErr.Reason, test.expectedReason) {
			t.Errorf("%q: expected line %d and %q, got %v", test.text, test.expectedLine, test.expectedReason, err)
		}
	}
}

func TestLoad_RejectsInvalidDirectory(t *testing.T) {
	for expectedError, files := range map[string]map[string]string{
		"inheritance cycle": {"a.yaml": "extends: b", "b.yaml": "extends: a"},
		"already defined":   {"a.yaml": "extends: c", "a.yml": "extends: c"},
		"has no .yaml file": {"Dockerfile": "FROM x"},
	} {
		_, err := loadProfiles(t, files)
		testutil.AssertErrorContains(t, err, expectedError)
	}
	_, err := profiles.Load("nonexistent")
	testutil.RequireErrorIs(t, err, os.ErrNotExist)
	testutil.AssertErrorContains(t, err, "nonexistent")
}

func FuzzLoad(f *testing.F) {
	files, _ := filepath.Glob("builtin/*.yaml")
	for _, file := range files {
		text, err := os.ReadFile(file)
		testutil.RequireNoError(f, err)
		f.Add(string(text))
	}
	f.Add("extends: c\nbuild: {limits: {memory: x}}\nenv: {'a.b[': &x y}\nrun: *x")
	f.Fuzz(func(t *testing.T, text string) {
		set, err := loadProfiles(t, map[string]string{"custom.yaml": text})
		if err != nil {
			if fileErr, ok := errors.AsType[*profiles.FileError](err); !ok || fileErr.Line == 0 {
				t.Fatalf("expected a FileError with a line, got %T: %v", err, err)
			}
			return
		}
		for _, p := range set.All() {
			if err := errors.Join(p.Limits.CheckAllSet(), p.Limits.Validate("limits")); err != nil || len(p.Run) == 0 {
				t.Fatalf("expected valid limits and a run command, got %+v with error %v", p, err)
			}
			_, _ = validateAndAdmit(set, job.Job{Profile: p.Name, Files: job.Files{"a.py": nil, "b.c": nil}})
		}
		_, _ = set.DetectProfile("a.py", []byte(text))
	})
}

func TestLoad_ExtendsMergesOnImportByKey(t *testing.T) {
	set := requireProfiles(t, map[string]string{
		"parent.yaml": "extends: python\npython: {on_import: {kept: [a], replaced: [b], removed: [c]}}",
		"child.yaml":  "extends: parent\npython: {on_import: {replaced: [d, e], removed: [], added.sub: [f], .plot: [g]}}",
	})
	actual := getProfile(t, set, "child").Python.OnImport
	testutil.AssertEqual(t, [][]string{actual["kept"], actual["replaced"], actual["removed"], actual["added.sub"]},
		[][]string{{"a"}, {"d", "e"}, nil, {"f"}})
	testutil.AssertEqual(t, getProfile(t, set, "parent").Python.OnImport["removed"], []string{"c"})
}
