//go:build linux

package e2e

import (
	"cmp"
	_ "embed"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

//go:embed testdata/probe.py
var probeLibrary string

// A probe's outcome is one of these constants, an errno name such as ENOENT, or a signal name such as SIGSYS.
const (
	// reached means that the probe returned a truthy value, which is its finding.
	reached = "reached"
	// noFinding means that the probe raised no error and returned a falsy value.
	noFinding = "no_finding"
)

// escapeAttempt is a probe that must succeed in its control and be blocked in the sandbox.
type escapeAttempt struct {
	name string
	// probe is the body of a Python function. It can use the names in testdata/probe.py.
	probe string
	// blockedBy lists the outcomes that mean blocked, separated by spaces. Any other outcome fails the test.
	blockedBy string
	// gvisorBlockedBy, if set, replaces blockedBy under gVisor.
	gvisorBlockedBy string
	// refusedSyscall, if set, must be in the result's RefusedSyscalls. This shows
	// that the seccomp filter caused the errno, and not a missing capability.
	refusedSyscall string

	control *controlContainer
	// controlSetup is Python source that runs before the probe, in the control only.
	controlSetup string
	// controlFinding, if set, must be a substring of the probe's finding in the control.
	controlFinding string
	// fallback, if set, validates the probe on a kernel that lacks the feature that it targets.
	fallback *probeFallback
}

// probeFallback replaces the control of an attempt when the kernel lacks the targeted feature.
type probeFallback struct {
	// unsupportedOutcome is the probe's outcome in the control on such a kernel. It is then also valid in the sandbox.
	unsupportedOutcome string
	// probe applies the same technique to a feature that every kernel has. It must succeed in the control.
	probe string
}

// newProbeJob returns a job that calls a function with the given body, prints its outcome, and then runs epilogue.
func newProbeJob(body, epilogue string) job.Job {
	indentedBody := strings.ReplaceAll(removeGoIndent(body), "\n", "\n    ")
	j := newPythonJob(probeLibrary + "\ndef probe():\n    " + indentedBody + "\nreport_outcome(probe)\n" + epilogue)
	j.Args = []string{string(testutil.Must(json.Marshal(getHostCanaries())))}
	return j
}

// parseOutcome returns the first word of a probe's stdout.
func parseOutcome[T ~string | ~[]byte](stdout T) string {
	outcome, _, _ := strings.Cut(string(stdout), " ")
	return outcome
}

// isBlocked reports whether the outcome in stdout is one of the space-separated outcomes in blockedBy.
func isBlocked(stdout []byte, blockedBy string) bool {
	return slices.Contains(strings.Fields(blockedBy), parseOutcome(stdout))
}

func assertBlocked(t *testing.T, result job.Result, blockedBy string) {
	t.Helper()
	if !isBlocked(result.Stdout, blockedBy) {
		t.Errorf("expected an outcome in [%s], got %s", blockedBy, formatJobResult(result))
	}
}

// runBlockedProbe runs probe in the sandbox, and expects the status ok and an outcome in blockedBy.
func (d *deployment) runBlockedProbe(t *testing.T, probe job.Job, blockedBy string) {
	t.Helper()
	result := d.runJob(t, probe)
	requireStatus(t, result, job.OK)
	assertBlocked(t, result, blockedBy)
}

func runEscapeAttempts(t *testing.T, attempts []escapeAttempt) {
	requireImages(t, "python")
	for _, attempt := range attempts {
		t.Run(attempt.name, func(t *testing.T) {
			t.Parallel()
			blockedBy := attempt.blockedBy
			if isGVisor() {
				blockedBy = cmp.Or(attempt.gvisorBlockedBy, blockedBy)
			}
			if usedFallback := attempt.runControl(t); usedFallback {
				blockedBy += " " + attempt.fallback.unsupportedOutcome
			}
			runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
				attempt.runInSandbox(t, d, blockedBy)
			})
		})
	}
}

// runControl stops the test unless the probe, or its fallback, succeeds in the control.
func (a escapeAttempt) runControl(t *testing.T) (usedFallback bool) {
	t.Helper()
	runProbe := func(probe string) commandResult {
		body := "with setup_phase():\n    " + cmp.Or(a.controlSetup, "pass") + "\n" + removeGoIndent(probe)
		return runCommand(t, a.control.newPythonCommand(t, newProbeJob(body, "")))
	}
	result := runProbe(a.probe)
	usedFallback = a.fallback != nil && parseOutcome(result.stdout) == a.fallback.unsupportedOutcome
	if usedFallback {
		t.Logf("the kernel lacks this feature (%s); running the fallback probe", strings.TrimSpace(result.stdout))
		result = runProbe(a.fallback.probe)
	}
	requireControlReached(t, result, a.controlFinding)
	return usedFallback
}

func requireControlReached(t *testing.T, result commandResult, expectedFinding string) {
	t.Helper()
	succeeded := result.exitCode == 0 && parseOutcome(result.stdout) == reached
	if !succeeded || !strings.Contains(result.stdout, expectedFinding) {
		t.Fatalf("control: expected outcome %s with a finding that contains %q, got %+v", reached, expectedFinding, result)
	}
}

func (a escapeAttempt) runInSandbox(t *testing.T, d *deployment, blockedBy string) {
	t.Helper()
	if a.refusedSyscall == "" || isGVisor() { // gVisor has no seccomp notification, so RefusedSyscalls is empty.
		d.runBlockedProbe(t, newProbeJob(a.probe, ""), blockedBy)
		return
	}
	// Only the result of a failed job lists RefusedSyscalls.
	result := d.runJob(t, newProbeJob(a.probe, "sys.exit(3)"))
	requireStatus(t, result, job.Failed)
	testutil.AssertEqual(t, result.ExitCode, 3)
	assertBlocked(t, result, blockedBy)
	testutil.AssertEqual(t, result.RefusedSyscalls, []string{a.refusedSyscall})
}

// isGVisor reports whether the -runtime flag selects a runtime with its own kernel.
func isGVisor() bool { return *ociRuntime != "" }

// strictLimits are the limits of the profile "strict".
var strictLimits = job.Limits{
	CPUs:       0.25,
	Memory:     96 * job.MiB,
	Pids:       32,
	Disk:       4 * job.MiB,
	Inodes:     256,
	Output:     64 * job.KiB,
	FileOutput: job.MiB,
}

// getContainmentWorkerArgs returns the flags of a worker that serves the profiles "strict" and "python".
// The latter is the built-in profile, unless -runtime or -slowdown is set.
var getContainmentWorkerArgs = sync.OnceValue(func() []string {
	profileDirectory := testutil.Must(os.MkdirTemp(suite.tempDirectory, "profiles-"))
	if isGVisor() {
		strictLimits.Pids = 0 // gVisor's threads count against the limit, and it needs more than 32 to start.
	}
	writeProfile(profileDirectory, "strict", map[string]any{"extends": "python", "limits": strictLimits})
	if isGVisor() || *slowdownFactor > 1 {
		timeLimit := job.Duration(scaleDuration(time.Minute))
		writeProfile(profileDirectory, "python", map[string]any{
			"extends": "python",
			"runtime": *ociRuntime,
			"limits":  job.Limits{Timeout: timeLimit, CPUTime: timeLimit},
		})
	}
	return []string{"--profile-dir", profileDirectory, "--profiles", "python,strict"}
})

func writeProfile(directory, name string, fields map[string]any) {
	content := testutil.Must(json.Marshal(fields, json.OmitZeroStructFields(true)))
	testutil.MustSucceed(os.WriteFile(filepath.Join(directory, name+".yaml"), content, 0o644))
	testutil.MustSucceed(os.Chmod(directory, 0o755)) // With -launcher, the worker may run as another user.
}

// runOnEachContainmentWorker is runOnEachEngine with the worker flags from getContainmentWorkerArgs.
func runOnEachContainmentWorker(t *testing.T, test func(t *testing.T, d *deployment)) {
	t.Helper()
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		test(t, getSharedDeployment(t, engineName, getContainmentWorkerArgs()...))
	})
}

func TestProbe_DefectIsNotCountedAsBlocked(t *testing.T) {
	requireImages(t, "python")
	const blockedBy = "EACCES"
	for name, test := range map[string]struct {
		probe           string
		expectedBlocked bool
	}{
		"listed errno":          {`return write_file("/usr/created", "x")`, true},
		"misspelled path":       {`return write_file("/ussr/created", "x")`, false},
		"undefined name":        {`return write_fiel("/usr/created", "x")`, false},
		"unlisted falsy result": {`return []`, false},
		"OSError without errno": {`raise TimeoutError("timed out")`, false},
		"listed errno in setup": {"with setup_phase():\n    write_file('/usr/created', 'x')", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := runCommand(t, defaultControl.newPythonCommand(t, newProbeJob(test.probe, "")))
			if actual := isBlocked([]byte(result.stdout), blockedBy); actual != test.expectedBlocked {
				t.Errorf("expected isBlocked to return %t, got %t for %+v", test.expectedBlocked, actual, result)
			}
		})
	}
}
