//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// casesSource doubles the number on stdin. The first letter of its argument selects a failure mode.
const casesSource = `
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv) {
	switch (argc > 1 ? argv[1][0] : 0) {
	case 'c': abort();
	case 'e': return 3;
	case 's': printf("started"); sleep(30); break;
	case 'm': for (int i = 0; i < 128; i++) { char *volatile block = malloc(1 << 20); memset(block, 1, 1 << 20); } break;
	case 'o': for (int i = 0; i < 9999; i++) puts("output"); break;
	}
	long number;
	if (scanf("%ld", &number) == 1) printf("%ld\n", 2 * number);
}`

func newCase(stdin, expectedStdout string) job.Case {
	return job.Case{Stdin: job.Bytes(stdin), Expected: new(job.Bytes(expectedStdout))}
}

func newCasesJob(cases ...job.Case) job.Job {
	return job.Job{Profile: "c", Files: job.Files{"main.c": job.Bytes(casesSource)}, Cases: cases}
}

func listCaseStatuses(result job.Result) (statuses []job.Status) {
	for _, caseResult := range result.Cases {
		statuses = append(statuses, caseResult.Status)
	}
	return statuses
}

func requireCaseStatuses(t *testing.T, result job.Result, expected ...job.Status) {
	t.Helper()
	if actual := listCaseStatuses(result); !slices.Equal(actual, expected) {
		t.Fatalf("expected case statuses %v, got %v with %s", expected, actual, formatJobResult(result))
	}
}

func TestCases_OnlyAbsentStdinDefaultsToJobStdin(t *testing.T) {
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		j := newPythonJob("import sys; print(sys.stdin.read())")
		j.Stdin = job.Bytes("job")
		j.Cases = []job.Case{{Expected: new(job.Bytes("job"))}, newCase("case", "case"), newCase("", "")}
		requireCaseStatuses(t, d.runJob(t, j), job.OK, job.OK, job.OK)
	})
}

func TestCases_VerdictsAreIndependent(t *testing.T) {
	requireImages(t, "c")
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, newCasesJob(
			newCase("1", "2\n"),
			newCase("1", "3\n"),
			job.Case{Name: "crash", Args: []string{"crash"}},
			job.Case{Args: []string{"exit"}},
			job.Case{Args: []string{"sleep"}, Limits: job.Limits{Timeout: job.Duration(time.Second)}},
			job.Case{Args: []string{"memory"}, Limits: job.Limits{Memory: 48 * job.MiB}},
			job.Case{Args: []string{"memory"}},
			job.Case{Args: []string{"output"}, Limits: job.Limits{Output: job.KiB}},
			newCase("21", "42\n"),
		))
		requireCaseStatuses(t, result,
			job.OK, job.WrongAnswer, job.Failed, job.Failed, job.Timeout, job.MemoryLimit, job.OK, job.OutputLimit, job.OK)
		cases := result.Cases
		testutil.AssertEqual(t, string(cases[1].Stdout), "2\n")
		testutil.AssertEqual(t, cases[2].Name, "crash")
		testutil.AssertEqual(t, cases[2].Signal, "SIGABRT")
		testutil.AssertEqual(t, cases[3].ExitCode, 3)
		testutil.AssertEqual(t, string(cases[4].Stdout), "started")
		testutil.AssertEqual(t, len(cases[7].Stdout), int(job.KiB))
		if actual := cases[4].Usage.WallMS; actual < 1000 {
			t.Errorf("case 4: expected WallMS of at least 1000, got %v", actual)
		}
		if actual := job.Size(cases[6].Usage.MemoryBytes); actual < 128*job.MiB {
			t.Errorf("case 6: expected MemoryBytes of at least 128 MiB, got %v", actual)
		}
		if actual := job.Size(cases[8].Usage.MemoryBytes); actual > 100*job.MiB {
			t.Errorf("case 8: expected MemoryBytes of at most 100 MiB, got %v", actual)
		}
	})
}

func TestCases_MaximumCountRuns(t *testing.T) {
	requireImages(t, "c")
	j := newCasesJob()
	for i := range job.MaxCases {
		j.Cases = append(j.Cases, newCase(fmt.Sprint(i), fmt.Sprintln(2*i)))
	}
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, j)
		requireStatus(t, result, job.OK)
		requireCaseStatuses(t, result, slices.Repeat([]job.Status{job.OK}, job.MaxCases)...)
	})
}

func TestCases_NoneRunsAfterCompileError(t *testing.T) {
	requireImages(t, "c")
	j := newCasesJob(newCase("", ""))
	j.Files["main.c"] = job.Bytes("int main(void) { return undeclared; }")
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, j)
		requireStatus(t, result, job.CompileError)
		testutil.AssertContains(t, string(result.Stderr), "undeclared")
		if statuses := listCaseStatuses(result); slices.Contains(statuses, job.OK) {
			t.Errorf("expected no case with status ok, got %v", statuses)
		}
	})
}

func TestCases_WaitingProcessGetsEachStdinAndArgs(t *testing.T) {
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		for profileName, source := range map[string]string{
			"python": "import sys; print(input() + sys.argv[1])",
			"node":   "console.log(require('fs').readFileSync(0) + process.argv[2])",
			"bash":   `echo "$(cat)$1"`,
		} {
			t.Run(profileName, func(t *testing.T) {
				requireImages(t, profileName)
				caseWithArgs := newCase("c", "cd\n")
				caseWithArgs.Args = []string{"d"}
				result := d.runJob(t, job.Job{
					Profile: profileName,
					Files:   job.Files{"program": job.Bytes(source)},
					Args:    []string{"!"},
					Cases:   []job.Case{newCase("a", "a!\n"), newCase("b", "b!\n"), caseWithArgs},
				})
				requireCaseStatuses(t, result, job.OK, job.OK, job.OK)
			})
		}
	})
}

func TestCases_ExpectedOutputIsNotInContainer(t *testing.T) {
	const (
		searchSource = `cat > /tmp/stdin; grep -rlsa 'canary-[0-9]' /work /tmp /dev/shm /proc/[0-9]*/{cmdline,environ}; true`
		canary       = "canary-1"
	)
	requireImages(t, "bash")
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		// The second case is the control: the search finds the canary when it is the case's stdin.
		result := d.runJob(t, job.Job{
			Profile: "bash",
			Files:   job.Files{"main.sh": job.Bytes(searchSource)},
			Cases:   []job.Case{newCase("", canary), {Stdin: job.Bytes(canary)}},
		})
		requireCaseStatuses(t, result, job.WrongAnswer, job.OK)
		testutil.AssertEqual(t, string(result.Cases[0].Stdout), "")
		testutil.AssertEqual(t, string(result.Cases[1].Stdout), "/tmp/stdin\n")
	})
}
