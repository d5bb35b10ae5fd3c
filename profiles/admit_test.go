package profiles_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
)

func assertInvalidError(t *testing.T, err error, expectedField, expectedReason string) {
	t.Helper()
	invalidErr, ok := errors.AsType[*job.InvalidError](err)
	if !ok || invalidErr.Field != expectedField || !strings.Contains(invalidErr.Reason, expectedReason) {
		t.Errorf("expected an InvalidError for field %s containing %q, got %v", expectedField, expectedReason, err)
	}
}

// newFiles builds job.Files from alternating paths and contents.
func newFiles(pairs ...string) job.Files {
	files := job.Files{}
	for pair := range slices.Chunk(pairs, 2) {
		files[pair[0]] = job.Bytes(pair[1])
	}
	return files
}

func admitJob(t *testing.T, j job.Job) profiles.Plan {
	t.Helper()
	plan, err := validateAndAdmit(profiles.Builtin(), j)
	testutil.RequireNoError(t, err)
	return plan
}

func TestAdmitJob_SelectsEntryAndExpandsCommand(t *testing.T) {
	const cMain = "int\nmain(void) {}"
	for _, test := range []struct {
		profile, entry string
		files          job.Files
		expected       string
	}{
		{"python", "", newFiles("main.py", "", "a.py", ""), "python3 main.py"},
		{"python", "a.py", newFiles("main.py", "", "a.py", ""), "python3 a.py"},
		{"python", "", newFiles("script", ""), "python3 script"},
		{"python", "", newFiles("A.PY", "", "._A.PY", "", "a.csv", ""), "python3 A.PY"},
		{"python", "", newFiles("app/main.py", "", "app/a.py", ""), "python3 app/main.py"},
		{"python", "", newFiles("a.py", "", "b.py", "if __name__ == '__main__': pass"), "python3 b.py"},
		{"python", "", newFiles("-c", ""), "python3 ./-c"},
		{"python", "", newFiles("{cpus}", ""), "python3 {cpus}"},
		{"bash", "", newFiles("+x", ""), "bash ./+x"},
		{"node", "", newFiles("inspect", ""), "node /work/inspect"},
		{
			"c", "", newFiles("z.c", cMain, "@a.c", "", "lib/b.c", "int domain(void);", "b.h", ""),
			"build-c z.c ./@a.c lib/b.c",
		},
		{"c", "b.c", newFiles("a.c", cMain, "b.c", cMain, "c.c", ""), "build-c b.c c.c"},
		{"c", "lib.c", newFiles("a.c", cMain, "lib.c", ""), "build-c lib.c a.c"},
		{"parse", "", newFiles("-a.pdf", ""), "/.glovebox/bin/glovebox-parse ./-a.pdf"},
	} {
		plan := admitJob(t, job.Job{Profile: test.profile, Entry: test.entry, Files: test.files})
		firstCommand := plan.ExpandRunCommand(plan.Limits)
		if plan.Build != nil {
			firstCommand = plan.Build
		}
		testutil.AssertEqual(t, strings.Join(firstCommand, " "), test.expected)
	}
}

func TestAdmitJob_JobLimitsDoNotApplyToBuild(t *testing.T) {
	limits := job.Limits{CPUs: 0.5, Memory: 128 * job.MiB}
	plan := admitJob(t, job.Job{Profile: "java", Files: newFiles("Main.java", ""), Limits: limits})
	testutil.AssertContains(t, strings.Join(plan.ExpandRunCommand(plan.Limits), " "), "run-java 1 115 ")
	testutil.AssertContains(t, strings.Join(plan.Build, " "), "Count=2 -Xmx1024m")
	testutil.RequireNoError(t, plan.Limits.CheckAllSet())
}

func TestAdmitJob_NormalizesOnlySourceFiles(t *testing.T) {
	const textWithBOMAndCRLF = "\uFEFFé\r\n"
	for _, test := range []struct{ profile, name, content, expected string }{
		{"bash", "entry", textWithBOMAndCRLF, "é\n"},
		{"bash", "lib/a.sh", encodeUTF16("é\r\n"), "é\n"},
		{"bash", "a.sh", "a\rb\r", "a\nb\n"},
		{"bash", "a.sh", "echo 'a\rb'\n", "echo 'a\rb'\n"},
		{"bash", "a.csv", textWithBOMAndCRLF, textWithBOMAndCRLF},
		{"python", "a.py", textWithBOMAndCRLF, "é\r\n"},
		{"python", "latin.py", "# coding: latin-1\n'\xe9'", "# coding: latin-1\n'\xe9'"},
		{"python", "entry", "\xff", "\xff"},
		{"cpp", "a.hpp", encodeUTF16("é"), "é"},
		{"parse", "entry", textWithBOMAndCRLF, textWithBOMAndCRLF},
	} {
		j := job.Job{Profile: test.profile, Entry: "entry", Files: newFiles("entry", "", test.name, test.content)}
		t.Run(test.profile+"/"+test.name, func(t *testing.T) {
			testutil.AssertEqual(t, string(admitJob(t, j).Files[test.name]), test.expected)
			testutil.AssertEqual(t, string(j.Files[test.name]), test.content) // AdmitJob must not modify the job.
		})
	}
}

func TestAdmitJob_RejectsInvalidJobs(t *testing.T) {
	singleFile := newFiles("main.py", "x")
	manyFiles := job.Files{}
	for i := range 20 {
		manyFiles[fmt.Sprint(i, "/main.txt")] = job.Bytes("x")
	}
	manyFiles["main.py"] = nil
	for _, test := range []struct {
		job                           job.Job
		expectedField, expectedReason string
	}{
		{job.Job{Files: newFiles("../a", "")}, "files", ".."},
		{job.Job{Files: newFiles("a.py", "", "b.py", "")}, "entry", "no main.py and 2 source files"},
		{job.Job{Files: newFiles("a.txt", "", "b.txt", "")}, "entry", "no other source file"},
		{job.Job{Files: singleFile, Limits: job.Limits{Memory: 64 * job.GiB}}, "limits.memory", "above the profile's"},
		{
			job.Job{Files: singleFile, Cases: []job.Case{{}, {Limits: job.Limits{Pids: 1e6}}}},
			"cases[1].limits.pids", "above the profile's",
		},
		{job.Job{Files: manyFiles, Limits: job.Limits{Disk: 64 * job.KiB}}, "files", "80KiB is above the disk limit"},
		{job.Job{Files: manyFiles, Limits: job.Limits{Inodes: 41}}, "files", "42 files and directories"},
		{
			job.Job{Files: job.Files{"a": make([]byte, 17*job.MiB)}, Limits: job.Limits{Memory: 16 * job.MiB}},
			"files", "memory limit",
		},
	} {
		test.job.Profile = "python"
		_, err := validateAndAdmit(profiles.Builtin(), test.job)
		assertInvalidError(t, err, test.expectedField, test.expectedReason)
	}
}

func TestDetectProfile_UsesExtensionShebangAndDetectPattern(t *testing.T) {
	set := requireProfiles(t, map[string]string{
		"a-plain.yaml": "extends: python",
		"geo.yaml":     "extends: python-data\ndetect: import shapely",
		"ruby.yaml":    "extends: bash\nextensions: [.rb]\ninterpreters: [ruby]",
	})
	for _, test := range []struct{ name, source, expected string }{
		{"a.py", "import os", "python"},
		{"a.py", "# import pandas\nimport numpy_like\nfrom . import pandas", "python"},
		{"a.py", "import os, sys as s, numpy as np", "python-data"},
		{"a.py", "def f():\r\n    from PIL.Image import new", "python-data"},
		{"a.py", "import os; import scipy.stats", "python-data"},
		{"a.py", encodeUTF16("import pandas"), "python-data"},
		{"a.py", "import pandas\nimport shapely", "geo"},
		{"tool", "\uFEFF#!/usr/bin/env -S A=1 python3.13 -u\r\nimport pandas", "python-data"},
		{"deploy.prod", "#! /bin/sh -e", "bash"},
		{"tool", "#!/usr/bin/ruby", "ruby"},
		{"a.sh", "", "bash"},
		{"a.c", "", "c"},
		{"dir.py/A.CPP", "", "cpp"},
		{"a.mjs", "", "node"},
	} {
		if p, err := set.DetectProfile(test.name, []byte(test.source)); err != nil || p.Name != test.expected {
			t.Errorf("%s with source %q: expected %s, got %+v with error %v",
				test.name, test.source, test.expected, p, err)
		}
	}
	_, err := set.DetectProfile("a.cob", []byte("#!"))
	assertInvalidError(t, err, "profile", `cannot detect the language of "a.cob"`)
}

func validateAndAdmit(set *profiles.Set, j job.Job) (profiles.Plan, error) {
	validated, err := job.NewValidated(j)
	if err != nil {
		return profiles.Plan{}, err
	}
	return set.AdmitJob(validated)
}
