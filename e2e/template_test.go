//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// templateProfile uses modules that are cheap to import. The entry for mailbox has a module that the image lacks.
const templateProfile = `extends: python
python:
  on_import:
    colorsys: [colorsys]
    xml.dom: [xml.dom.minidom]
    mailbox: [absent_module]
    netrc: [pytest]
`

// printPreloadsSource prints the arguments of the waiting process, which end with the modules that it has imported.
const printPreloadsSource = "\nprint(*open('/proc/self/cmdline').read().split('\\0')[-3:])"

func startTemplateDeployment(t *testing.T, engineName string) *deployment {
	t.Helper()
	requireImages(t, "bash")
	profileDirectory := filepath.Dir(testutil.WriteTempFile(t, "python.yaml", templateProfile))
	return startDeployment(t, engineName, "--profile-dir", profileDirectory, "--profiles", "python,bash")
}

func (d *deployment) listPreloads(t *testing.T, source string) []string {
	t.Helper()
	result := d.runJob(t, newPythonJob(source+printPreloadsSource))
	requireStatus(t, result, job.OK)
	return strings.Fields(string(result.Stdout))
}

// waitForPreloads runs source until its waiting process has imported the expected modules last.
func (d *deployment) waitForPreloads(t *testing.T, source string, expected ...string) {
	t.Helper()
	waitForSuccess(t, func() error {
		if actual := d.listPreloads(t, source); !slices.Equal(actual[len(actual)-len(expected):], expected) {
			return fmt.Errorf("expected the preloads to end with %q, got %q", expected, actual)
		}
		return nil
	})
}

func TestTemplate_WaitingChildCopiesPagesUnlessMemoryIsTight(t *testing.T) {
	const minCopiedPageCount = 300
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		if d.engineName != "native" {
			t.Skip("only the native engine forks")
		}
		// The import selects a template with a warm-up, and does not run. The tenth field counts minor faults.
		j := newPythonJob("print(open('/proc/self/stat').read().split()[9], end='')\nif False:\n    import unittest")
		readFaultCount := func() int { return testutil.Must(strconv.Atoi(string(d.runJob(t, j).Stdout))) }
		waitForSuccess(t, func() error {
			if actual := readFaultCount(); actual < minCopiedPageCount {
				time.Sleep(2 * time.Second) // On a busy host, the next child starts to copy after 1.3 seconds.
				return fmt.Errorf("expected at least %d page faults, got %d", minCopiedPageCount, actual)
			}
			return nil
		})
		j.Limits.Memory = 32 * job.MiB
		if actual := readFaultCount(); actual >= minCopiedPageCount {
			t.Errorf("expected under %d page faults with limits.memory 32 MiB, got %d", minCopiedPageCount, actual)
		}
	})
}

func TestTemplate_IsChosenByImports(t *testing.T) {
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		d := startTemplateDeployment(t, engineName)
		leanPreloads := d.listPreloads(t, "")
		testutil.AssertEqual(t, d.listPreloads(t, "import colorsys"), leanPreloads)
		d.waitForPreloads(t, "import colorsys", "colorsys")
		d.waitForPreloads(t, "import colorsys\nfrom xml import dom", "colorsys", "xml.dom.minidom")
		testutil.AssertEqual(t, d.listPreloads(t, ""), leanPreloads)
		t.Run("WrongGuessChangesNoResult", d.checkWrongGuesses)
	})
}

func (d *deployment) checkWrongGuesses(t *testing.T) {
	absentModuleJob := newPythonJob("import mailbox; print(input())")
	absentModuleJob.Cases = []job.Case{newCase("a", "a"), newCase("b", "b")}
	requireStatus(t, d.runJob(t, absentModuleJob), job.OK)
	waitForSuccess(t, func() error {
		if !strings.Contains(d.worker.readLog(), "No module named 'absent_module'") {
			return fmt.Errorf("expected the cause of the template's failure in the log, got:\n%s", d.worker.readLogTail())
		}
		return nil
	})
	requireStatus(t, d.runJob(t, absentModuleJob), job.OK)

	largeModuleJob := newPythonJob("import netrc")
	largeModuleJob.Limits = job.Limits{Memory: 16 * job.MiB, Timeout: job.Duration(9 * time.Second)}
	requireStatus(t, d.runJob(t, largeModuleJob), job.OK)
	testutil.AssertEqual(t, strings.Count(d.worker.readLog(), "template failed to start"), 1)
}

// findTemplate returns the PID of the worker's only template, which is older than its children.
func findTemplate(t *testing.T, worker *workerProcess) int {
	t.Helper()
	for _, pid := range listDescendants(worker.Pid) {
		if process, err := procfs.NewProc(pid); err == nil {
			if args, _ := process.CmdLine(); slices.Contains(args, "--template") {
				return pid
			}
		}
	}
	t.Fatal("expected the worker to have a template, got none")
	return 0
}

func TestTemplate_StoppedIsReplacedWithoutWrongVerdict(t *testing.T) {
	if !strings.Contains(*engineNames, "native") {
		t.Skip("only the native engine forks from a template")
	}
	d := startTemplateDeployment(t, "native")
	templatePID := findTemplate(t, d.worker)
	testutil.MustSucceed(syscall.Kill(templatePID, syscall.SIGSTOP))

	// The first job gets an idle container, and reaches its timeout before the template is replaced.
	shortJob := newPythonJob("print(1)")
	shortJob.Limits.Timeout = job.Duration(scaleDuration(500 * time.Millisecond))
	for range 3 {
		requireStatus(t, d.runJob(t, shortJob), job.OK)
	}
	requireStatus(t, d.runJob(t, job.Job{Profile: "bash", Files: job.Files{"main.sh": job.Bytes("echo 1")}}), job.OK)
	waitForProcessesToExit(t, templatePID)
	waitForSuccess(t, func() error {
		// A template is outside the job's PID namespace, so getppid returns 0 in its children.
		if actual := string(d.runJob(t, newPythonJob("import os; print(os.getppid())")).Stdout); actual != "0\n" {
			return fmt.Errorf("expected a child of a new template, got the parent PID %s", actual)
		}
		return nil
	})
	testutil.AssertContains(t, d.worker.readLog(), "the template was stopped")
}
