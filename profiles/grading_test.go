package profiles_test

import (
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

const compiledProfile = `extends: bash
entry: main.x
extensions: [.x]
main: '\bmain\('
non_code: '//.*'
env: {HEAP: "{heap_mib}MiB"}
build:
  command: [compile, "{sources}", "{build_args}", "-m{memory_mib}"]
run: [execute, "-m{memory_mib}", "-s{stack_kib}"]
test:
  build: [compile-tests, "{sources}"]
  run: [run-tests, "{entry}"]
`

func loadCompiledProfile(t *testing.T) *profiles.Set {
	t.Helper()
	return requireProfiles(t, map[string]string{"compiled.yaml": compiledProfile, "child.yaml": "extends: compiled"})
}

func TestAdmitJob_ExpandsBuildAndTestCommands(t *testing.T) {
	set := loadCompiledProfile(t)
	files := newFiles("a.x", "// main()", "b.x", "main()", "main.x", "main()")
	for name, test := range map[string]struct {
		job                        job.Job
		expectedBuild, expectedRun string
	}{
		"default": {job.Job{}, "compile,main.x,a.x,-m512", "execute,-m512,-s262144"},
		"build args are not split or expanded": {
			job.Job{BuildArgs: []string{"-D a", "{entry}"}, Limits: job.Limits{Memory: 64 * job.MiB, Stack: job.MiB}},
			"compile,main.x,a.x,-D a,{entry},-m512", "execute,-m64,-s1024",
		},
		"test without entry": {job.Job{Test: true}, "compile-tests,a.x,b.x,main.x", "run-tests"},
		"test with entry":    {job.Job{Test: true, Entry: "b.x"}, "compile-tests,b.x,a.x", "run-tests,b.x"},
	} {
		t.Run(name, func(t *testing.T) {
			test.job.Profile = "child"
			test.job.Files = files
			plan, err := validateAndAdmit(set, test.job)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, strings.Join(plan.Build, ","), test.expectedBuild)
			testutil.AssertEqual(t, strings.Join(plan.ExpandRunCommand(plan.Limits), ","), test.expectedRun)
		})
	}
}

func TestExpandEnvironment_HeapFollowsLimitsAndExcludesInput(t *testing.T) {
	j := job.Job{Profile: "compiled", Files: job.Files{"main.x": nil, "data": make(job.Bytes, 20*job.MiB)}}
	plan := testutil.Must(validateAndAdmit(loadCompiledProfile(t), j))
	for memory, expected := range map[job.Size]string{120 * job.MiB: "HEAP=90MiB", 16 * job.MiB: "HEAP=8MiB"} {
		limits := job.Limits{Memory: memory}.WithDefaults(plan.Limits)
		testutil.AssertContains(t, strings.Join(plan.ExpandEnvironment(limits), " "), expected)
	}
}

func TestAdmitJob_CheckerHasItsOwnProfileAndLimits(t *testing.T) {
	plan, err := validateAndAdmit(loadCompiledProfile(t), job.Job{
		Profile: "python", Files: newFiles("main.py", ""), Limits: job.Limits{Memory: 64 * job.MiB},
		Cases: []job.Case{{}}, Checker: &job.Checker{Profile: "compiled", Files: newFiles("check.x", "\uFEFFa")},
	})
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, plan.Files, newFiles("main.py", ""))
	testutil.AssertEqual(t, plan.Checker.Files, newFiles("check.x", "a"))
	testutil.AssertEqual(t, plan.Checker.Build, []string{"compile", "check.x", "-m512"})
	testutil.AssertEqual(t, plan.Checker.Limits, plan.Checker.Profile.Limits)
}

func TestAdmitJob_RejectsUnsupportedGradingFields(t *testing.T) {
	cases := []job.Case{{}}
	twoSources := newFiles("a.sh", "", "b.sh", "")
	for _, test := range []struct {
		job                           job.Job
		expectedField, expectedReason string
	}{
		{job.Job{Test: true}, "test", "no test runner"},
		{job.Job{BuildArgs: []string{"-O0"}}, "build_args", "no command that takes"},
		{job.Job{Limits: job.Limits{Stack: job.GiB}}, "limits.stack", "above the profile's"},
		{job.Job{Cases: cases, Checker: &job.Checker{Profile: "bsh", Files: twoSources}}, "checker.profile", "unknown"},
		{job.Job{Cases: cases, Checker: &job.Checker{Profile: "bash", Files: twoSources}}, "checker.entry", "2 source"},
	} {
		test.job.Profile = "bash"
		test.job.Files = newFiles("main.sh", "")
		_, err := validateAndAdmit(profiles.Builtin(), test.job)
		assertInvalidError(t, err, test.expectedField, test.expectedReason)
	}
}

func TestDefinesMain_IgnoresPythonCommentsAndStrings(t *testing.T) {
	const guard = "if __name__ == '__main__': pass\n"
	python := getProfile(t, profiles.Builtin(), "python")
	for source, expected := range map[string]bool{
		guard:                              true,
		encodeUTF16(guard):                 true,
		`if ("__main__" == __name__):`:     true,
		"# '''\n" + guard + "# '''":        true,
		"a = '\"\"\"'\n" + guard + `"""""`: true,
		"'''\n" + guard + "'''":            false,
		`"""\"""` + "\n" + guard + `"""`:   false,
	} {
		if actual := python.DefinesMain([]byte(source)); actual != expected {
			t.Errorf("%q: expected %t, got %t", source, expected, actual)
		}
	}
}

func TestReportsOutOfMemory_MatchesOnlyRefusedAllocationAtEnd(t *testing.T) {
	const frame = "  File \"/work/main.py\", line 1, in <module>\n"
	for _, test := range []struct {
		profile, stderr string
		expected        bool
	}{
		{"python", frame + "    a = [0] * my_y\n        ~~~~^~~~~~\nMemoryError\n", true},
		{"python", frame + "MemoryError\n", true},
		{"python-data", frame + "numpy._core._exceptions._ArrayMemoryError: Unable to allocate 8.00 TiB\n", true},
		{"python", frame + "OSError: [Errno 12] Cannot allocate memory\n", true},
		{"python", frame + "    f()\n" + frame + "    raise MemoryError\nMemoryError\n", false},
		{"python", frame + "    if a: raise MemoryError()\n          ^^^^^^^^^^^^^^^^^^^\nMemoryError\n", false},
		{"python", frame + "MemoryError: the cache is full\n", false},
		{"python", "MemoryError\n", false},
		{"python", frame + "MemoryError\n\nDuring handling of the above exception:\n\nValueError\n", false},
		{"bash", "main.sh: line 2: xmalloc: cannot allocate 4096 bytes\n", true},
		{"bash", "dd: memory exhausted by input buffer of size 1 bytes\n", true},
		{"bash", "sort: memory exhausted\nmain.sh: line 2: a: command not found\n", false},
	} {
		actual := getProfile(t, profiles.Builtin(), test.profile).ReportsOutOfMemory([]byte(test.stderr))
		if actual != test.expected {
			t.Errorf("%s with stderr %q: expected %t, got %t", test.profile, test.stderr, test.expected, actual)
		}
	}
}
