//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/cgroup"
)

// startSignalWaiter starts a job that exits with code 0 on SIGUSR1, and returns its host PID.
func (d *deployment) startSignalWaiter(t *testing.T) (runningJob, int) {
	t.Helper()
	processName, setNameSource := generateProcessName()
	running := d.startJob(t, newPythonJob(setNameSource+removeGoIndent(`
		import signal
		signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
		print("waiting")
		signal.sigwait([signal.SIGUSR1])`)))
	return running, findProcessByName(t, processName)
}

func TestLifecycle_KilledWorkerLeaksNothing(t *testing.T) {
	runOnEachContainmentWorker(t, func(t *testing.T, unaffected *deployment) {
		unaffectedJob, unaffectedPID := unaffected.startSignalWaiter(t)
		killed := startDeployment(t, unaffected.engineName, "--profiles", "python")
		_, jobPID := killed.startSignalWaiter(t)
		pids := append(listDescendants(killed.worker.Pid), jobPID)
		group := testutil.Must(cgroup.FindByPID(jobPID))
		if killed.engineName == "native" {
			group = group.JoinPath("..")
		} else if len(killed.worker.listContainers()) == 0 {
			t.Fatal("control: expected the running worker to own containers, got none")
		}

		killed.worker.killAndWait()
		waitForProcessesToExit(t, pids...)
		// A starting worker removes the empty cgroups and the containers of terminated workers.
		waitForSuccess(t, func() error {
			startDeployment(t, killed.engineName, "--profiles", "python").worker.terminateAndWait()
			leaked := killed.worker.listContainers()
			for _, directory := range group {
				leaked = append(leaked, testutil.Must(filepath.Glob(directory))...)
			}
			if len(leaked) > 0 {
				return fmt.Errorf("expected no containers or cgroups of the killed worker, got %q", leaked)
			}
			return nil
		})

		testutil.RequireNoError(t, syscall.Kill(unaffectedPID, syscall.SIGUSR1))
		requireStatus(t, <-unaffectedJob.result, job.OK)
	})
}

func TestLifecycle_CanceledJobLeaksNoProcess(t *testing.T) {
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		processName, setNameSource := generateProcessName()
		running := d.startJob(t, newPythonJob(removeGoIndent(`
			import os, time
			if os.fork() == 0:
			    os.setsid()
			    if os.fork() == 0:
			        `)+setNameSource+removeGoIndent(`
			        print("detached")
			time.sleep(600)`)))
		daemonPID := findProcessByName(t, processName)
		d.cancelJob(t, running)
		waitForProcessesToExit(t, daemonPID)
	})
}

func TestLifecycle_KilledTemplateIsReplaced(t *testing.T) {
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		if engineName != "native" {
			t.Skip("only the native engine has templates")
		}
		d := startDeployment(t, engineName, "--profiles", "python")
		processName, setNameSource := generateProcessName()
		running := d.startJob(t, newPythonJob(setNameSource+`import time; print("started"); time.sleep(3); print("ended")`))
		templatePID := testutil.Must(readProcessStat(findProcessByName(t, processName))).PPID
		templateName := testutil.Must(readProcessStat(templatePID)).Comm
		if !slices.Contains(listDescendants(d.worker.Pid), templatePID) || !strings.HasPrefix(templateName, "python") {
			t.Fatalf("expected the job's parent to be a template of the worker, got PID %d (%s)", templatePID, templateName)
		}

		results := make([]job.Result, 20)
		errs := make([]error, len(results))
		var callers sync.WaitGroup
		for i := range results {
			callers.Go(func() { results[i], errs[i] = d.client.Run(t.Context(), newPythonJob(fmt.Sprintf("print(%d)", i))) })
		}
		testutil.MustSucceed(syscall.Kill(templatePID, syscall.SIGKILL))
		callers.Wait()
		testutil.RequireNoError(t, errors.Join(errs...))
		for i, result := range results {
			requireStatus(t, result, job.OK)
			testutil.AssertEqual(t, string(result.Stdout), fmt.Sprintln(i))
		}
		interruptedResult := <-running.result
		requireStatus(t, interruptedResult, job.OK)
		testutil.AssertEqual(t, string(interruptedResult.Stdout), "started\nended\n")

		// A template is outside the job's PID namespace, so getppid returns 0 in its children.
		laterResult := d.runJob(t, newPythonJob("import os; print(os.getppid())"))
		testutil.AssertEqual(t, string(laterResult.Stdout), "0\n")
	})
}

func TestWorker_MemoryIsBoundedUnderOutputFlood(t *testing.T) {
	const maxGrowth = 16 * job.MiB
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		d := startDeployment(t, engineName, getContainmentWorkerArgs()...)
		floodJob := newPythonJob(removeGoIndent(`
			import os, signal
			signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
			for _ in range(2048):
			    os.write(1, b"x" * (1 << 20))`))
		floodJob.Profile = "strict"
		requireStatus(t, d.runJob(t, newPythonJob("pass")), job.OK)
		initialPeak := readPeakRSS(d.worker.Pid)
		for range 5 {
			requireStatus(t, d.runJob(t, floodJob), job.OutputLimit)
		}
		if growth := readPeakRSS(d.worker.Pid) - initialPeak; growth > maxGrowth {
			t.Errorf("expected peak RSS to grow by at most %v with Output %v, got %v", maxGrowth, strictLimits.Output, growth)
		}
	})
}

func TestWorker_PinnedDigestMustMatchImage(t *testing.T) {
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		imageID := testutil.Must(runDocker("image", "inspect", "--format={{.Id}}", "glovebox/python"))
		otherDigest := "sha256:" + strings.Repeat("0", 64)
		profileDirectory := testutil.Must(os.MkdirTemp(suite.tempDirectory, "profiles-"))
		writeProfile(profileDirectory, "matching", map[string]any{"extends": "python", "digest": imageID})
		writeProfile(profileDirectory, "mismatched", map[string]any{"extends": "python", "digest": otherDigest})

		d := startDeployment(t, engineName, "--profile-dir", profileDirectory, "--profiles", "matching")
		j := newPythonJob("pass")
		j.Profile = "matching"
		result := d.runJob(t, j)
		requireStatus(t, result, job.OK)
		testutil.AssertEqual(t, result.Receipt.Image, imageID)
		testutil.AssertEqual(t, result.Receipt.Engine, engineName)

		workerArgs := []string{"--profile-dir", profileDirectory, "--profiles", "matching,mismatched"}
		_, err := launchWorker(t.Cleanup, getBinaryDirectory(t), d.natsURL, engineName, workerArgs)
		testutil.AssertErrorContains(t, err, "exit status", imageID, otherDigest)
	})
}
