//go:build linux

package e2e

import (
	"fmt"
	"path"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

const (
	fillDiskFormat = `
		with tempfile.TemporaryFile(dir="%s") as file:
		    file.write(bytes(5 << 20))`
	fillInodesFormat = `
		for i in range(300):
		    os.mkdir(f"%s/{i}")`
	noSpaceMessage = "No space left on device"
)

// Each job slightly exceeds one of strictLimits and then stops. Its control is the same job with the default limits.
func TestLimits_ResourceExcessIsStopped(t *testing.T) {
	type limitTest struct {
		name, source   string
		expectedStatus job.Status
		expectedStderr string
	}
	tests := []limitTest{
		{"memory", `b"x" * (128 << 20)`, job.MemoryLimit, ""},
		{"memory across processes", `
			read_fd, write_fd = os.pipe()
			for _ in range(4):
			    if os.fork() == 0:
			        allocation = b"x" * (32 << 20)
			        os.close(write_fd)
			        os.read(read_fd, 1)
			        os._exit(0)
			os.close(write_fd)
			sys.exit(any([os.wait()[1] for _ in range(4)]))`, job.MemoryLimit, ""},
		{"memory in memfd", `
			fd = os.memfd_create("allocation")
			for _ in range(128):
			    os.write(fd, bytes(1 << 20))`, job.MemoryLimit, ""},
		{"shared memory", `
			mapping = mmap.mmap(-1, 128 << 20)
			for _ in range(128):
			    mapping.write(bytes(1 << 20))`, job.MemoryLimit, ""},
		{"processes", `
			for _ in range(40):
			    if os.fork() == 0:
			        os._exit(0)`, job.Failed, "BlockingIOError"},
		{"threads", `
			for _ in range(40):
			    threading.Thread(target=time.sleep, args=[600], daemon=True).start()`, job.Failed, "can't start new thread"},
		{"stdout", `print("x" * 70_000)`, job.OutputLimit, ""},
		{"stderr", `print("x" * 70_000, file=sys.stderr)`, job.OutputLimit, ""},
		{"sum of both streams", `print("x" * 40_000); print("x" * 40_000, file=sys.stderr)`, job.OutputLimit, ""},
		{"one output file", `open("large", "wb").write(bytes(2 << 20))`, job.OutputLimit, ""},
		{"sum of output files", `[open(name, "wb").write(bytes(400 << 10)) for name in "abc"]`, job.OutputLimit, ""},
		{"sparse file", `open("sparse", "wb").truncate(8 << 20)`, job.OutputLimit, ""},
		{"hard links", `
			open("a", "wb").write(bytes(400 << 10))
			for name in "bcd":
			    os.link("a", name)`, job.OutputLimit, ""},
	}
	for _, directory := range []string{"/work", "/tmp", "/dev/shm"} {
		tests = append(tests,
			limitTest{"disk in " + path.Base(directory), fmt.Sprintf(fillDiskFormat, directory), job.Failed, noSpaceMessage},
			limitTest{"inodes in " + path.Base(directory), fmt.Sprintf(fillInodesFormat, directory), job.Failed, noSpaceMessage})
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
				control := newPythonJob("import mmap, os, sys, tempfile, threading, time\n" + removeGoIndent(test.source))
				requireStatus(t, d.runJob(t, control), job.OK)
				for _, j := range applyStrictLimits(control) {
					result := d.runJob(t, j)
					requireStatus(t, result, test.expectedStatus)
					testutil.AssertContains(t, string(result.Stderr), test.expectedStderr)
					if result.Message == "" {
						t.Errorf("profile %s: expected a message, got %s", j.Profile, formatJobResult(result))
					}
					assertOutputWithinStrictLimits(t, result)
				}
			})
		})
	}
}

// applyStrictLimits returns two copies of j: one gets strictLimits from its profile, the other from its Limits field.
func applyStrictLimits(j job.Job) []job.Job {
	limitedByProfile := j
	limitedByProfile.Profile = "strict"
	limitedByJob := j
	limitedByJob.Limits = strictLimits
	return []job.Job{limitedByProfile, limitedByJob}
}

func assertOutputWithinStrictLimits(t *testing.T, result job.Result) {
	t.Helper()
	if actual := job.Size(len(result.Stdout) + len(result.Stderr)); actual > strictLimits.Output {
		t.Errorf("expected at most %v of stdout and stderr, got %v", strictLimits.Output, actual)
	}
	if actual := job.Size(result.Files.Size()); actual > strictLimits.FileOutput {
		t.Errorf("expected at most %v of files, got %v", strictLimits.FileOutput, actual)
	}
}

// Each job runs for three times the limit. Its control is the same job with the default limits.
func TestLimits_TimeExcessIsStopped(t *testing.T) {
	limit := scaleDuration(300 * time.Millisecond)
	wallTimeLimit := job.Limits{Timeout: job.Duration(limit)}
	cpuTimeLimit := job.Limits{CPUTime: job.Duration(limit)}
	prelude := fmt.Sprintf(removeGoIndent(`
		import os, signal, time
		duration = %g
		def spin_until(cpu_seconds):
		    while time.process_time() < cpu_seconds:
		        pass
	`), 3*limit.Seconds())
	for _, test := range []struct {
		name, source string
		limits       job.Limits
	}{
		{"sleep", `time.sleep(duration)`, wallTimeLimit},
		{"sleep with signals blocked", `
			signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
			time.sleep(duration)`, wallTimeLimit},
		{"sleep with streams closed", `os.closerange(0, 3); time.sleep(duration); os._exit(0)`, wallTimeLimit},
		{"busy loop", `spin_until(time.process_time() + duration)`, cpuTimeLimit},
		{"busy loop in short-lived children", `
			for _ in range(6):
			    if os.fork() == 0:
			        spin_until(duration / 6)
			        os._exit(0)
			    os.wait()`, cpuTimeLimit},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
				j := newPythonJob(prelude + removeGoIndent(test.source))
				requireStatus(t, d.runJob(t, j), job.OK)
				j.Limits = test.limits
				requireStatus(t, d.runJob(t, j), job.Timeout)
			})
		})
	}
}

func TestLimits_TimeoutKeepsOutput(t *testing.T) {
	t.Parallel()
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		j := newPythonJob("import time; print('partial output'); time.sleep(600)")
		j.Limits.Timeout = job.Duration(scaleDuration(2 * time.Second))
		result := d.runJob(t, j)
		requireStatus(t, result, job.Timeout)
		testutil.AssertEqual(t, string(result.Stdout), "partial output\n")
	})
}

// Host load can only reduce a job's CPU share, so only the control is retried.
func TestLimits_CPUShareIsEnforced(t *testing.T) {
	control := newPythonJob(removeGoIndent(`
		import time
		wall_start = time.monotonic()
		cpu_start = time.process_time()
		while time.monotonic() < wall_start + 1:
		    pass
		print((time.process_time() - cpu_start) / (time.monotonic() - wall_start) > 0.12)`))
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		waitForSuccess(t, func() error {
			if result := d.runJob(t, control); string(result.Stdout) != "True\n" {
				return fmt.Errorf("control: expected a CPU share above 0.12, got %s", formatJobResult(result))
			}
			return nil
		})
		throttled := control
		throttled.Limits.CPUs = 0.05
		result := d.runJob(t, throttled)
		// gVisor's CPU clock overstates the CPU time of a throttled process, so there the
		// test reads the cgroup's accounting instead.
		isThrottled := string(result.Stdout) == "False\n"
		if isGVisor() {
			isThrottled = result.Status == job.OK && result.Usage.CPUMS <= 0.12*result.Usage.WallMS
		}
		if !isThrottled {
			t.Errorf("expected a CPU share of at most 0.12 with CPUs 0.05, got %s", formatJobResult(result))
		}
	})
}

// These jobs imitate the symptoms of a limit, or use exactly the limit, without exceeding it.
func TestLimits_StatusRequiresActualExcess(t *testing.T) {
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		for _, test := range []struct {
			source   string
			expected job.Status
		}{
			{`exit(137)`, job.Failed},
			{`import os; os.kill(os.getpid(), 9)`, job.Failed},
			{`raise MemoryError`, job.Failed},
			{`import os, signal; os.kill(os.getpid(), signal.SIGXCPU)`, job.Failed},
			{`print("x" * 65535)`, job.OK},
			{`open("exact", "wb").write(bytes(1 << 20))`, job.OK},
		} {
			j := newPythonJob(test.source)
			j.Profile = "strict"
			if result := d.runJob(t, j); result.Status != test.expected {
				t.Errorf("%s: expected status %s, got %s", test.source, test.expected, formatJobResult(result))
			}
		}
	})
}

func TestLimits_JobCannotExceedProfile(t *testing.T) {
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		j := newPythonJob("pass")
		j.Limits.Memory = 2 * strictLimits.Memory
		requireStatus(t, d.runJob(t, j), job.OK)
		j.Profile = "strict"
		requireStatus(t, d.runJob(t, j), job.InvalidArgs)
	})
}
