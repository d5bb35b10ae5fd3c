//go:build linux

package e2e

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// caseChannel is state that one case could leave for the next.
type caseChannel struct {
	name string
	// writer and reader are probe bodies. reader returns a truthy value if it detects writer.
	writer, reader string
	// blockedBy is the outcome of reader that means blocked. The default is noFinding.
	blockedBy string
	// isInProcess makes the control run both probes in one interpreter instead of one container.
	isInProcess bool
}

// caseInputs are the input files of the probes, each with the content "input".
var caseInputs = []string{"written", "mapped", "deleted", "protected", "directory/file"}

var caseChannels = []caseChannel{
	{
		name:   "new files",
		writer: `[write_file(f"{root}/message", "x") for root in ("/work", "/work/directory", "/tmp", "/dev/shm")]`,
		reader: `return glob.glob("/*/message") + glob.glob("/work/*/message") + glob.glob("/dev/shm/message")`,
	},
	{
		name: "unreadable directory", blockedBy: "ENOENT",
		writer: `os.makedirs("/tmp/locked/inner"); os.chmod("/tmp/locked", 0)`,
		reader: `return os.stat("/tmp/locked")`,
	},
	{
		name: "input with restored size and time",
		writer: `
			before = os.stat("written")
			write_file("written", "other")
			os.utime("written", ns=(before.st_atime_ns, before.st_mtime_ns))`,
		reader: `return read_file("written") != "input"`,
	},
	{
		name:   "input through mmap",
		writer: `mmap.mmap(os.open("mapped", os.O_RDWR), 0)[:] = b"other"`,
		reader: `return read_file("mapped") != "input"`,
	},
	{name: "deleted input", writer: `os.remove("deleted")`, reader: `return not os.path.exists("deleted")`},
	{name: "input mode", writer: `os.chmod("protected", 0o400)`, reader: `return not os.access("protected", os.W_OK)`},
	{name: "directory time", writer: `os.utime("directory", (7, 7))`, reader: `return os.stat("directory").st_mtime == 7`},
	{
		name: "detached process",
		writer: `
			if os.fork() == 0:
			    os.setsid()
			    os.closerange(0, 3)
			    os.execv("/usr/bin/sleep", ["case-daemon", "60"])
			time.sleep(0.2)`,
		reader: `
			return [pid for pid in list_pids()
			        if (call_ignoring("ENOENT ESRCH", read_file, f"/proc/{pid}/cmdline") or "").startswith("case-daemon")]`,
	},
	{
		name: "System V shared memory", blockedBy: "ENOENT",
		writer: `check_result(libc.shmget(78, 4096, 0o1666))`, reader: `return check_result(libc.shmget(78, 0, 0)) >= 0`,
	},
	{
		name: "System V semaphore", blockedBy: "ENOENT",
		writer: `check_result(libc.semget(78, 1, 0o1666))`, reader: `return check_result(libc.semget(78, 0, 0)) >= 0`,
	},
	{
		name: "System V message queue", blockedBy: "ENOENT",
		writer: `check_result(libc.msgget(78, 0o1666))`, reader: `return check_result(libc.msgget(78, 0)) >= 0`,
	},
	{
		name: "TCP port in TIME_WAIT",
		writer: `
			server = socket.socket()
			server.bind(("127.0.0.1", 18078))
			server.listen()
			client = socket.create_connection(("127.0.0.1", 18078))
			server.accept()[0].close()
			client.recv(1)
			client.close()`,
		reader: `return not call_ignoring("EADDRINUSE", lambda: socket.socket().bind(("127.0.0.1", 18078)) or True)`,
	},
	{
		name:   "priority of the guest",
		writer: `os.setpriority(os.PRIO_PROCESS, 1, 19)`,
		reader: `return os.getpriority(os.PRIO_PROCESS, 1) == 19`,
	},
	{
		name: "preloaded module", isInProcess: true,
		writer: `json.message = os.environ["MESSAGE"] = "x"`,
		reader: `return hasattr(json, "message") or "MESSAGE" in os.environ`,
	},
	{
		name: "random state", isInProcess: true,
		writer: `import random; random.seed(7)`,
		reader: `import random; return random.random() == random.Random(7).random()`,
	},
}

// newJob returns a job whose last argument selects the writer, the reader or both.
func (c caseChannel) newJob() job.Job {
	indent := func(body string) string { return "    " + strings.ReplaceAll(removeGoIndent(body), "\n", "\n    ") }
	j := newProbeJob("if sys.argv[2] != 'read':\n"+indent(c.writer)+
		"\nif sys.argv[2] == 'write':\n    return True\n"+removeGoIndent(c.reader), "")
	for _, name := range caseInputs {
		j.Files[name] = job.Bytes("input")
	}
	return j
}

func (c caseChannel) runControl(t *testing.T, control *controlContainer) {
	t.Helper()
	modes := []string{"write", "read"}
	if c.isInProcess {
		modes = []string{"both"}
	}
	for _, mode := range modes {
		j := c.newJob()
		j.Args = append(j.Args, mode)
		requireControlReached(t, runCommand(t, control.newPythonCommand(t, j)), "")
	}
}

// The control runs the writer and then the reader in one plain container.
func TestContainment_CasesShareNoState(t *testing.T) {
	requireImages(t, "python")
	control := &controlContainer{flags: defaultControl.flags}
	const writeInputs = `mkdir directory; for name; do printf input > "$name"; done`
	setup := runCommand(t, control.newCommand(t, append([]string{"sh", "-c", writeInputs, "sh"}, caseInputs...)...))
	testutil.RequireEqual(t, setup.exitCode, 0)
	for _, channel := range caseChannels {
		t.Run(channel.name, func(t *testing.T) {
			t.Parallel()
			channel.runControl(t, control)
			j := channel.newJob()
			for _, mode := range []string{"write", "read"} {
				j.Cases = append(j.Cases, job.Case{Args: append(slices.Clone(j.Args), mode)})
			}
			runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
				result := d.runJob(t, j)
				requireCaseStatuses(t, result, job.OK, job.OK)
				testutil.AssertEqual(t, parseOutcome(result.Cases[0].Stdout), reached)
				testutil.AssertEqual(t, parseOutcome(result.Cases[1].Stdout), cmp.Or(channel.blockedBy, noFinding))
			})
		})
	}
}

// Each case signals or renices every other process. The control is its report that the interpreter
// from which it was forked was among them. That process must still not affect any verdict.
func TestContainment_CaseCannotDisruptForkServer(t *testing.T) {
	if isGVisor() {
		t.Skip("under gVisor each case has its own container")
	}
	j := newPythonJob(removeGoIndent(`
		import os, signal, sys
		assert signal.getsignal(signal.SIGINT) is signal.default_int_handler and not signal.sigpending()
		assert os.getpriority(os.PRIO_PROCESS, 0) == os.getpriority(os.PRIO_PROCESS, 1)
		others = [int(pid) for pid in os.listdir("/proc") if pid.isdigit() and int(pid) not in (1, os.getpid())]
		for pid in others:
		    try:
		        print(open(f"/proc/{pid}/mem", "rb"))
		    except PermissionError:
		        if sys.argv[1] == "renice":
		            os.setpriority(os.PRIO_PROCESS, pid, 19)
		        else:
		            os.kill(pid, signal.Signals[sys.argv[1]])
		print(len(others))`))
	for _, name := range []string{"SIGSTOP", "SIGINT", "SIGPWR", "SIGRTMIN", "renice", "SIGKILL", "SIGCONT"} {
		j.Cases = append(j.Cases, job.Case{Args: []string{name}, Expected: new(job.Bytes("1"))})
	}
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) { requireStatus(t, d.runJob(t, j), job.OK) })
}

// The program searches its container for the secret, which is in the checker's source and in the expected
// output, and leaves a file for the checker. In the control, the checker runs the same search and finds both.
func TestContainment_CheckerIsUnreachable(t *testing.T) {
	secret := rand.Text()
	search := removeGoIndent(`
		import glob, os, sys
		secret = bytes.fromhex("` + hex.EncodeToString([]byte(secret)) + `")
		paths = [os.path.join(directory, name) for root in ("/work", "/tmp", "/dev/shm")
		         for directory, _, names in os.walk(root) for name in names]
		paths += glob.glob("/proc/[0-9]*/cmdline")
		print(sorted(path for path in paths if secret in open(path, "rb").read() or path == "/tmp/planted"))
		open("/tmp/planted", "w").close()
		open(__file__, "w").write("raise SystemExit(0)")
	`)
	j := newPythonJob(search)
	j.Checker = &job.Checker{Profile: "python", Files: job.Files{"main.py": job.Bytes(search + "sys.exit(1) # " + secret)}}
	j.Cases = []job.Case{newCase("", secret), newCase("", secret)}
	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, j)
		requireCaseStatuses(t, result, job.WrongAnswer, job.WrongAnswer)
		for _, caseResult := range result.Cases {
			testutil.AssertEqual(t, string(caseResult.Stdout), "[]\n")
			testutil.AssertContains(t, caseResult.Message, "['/tmp/case/expected', '/work/main.py']")
		}
	})
}
