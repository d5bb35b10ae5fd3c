//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/cgroup"
)

// The tests in this file check that a verdict describes the program, and not its position, the sandbox or the host.

func TestCases_EachGetsWarmInterpreterAndSameMeasurement(t *testing.T) {
	requireImages(t, "python-data")
	// The second case rewrites the source, so the third needs a new container.
	j := newPythonJob(removeGoIndent(`
		import sys, time
		import pandas
		print(time.process_time() < float(sys.argv[1]))
		if sys.stdin.read():
		    open("main.py", "w").close()`))
	j.Profile = "python-data"
	j.Args = []string{fmt.Sprint(scaleDuration(150 * time.Millisecond).Seconds())}
	j.Cases = []job.Case{newCase("", "True"), newCase("x", "True"), newCase("", "True"), newCase("", "True")}
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, j)
		requireStatus(t, result, job.OK)
		expected := result.Cases[0].Usage.MemoryBytes
		for i, caseResult := range result.Cases {
			if actual := caseResult.Usage.MemoryBytes; actual < expected*9/10 || actual > expected*11/10 {
				t.Errorf("case %d: expected MemoryBytes within 10%% of %d, got %d", i, expected, actual)
			}
		}
	})
}

func TestCases_FilesAreReturnedAndNotCharged(t *testing.T) {
	j := newPythonJob(`import sys; [open(root + sys.argv[1], "wb").write(bytes(12 << 20)) for root in ("", "/tmp/")]`)
	j.Limits.Memory = 48 * job.MiB
	j.Cases = []job.Case{{Args: []string{"a"}}, {Args: []string{"b"}}, {Args: []string{"c"}}}
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, j)
		requireStatus(t, result, job.OK)
		testutil.AssertEqual(t, job.Size(result.Files.Size()), 36*job.MiB)
	})
}

func TestCases_CaseThatCannotStartAffectsNoOther(t *testing.T) {
	j := newPythonJob(`import os; open("size", "w").write(str(os.path.getsize("data")))`)
	j.Files["data"] = make([]byte, 24*job.MiB)
	tooSmall := job.Case{Limits: job.Limits{Memory: 16 * job.MiB}}
	j.Cases = []job.Case{tooSmall, {}, tooSmall}
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, j)
		requireCaseStatuses(t, result, job.MemoryLimit, job.OK, job.MemoryLimit)
		testutil.AssertEqual(t, result.Files, job.Files{"size": job.Bytes("25165824")})
	})
}

// The disk limit is below the size of the binary. Each case destroys the binary, so the next gets a new container.
func TestBuild_ResultIsRestoredOutsideDiskLimit(t *testing.T) {
	requireImages(t, "c")
	const source = `
		#include <stdio.h>
		#include <unistd.h>
		char table[1 << 20] = {1};
		int main(int argc, char **argv) {
			FILE *file = fopen("/tmp/output", "w");
			size_t written_bytes = fwrite(table, 1, sizeof table, file);
			printf("%d %d", written_bytes >= 60000 && written_bytes < sizeof table, unlink(argv[0]));
		}`
	j := job.Job{
		Profile: "c", Files: job.Files{"main.c": job.Bytes(source)}, Limits: job.Limits{Disk: 64 * job.KiB},
		Cases: []job.Case{newCase("", "1 0"), newCase("", "1 0")},
	}
	runOnEachEngine(t, func(t *testing.T, d *deployment) { requireStatus(t, d.runJob(t, j), job.OK) })
}

func TestChecker_CompiledCheckerJudgesEachCase(t *testing.T) {
	requireImages(t, "c")
	const checkerSource = `
		#include <stdio.h>
		int read_number(char *path) { int number = -1; fscanf(fopen(path, "r"), "%d", &number); return number; }
		int main(int argc, char **argv) {
			int input = read_number(argv[1]), actual = read_number(argv[2]), expected = read_number(argv[3]);
			return expected < 0 ? 3 : actual * actual != input;
		}`
	j := newPythonJob("print(-round(int(input()) ** 0.5))")
	j.Checker = &job.Checker{Profile: "c", Files: job.Files{"main.c": job.Bytes(checkerSource)}}
	j.Cases = []job.Case{newCase("9", "3"), newCase("8", "3"), newCase("x", "0"), newCase("4", "")}
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, j)
		requireCaseStatuses(t, result, job.OK, job.WrongAnswer, job.Failed, job.CheckerError)
		requireStatus(t, result, job.CheckerError)
	})
}

// The limit is far below the CPU time that the guest needs for these files.
func TestUsage_CPUTimeExcludesFileTransfers(t *testing.T) {
	requireImages(t, "bash")
	j := job.Job{Profile: "bash", Files: job.Files{"main.sh": job.Bytes(":")}, Stdin: make([]byte, 32*job.MiB)}
	j.Limits.CPUTime = job.Duration(scaleDuration(40 * time.Millisecond))
	for i := range 9000 {
		j.Files[fmt.Sprint(i)] = job.Bytes("x")
	}
	runOnEachEngine(t, func(t *testing.T, d *deployment) { requireStatus(t, d.runJob(t, j), job.OK) })
}

func TestStdin_IsRegularFileOutsideMemoryLimit(t *testing.T) {
	j := newPythonJob(removeGoIndent(`
		import mmap, os, stat, sys
		assert stat.S_ISREG(os.fstat(0).st_mode) and sys.stdin.seekable()
		print(os.fstat(0).st_size, len(mmap.mmap(0, 0, prot=mmap.PROT_READ)), len(os.read(0, 1 << 20)))
		try:
		    os.truncate("/dev/stdin", 0)
		except PermissionError:
		    print("sealed")`))
	j.Stdin = make([]byte, 40*job.MiB)
	j.Limits.Memory = 32 * job.MiB
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, j)
		requireStatus(t, result, job.OK)
		testutil.AssertEqual(t, string(result.Stdout), "41943040 41943040 1048576\nsealed\n")
	})
}

func TestStdin_ConsumptionIsReported(t *testing.T) {
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		for source, expected := range map[string]*int64{
			"pass":                      nil,
			"import os; os.read(0, 2)":  new(int64(2)),
			"open('/dev/stdin').read()": new(int64(5)),
			"import mmap; mmap.mmap(0, 0, prot=mmap.PROT_READ)[0]": new(int64(5)),
		} {
			j := newPythonJob(source)
			j.Stdin = job.Bytes("input")
			testutil.AssertEqual(t, d.runJob(t, j).StdinRead, expected)
		}
	})
}

// The worker is paused for longer than the timeout, while the program writes more than the buffers hold.
func TestUsage_WallTimeExcludesPausedWorker(t *testing.T) {
	timeout := scaleDuration(3 * time.Second)
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		t.Parallel()
		d := startDeployment(t, engineName, "--profiles", "python")
		waiter := newPythonJob(removeGoIndent(`
			import os, time
			print("started")
			time.sleep(0.5)
			os.write(1, bytes(12 << 20))`))
		waiter.Limits.Timeout = job.Duration(timeout)
		sleeper := newPythonJob("import time; print('started'); time.sleep(600)")
		sleeper.Limits.Timeout = job.Duration(timeout)
		runningSleeper := d.startJob(t, sleeper)
		runningWaiter := d.startJob(t, waiter)
		testutil.RequireNoError(t, d.worker.Signal(syscall.SIGSTOP))
		time.Sleep(timeout + time.Second)
		testutil.RequireNoError(t, d.worker.Signal(syscall.SIGCONT))

		result := <-runningWaiter.result
		requireStatus(t, result, job.OK)
		testutil.AssertEqual(t, len(result.Stdout), len("started\n")+12<<20)
		// The control: a program that the worker does not block is stopped on time.
		result = <-runningSleeper.result
		requireStatus(t, result, job.Timeout)
		if actual := time.Duration(result.Usage.WallMS) * time.Millisecond; actual >= timeout+time.Second {
			t.Errorf("expected the sleeping job to be stopped during the pause, got a wall time of %v", actual)
		}
	})
}

// The test lowers the limit of the cgroup that holds its own worker's containers, as a full pod would.
func TestOOM_KillByAncestorLimitIsRetried(t *testing.T) {
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		if engineName != "native" {
			t.Skip("only the native engine has a parent cgroup of its own")
		}
		d := startDeployment(t, engineName, "--profiles", "python")
		waiter, waiterPID := d.startSignalWaiter(t)
		parentGroup := testutil.Must(cgroup.FindByPID(waiterPID)).JoinPath("..")
		d.cancelJob(t, waiter)
		setParentMemory := func(memory job.Size) {
			profile := testutil.Must(profiles.Builtin().Get("python"))
			limits := job.Limits{Memory: memory}.WithDefaults(profile.Limits)
			testutil.RequireNoError(t, parentGroup.SetLimits(testutil.Must(runner.Spec(profile, limits)).Linux.Resources))
		}
		setParentMemory(96 * job.MiB)
		j := newPythonJob(`b"x" * (128 << 20)`)
		results := make(chan job.Result, 1)
		go func() {
			result, _ := d.client.Run(t.Context(), j) // On error, the status is empty.
			results <- result
		}()
		waitForSuccess(t, func() error {
			if len(results) == 0 && !strings.Contains(d.worker.readLog(), "OOM killer") {
				return errors.New("expected the worker to log an OOM kill")
			}
			return nil
		})
		setParentMemory(job.GiB)
		requireStatus(t, <-results, job.OK)

		j.Limits.Memory = 96 * job.MiB // The control: the job's own limit gives a verdict.
		requireStatus(t, d.runJob(t, j), job.MemoryLimit)
	})
}

func TestPython_BufferedOutputIsLiveOrderedAndComplete(t *testing.T) {
	const lineCount = 20_000
	prelude := fmt.Sprintf("import os, subprocess, sys, time\nfor _ in range(%d): print('line')\n", lineCount)
	for name, test := range map[string]struct {
		source, expectedTail string
		expectedStatus       job.Status
	}{
		"subprocess":     {`subprocess.run(["echo", "child"]); print("end")`, "child\nend\n", job.OK},
		"os.system":      {`os.system("echo child")`, "child\n", job.OK},
		"fork":           {`os.fork() and os.wait()`, "", job.OK},
		"immediate exit": {`os._exit(0)`, "", job.OK},
		"large os.write": {`sys.stdout.flush(); os.write(1, b"x" * 3_000_000)`, strings.Repeat("x", 3_000_000), job.OK},
		"timeout":        {"print('partial', end='')\nwhile True: pass", "partial", job.Timeout},
		"late crash":     {`time.sleep(0.5); print("last"); import ctypes; ctypes.string_at(0)`, "last\n", job.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newPythonJob(prelude + test.source)
			if test.expectedStatus == job.Timeout {
				j.Limits.CPUTime = job.Duration(scaleDuration(500 * time.Millisecond))
			}
			runOnEachEngine(t, func(t *testing.T, d *deployment) {
				result := d.runJob(t, j)
				requireStatus(t, result, test.expectedStatus)
				if expected := strings.Repeat("line\n", lineCount) + test.expectedTail; string(result.Stdout) != expected {
					t.Errorf("expected %d bytes of stdout, got %d that end in %q",
						len(expected), len(result.Stdout), result.Stdout[max(len(result.Stdout)-40, 0):])
				}
			})
		})
	}
}
