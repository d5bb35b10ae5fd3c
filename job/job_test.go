package job_test

import (
	"math"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func newSmallJob() job.Job {
	return job.Job{Profile: "python", Files: job.Files{"main.py": job.Bytes("print(1)")}, Args: []string{"a", "b"}}
}

// Stored records contain digests, so changing an expected value changes the storage format.
func TestDigest_IsStableAndIgnoresID(t *testing.T) {
	j := newSmallJob()
	j.ID = "any"
	testutil.AssertEqual(t, j.Digest(), "sha256:e7a0a9a72a148cbc5643375957d1135cd84c92dc389686c7dbc307adc6467481")

	j.Entry = "main.py"
	j.Stdin = job.Bytes("input")
	j.StdinOpen = true
	j.Limits = job.Limits{
		Timeout: 1, CPUTime: 2, CPUs: 0.5, Memory: job.GiB, Pids: 3, Disk: 4, Inodes: 5, Output: 6, FileOutput: 7,
	}
	j.Cases = []job.Case{{Name: "a", Stdin: j.Stdin, Args: j.Args, Expected: &j.Stdin, Limits: j.Limits}, {}}
	testutil.AssertEqual(t, j.Digest(), "sha256:27c2d64da2b2490497cd2b82a45eb03cfe9953b467e4cb1f6f81ad9c6197c6dd")
}

func TestDigest_DiffersPerField(t *testing.T) {
	namesByDigest := map[string]string{newSmallJob().Digest(): "unchanged"}
	for name, mutateJob := range map[string]func(*job.Job){
		"profile":         func(j *job.Job) { j.Profile = "bash" },
		"entry":           func(j *job.Job) { j.Entry = "main.py" },
		"name boundary":   func(j *job.Job) { j.Files = job.Files{"main.pyp": job.Bytes("rint(1)")} },
		"stdin":           func(j *job.Job) { j.Stdin = job.Bytes("x") },
		"open stdin":      func(j *job.Job) { j.StdinOpen = true },
		"args boundary":   func(j *job.Job) { j.Args = []string{"ab", ""} },
		"pids":            func(j *job.Job) { j.Limits.Pids = 8 },
		"inodes":          func(j *job.Job) { j.Limits.Inodes = 8 },
		"case":            func(j *job.Job) { j.Cases = []job.Case{{}} },
		"empty expected":  func(j *job.Job) { j.Cases = []job.Case{{Expected: &job.Bytes{}}} },
		"stack":           func(j *job.Job) { j.Limits.Stack = 8 },
		"build args":      func(j *job.Job) { j.BuildArgs = []string{"test"} },
		"stop":            func(j *job.Job) { j.StopOnFailure = true },
		"zero tolerance":  func(j *job.Job) { j.Tolerance = new(0.0) },
		"tolerance":       func(j *job.Job) { j.Tolerance = new(1e-9) },
		"test":            func(j *job.Job) { j.Test = true },
		"checker":         func(j *job.Job) { j.Checker = &job.Checker{Profile: "c"} },
		"checker entry":   func(j *job.Job) { j.Checker = &job.Checker{Profile: "c", Entry: "a"} },
		"checker files":   func(j *job.Job) { j.Checker = &job.Checker{Profile: "c", Files: j.Files} },
		"empty args":      func(j *job.Job) { j.Cases = []job.Case{{Args: []string{}}} },
		"inherited stdin": func(j *job.Job) { j.Stdin, j.Cases = job.Bytes("x"), []job.Case{{}, {}} },
		"empty stdin 0":   func(j *job.Job) { j.Stdin, j.Cases = job.Bytes("x"), []job.Case{{Stdin: job.Bytes{}}, {}} },
		"empty stdin 1":   func(j *job.Job) { j.Stdin, j.Cases = job.Bytes("x"), []job.Case{{}, {Stdin: job.Bytes{}}} },
	} {
		j := newSmallJob()
		mutateJob(&j)
		if otherName, found := namesByDigest[j.Digest()]; found {
			t.Errorf("expected distinct digests for %q and %q, got %s for both", name, otherName, j.Digest())
		}
		namesByDigest[j.Digest()] = name
	}
}

func TestDigest_EmptyCaseFieldEqualsInheritedEmptyField(t *testing.T) {
	inherited := job.Job{Cases: []job.Case{{}}}
	explicit := job.Job{BuildArgs: []string{}, Cases: []job.Case{{Stdin: job.Bytes{}, Args: []string{}}}}
	testutil.AssertEqual(t, explicit.Digest(), inherited.Digest())
}

func TestJobValidate_RejectsNonFiniteTolerance(t *testing.T) {
	for _, tolerance := range []float64{math.NaN(), math.Inf(1)} {
		j := newSmallJob()
		j.Tolerance = &tolerance
		testutil.AssertErrorContains(t, j.Validate(), "tolerance: must be finite")
	}
}

func TestJobValidate_CheckerFilesCountAsInput(t *testing.T) {
	j := newSmallJob()
	j.Cases = []job.Case{{}}
	j.Checker = &job.Checker{Profile: "python", Files: generateFiles(256, job.MiB)}
	testutil.AssertErrorContains(t, j.Validate(), "input size", "above the limit")
}

// generateFiles returns count files that share one buffer, so that a test of a large limit uses little memory.
func generateFiles(count int, size job.Size) job.Files {
	files := job.Files{}
	content := make(job.Bytes, size)
	for i := range count {
		files[strconv.Itoa(i)] = content
	}
	return files
}

func TestJobValidate_LimitsAreInclusive(t *testing.T) {
	for _, files := range []job.Files{generateFiles(job.MaxFiles, 0), generateFiles(256, job.MiB)} {
		j := job.Job{Profile: "python", Files: files}
		testutil.RequireNoError(t, j.Validate())
		files["extra"] = job.Bytes("x")
		testutil.AssertErrorContains(t, j.Validate(), "above the limit")
	}
}

func TestLimits_CanOnlyBeLowered(t *testing.T) {
	profileLimits := job.Limits{Timeout: job.Duration(10 * time.Second), Memory: 256 * job.MiB}
	lowered := job.Limits{Memory: 64 * job.MiB}.WithDefaults(profileLimits)
	testutil.AssertEqual(t, lowered, job.Limits{Timeout: profileLimits.Timeout, Memory: 64 * job.MiB})
	testutil.RequireNoError(t, lowered.CheckMaximums("limits", profileLimits))

	err := job.Limits{Memory: job.GiB}.CheckMaximums("limits", profileLimits)
	testutil.AssertErrorContains(t, err, "limits.memory: 1GiB is above the profile's 256MiB")
	testutil.AssertErrorContains(t, profileLimits.CheckAllSet(), "cpu_time")
}

func TestResultValidate_RejectsInvalidFields(t *testing.T) {
	ok := job.Outcome{Status: job.OK}
	wrongAnswer := job.Outcome{Status: job.WrongAnswer}
	testutil.RequireNoError(t, job.Result{Outcome: ok, Cases: []job.CaseResult{{Outcome: wrongAnswer}}}.Validate())
	for expectedError, result := range map[string]job.Result{
		"unknown status":  {Outcome: wrongAnswer},
		"cases[0].status": {Outcome: ok, Cases: []job.CaseResult{{}}},
		"is absolute":     {Outcome: ok, Files: job.Files{"/a": nil}},
		"above the limit": {Outcome: ok, Files: generateFiles(513, job.MiB)},
		"tests[1].status": {Outcome: ok, Tests: []job.TestResult{{Status: job.Skipped}, {Status: job.Timeout}}},
		"stdin_read":      {Outcome: ok, StdinRead: new(int64(-1))},
		"first_failure":   {Outcome: ok, CaseSummary: &job.CaseSummary{FirstFailure: new(0)}},
		"output size": {
			Outcome: ok, Files: generateFiles(512, job.MiB), Tests: []job.TestResult{{Name: "a", Status: job.OK}},
		},
		"id:": {Outcome: ok, ID: "\x1b[2J"},
	} {
		testutil.AssertErrorContains(t, result.Validate(), expectedError)
	}
}

func FuzzValidatePath(f *testing.F) {
	for _, seed := range []string{
		"a", "a/b.txt", "数据.csv", "-x", "...", "..a",
		"", ".", "..", "a/..", "/a", "a/", `..\a`, "a\x00", "\xff", "\u009b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if job.ValidatePath(name) != nil {
			return
		}
		if path.Join("/work", name) != "/work/"+name || strings.ContainsAny(name, "\x00\x1b\n\\") {
			t.Fatalf("expected an error for path %q, got nil", name)
		}
	})
}
