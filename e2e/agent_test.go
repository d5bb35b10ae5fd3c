//go:build linux

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// newDirectBashJob returns a job whose command PID 1 starts. Its inodes limit gives it a container outside the pool.
func newDirectBashJob(source string) job.Job {
	return job.Job{Profile: "direct", Files: job.Files{"main.sh": []byte(source)}, Limits: job.Limits{Inodes: 100}}
}

func startDirectBashDeployment(t *testing.T, engineName, executable string) *deployment {
	t.Helper()
	requireImages(t, "bash")
	profileDirectory := testutil.Must(os.MkdirTemp(suite.tempDirectory, "profiles-"))
	writeProfile(profileDirectory, "direct", map[string]any{"extends": "bash", "run": []string{executable, "{entry}"}})
	return startDeployment(t, engineName, "--profile-dir", profileDirectory, "--profiles", "direct")
}

func runOnNewNativeWorker(t *testing.T, test func(t *testing.T, d *deployment)) {
	t.Helper()
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		if engineName != "native" {
			t.Skip("only the native engine has agents")
		}
		test(t, startDirectBashDeployment(t, engineName, "bash"))
	})
}

// listGuestProcesses returns the worker's descendants that run the guest executable in role.
func (d *deployment) listGuestProcesses(role string) (processes []procfs.Proc) {
	for _, pid := range listDescendants(d.worker.Pid) {
		process, _ := procfs.NewProc(pid)
		if argv, _ := process.CmdLine(); len(argv) == 2 && argv[1] == role {
			processes = append(processes, process)
		}
	}
	return processes
}

// findBusyInit returns PID 1 of the only container that runs a job.
func (d *deployment) findBusyInit() procfs.Proc {
	candidates := d.listGuestProcesses("guest")
	return candidates[slices.IndexFunc(candidates, func(p procfs.Proc) bool { return len(listDescendants(p.PID)) > 0 })]
}

// waitForIdleAgents waits until only the pooled container has an agent in its
// namespaces, and returns the open files of the other agents by PID.
func (d *deployment) waitForIdleAgents(t *testing.T) (filesByPID map[int][]string) {
	t.Helper()
	waitForSuccess(t, func() error {
		filesByPID = map[int][]string{}
		expected := testutil.Must(d.listGuestProcesses("supervisor")[0].Namespaces())
		agents := d.listGuestProcesses("agent")
		for _, agent := range agents {
			actual, _ := agent.Namespaces()
			isEntered := func(name string) bool { return actual[name] != expected[name] }
			if slices.ContainsFunc([]string{"mnt", "net", "ipc", "uts"}, isEntered) {
				continue
			}
			files, _ := agent.FileDescriptorTargets()
			filesByPID[agent.PID] = slices.DeleteFunc(files, func(file string) bool { // The Go runtime opens these late.
				return file == "anon_inode:[eventpoll]" || file == "anon_inode:[eventfd]"
			})
		}
		if busyCount := len(agents) - len(filesByPID); busyCount != 1 {
			return fmt.Errorf("expected 1 agent in a container's namespaces, got %d", busyCount)
		}
		return nil
	})
	return filesByPID
}

func TestAgent_KeepsNothingOfContainer(t *testing.T) {
	runOnNewNativeWorker(t, func(t *testing.T, d *deployment) {
		requireStatus(t, d.runJob(t, newDirectBashJob("true")), job.OK)
		expected := d.waitForIdleAgents(t)
		if len(expected) == 0 {
			t.Fatal("expected an idle agent, got none")
		}
		withCases := newDirectBashJob("cat; mkdir -p a/b")
		withCases.Cases = []job.Case{{Stdin: []byte("1")}, {Stdin: []byte("2")}}
		withOpenStdin := newDirectBashJob("head -c 1")
		withOpenStdin.Stdin, withOpenStdin.StdinOpen = []byte("x"), true
		withTimeout := newDirectBashJob("sleep 60 & sleep 60")
		withTimeout.Limits.Timeout = job.Duration(50 * time.Millisecond)
		withDenial := newDirectBashJob("unshare -U true; echo 1 >file")
		for _, j := range []job.Job{withCases, withOpenStdin, withTimeout, withDenial} {
			d.runJob(t, j)
			actual := d.waitForIdleAgents(t)
			for pid, files := range expected {
				testutil.AssertEqual(t, actual[pid], files)
			}
		}
	})
}

func containsInMemory(process procfs.Proc, text string) bool {
	memory := testutil.Must(os.Open(fmt.Sprintf("/proc/%d/mem", process.PID)))
	defer memory.Close()
	return slices.ContainsFunc(testutil.Must(process.ProcMaps()), func(mapping *procfs.ProcMap) bool {
		content := make([]byte, mapping.EndAddr-mapping.StartAddr)
		n, _ := memory.ReadAt(content, int64(mapping.StartAddr)) // The kernel's own mappings are unreadable.
		return bytes.Contains(content[:n], []byte(text))
	})
}

func TestAgent_PID1HoldsNoDataOfEarlierJob(t *testing.T) {
	runOnNewNativeWorker(t, func(t *testing.T, d *deployment) {
		earlier, later := newDirectBashJob("true"), newDirectBashJob("echo started; sleep 60")
		earlierCanary, laterCanary := rand.Text(), rand.Text()
		earlier.Args = slices.Repeat([]string{earlierCanary}, 100)
		later.Args = slices.Repeat([]string{laterCanary}, 10)
		requireStatus(t, d.runJob(t, earlier), job.OK)
		d.waitForIdleAgents(t)
		defer d.cancelJob(t, d.startJob(t, later))

		testutil.AssertEqual(t, containsInMemory(d.findBusyInit(), earlierCanary), false)
		testutil.AssertEqual(t, containsInMemory(d.findBusyInit(), laterCanary), true) // The control.
	})
}

func TestAgent_KilledAgentEndsItsContainerAndJobRunsAgain(t *testing.T) {
	runOnNewNativeWorker(t, func(t *testing.T, d *deployment) {
		running := d.startJob(t, newDirectBashJob("echo started; sleep 1; echo ended"))
		containerPIDs := listDescendants(d.findBusyInit().PID)
		for _, agent := range d.listGuestProcesses("agent") {
			testutil.RequireNoError(t, syscall.Kill(agent.PID, syscall.SIGKILL))
		}
		waitForProcessesToExit(t, containerPIDs...)
		result := <-running.result
		requireStatus(t, result, job.OK)
		testutil.AssertEqual(t, string(result.Stdout), "started\nended\n")
	})
}

func TestStart_LongCommandArrivesWhole(t *testing.T) {
	runOnNewNativeWorker(t, func(t *testing.T, d *deployment) {
		j := newDirectBashJob(`printf '%s\n' "$@"`)
		j.Args = []string{strings.Repeat("a", 70_000), "", strings.Repeat("é", 30_000)}
		testutil.AssertEqual(t, string(d.runJob(t, j).Stdout), strings.Join(j.Args, "\n")+"\n")
	})
}

func TestStart_MissingCommandFailsEachCase(t *testing.T) {
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		j := newDirectBashJob("true")
		j.Cases = make([]job.Case, 2)
		result := startDirectBashDeployment(t, engineName, "missing-command").runJob(t, j)
		testutil.RequireEqual(t, len(result.Cases), 2)
		for _, actual := range result.Cases {
			testutil.AssertEqual(t, actual.ExitCode, 127)
			testutil.AssertEqual(t, string(actual.Stderr), "cannot start missing-command: no such file or directory\n")
		}
	})
}

// An agent writes the inputs from outside the job's cgroup.
func TestInputs_CountAgainstMemoryLimit(t *testing.T) {
	const inputSize = 24 * job.MiB
	manyFiles := job.Files{}
	for index := range 384 {
		manyFiles[fmt.Sprint("input-", index)] = make([]byte, inputSize/384)
	}
	runOnEachEngine(t, func(t *testing.T, d *deployment) {
		for _, test := range []struct {
			inputs   job.Files
			expected job.Status
		}{
			{job.Files{}, job.OK},
			{job.Files{"input": make([]byte, inputSize)}, job.MemoryLimit},
			{manyFiles, job.MemoryLimit},
		} {
			j := newPythonJob(`data = b"x" * (32 << 20)`)
			j.Limits.Memory = 48 * job.MiB
			maps.Copy(j.Files, test.inputs)
			requireStatus(t, d.runJob(t, j), test.expected)
		}
	})
}
