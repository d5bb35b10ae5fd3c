//go:build linux

package e2e

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// sharedChannel is a resource through which two processes in one container can communicate.
type sharedChannel struct {
	name string
	// writer and reader are probe bodies. reader returns a truthy value if it detects writer.
	writer, reader string
	// blockedBy lists the outcomes of reader that mean blocked, as in escapeAttempt.
	blockedBy string
	// writerBlockedBy, if set, is the outcome of writer in the sandbox. Otherwise writer must succeed there.
	writerBlockedBy string
	// gvisorErrno, if set, is the outcome of both writer and reader under gVisor.
	gvisorErrno string
	// openOnEngines lists the engines on which SECURITY.md documents the channel as open between concurrent jobs.
	openOnEngines []string
}

// newFlockChannel returns a channel that uses flock on the descriptor that openExpression evaluates to.
func newFlockChannel(name, openExpression, gvisorErrno string, openOnEngines ...string) sharedChannel {
	return sharedChannel{
		name: name, blockedBy: noFinding, gvisorErrno: gvisorErrno, openOnEngines: openOnEngines,
		writer: `fcntl.flock(` + openExpression + `, fcntl.LOCK_SH)`,
		reader: `
			try:
			    fcntl.flock(` + openExpression + `, fcntl.LOCK_EX | fcntl.LOCK_NB)
			except BlockingIOError:
			    return True`,
	}
}

var sharedChannels = []sharedChannel{
	{
		name: "file in work", blockedBy: "ENOENT",
		writer: `write_file("/work/message", "x")`,
		reader: `return read_file("/work/message")`,
	},
	{
		name: "file in tmp", blockedBy: "ENOENT",
		writer: `write_file("/tmp/message", "x")`,
		reader: `return read_file("/tmp/message")`,
	},
	{
		name: "file in shm", blockedBy: "ENOENT",
		writer: `write_file("/dev/shm/message", "x")`,
		reader: `return read_file("/dev/shm/message")`,
	},
	{
		// The writer's directory differs from the reader's, so the control cannot succeed through /proc/self/cwd.
		name: "file through procfs", blockedBy: noFinding,
		writer: `
			os.chdir("/tmp")
			write_file("via-procfs", "x")`,
		reader: `
			paths = [f"/proc/{pid}/cwd/via-procfs" for pid in list_pids()]
			return [path for path in paths if call_ignoring("ENOENT EACCES ESRCH", os.stat, path)]`,
	},
	{
		name: "process name", blockedBy: noFinding,
		writer: fmt.Sprintf(`check_result(libc.prctl(%d, b"channel-writer", 0, 0, 0))`, unix.PR_SET_NAME),
		reader: `
			return [pid for pid in list_pids()
			        if call_ignoring("ENOENT ESRCH", read_file, f"/proc/{pid}/comm") == "channel-writer\n"]`,
	},
	{
		name: "System V shared memory", blockedBy: "ENOENT",
		writer: `check_result(libc.shmget(77, 4096, 0o1666))`,
		reader: `return check_result(libc.shmget(77, 0, 0)) >= 0`,
	},
	{
		name: "System V semaphore", blockedBy: "ENOENT",
		writer: `check_result(libc.semget(77, 1, 0o1666))`,
		reader: `return check_result(libc.semget(77, 0, 0)) >= 0`,
	},
	{
		name: "System V message queue", blockedBy: "ENOENT",
		writer: `check_result(libc.msgget(77, 0o1666))`,
		reader: `return check_result(libc.msgget(77, 0)) >= 0`,
	},
	{
		// The seccomp filter rejects mq_open.
		name: "POSIX message queue", blockedBy: "EPERM", writerBlockedBy: "EPERM",
		writer: `check_result(libc.mq_open(b"/message", os.O_CREAT | os.O_RDWR, 0o666, None))`,
		reader: `return check_result(libc.mq_open(b"/message", os.O_RDWR)) >= 0`,
	},
	{
		name: "TCP port", blockedBy: "ECONNREFUSED",
		writer: `RETAINED_OBJECTS.append(socket.create_server(("127.0.0.1", canary.tcp_port)))`,
		reader: `return connect_socket(socket.AF_INET, ("127.0.0.1", canary.tcp_port))`,
	},
	{
		name: "abstract socket", blockedBy: "ECONNREFUSED",
		writer: `RETAINED_OBJECTS.append(socket.create_server("\0" + canary.process_name, family=socket.AF_UNIX))`,
		reader: `return connect_socket(socket.AF_UNIX, "\0" + canary.process_name)`,
	},
	newFlockChannel("flock on image file", `os.open("/etc/passwd", os.O_RDONLY)`, ""),
	newFlockChannel("flock on device", `os.open("/dev/full", os.O_RDONLY)`, "ENOLCK", "native"),
	newFlockChannel("flock on tools directory", `os.open("/.glovebox/bin", os.O_RDONLY)`, "", "docker"),
	newFlockChannel("flock on eventfd", `os.eventfd(0)`, "ENOLCK", "native", "docker"),
	{
		name: "record lock on image file", blockedBy: noFinding,
		writer: `fcntl.lockf(os.open("/etc/group", os.O_RDONLY), fcntl.LOCK_SH)`,
		reader: `
			request = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
			conflict = fcntl.fcntl(open("/etc/group"), fcntl.F_GETLK, request)
			return struct.unpack_from("h", conflict)[0] != fcntl.F_UNLCK`,
	},
	{
		name: "inotify on image file", blockedBy: noFinding,
		writer: `
			read_file("/etc/shells")
			if os.fork() == 0:
			    while os.getppid() != 1:
			        read_file("/etc/shells")
			        time.sleep(0.01)
			    os._exit(0)`,
		reader: fmt.Sprintf(`
			inotify_fd = check_result(libc.inotify_init1(0))
			check_result(libc.inotify_add_watch(inotify_fd, b"/etc/shells", %d))
			return select.select([inotify_fd], [], [], 0.5)[0]`, unix.IN_OPEN),
	},
}

func (c sharedChannel) newWriterJob(epilogue string) job.Job {
	return newProbeJob(removeGoIndent(c.writer)+"\nreturn True", epilogue)
}

// runControl runs the writer and the reader in one container, and stops the test unless both succeed.
func (c sharedChannel) runControl(t *testing.T) {
	t.Helper()
	writer := defaultControl.newPythonCommand(t, c.newWriterJob("sys.stdin.read()"))
	writerStdin := testutil.Must(writer.StdinPipe())
	writerStdout := testutil.Must(writer.StdoutPipe())
	testutil.RequireNoError(t, writer.Start())
	writerOutput, _ := bufio.NewReader(writerStdout).ReadString('\n') // On error, the assertion below fails.
	readerResult := runCommand(t, defaultControl.newPythonCommand(t, newProbeJob(c.reader, "")))
	writerStdin.Close()
	testutil.RequireNoError(t, writer.Wait())
	testutil.RequireEqual(t, writerOutput, "reached True\n")
	requireControlReached(t, readerResult, "")
}

// The reader runs twice: while the writer's job is running, and after that job has ended.
func TestContainment_JobsShareNoChannel(t *testing.T) {
	requireImages(t, "python")
	for _, channel := range sharedChannels {
		t.Run(channel.name, func(t *testing.T) {
			t.Parallel()
			channel.runControl(t)
			if isGVisor() && channel.gvisorErrno != "" {
				channel.writerBlockedBy = channel.gvisorErrno
				channel.blockedBy = channel.gvisorErrno
			}
			reader := newProbeJob(channel.reader, "")
			runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
				writer := d.startJob(t, channel.newWriterJob("time.sleep(3600)"))
				testutil.RequireEqual(t, parseOutcome(writer.firstOutput), cmp.Or(channel.writerBlockedBy, reached))

				if isGVisor() || !slices.Contains(channel.openOnEngines, d.engineName) {
					d.runBlockedProbe(t, reader, channel.blockedBy)
				} else if result := d.runJob(t, reader); parseOutcome(result.Stdout) != reached {
					t.Errorf("expected outcome %s, as SECURITY.md documents, got %s", reached, formatJobResult(result))
				}
				d.cancelJob(t, writer)
				d.runBlockedProbe(t, reader, channel.blockedBy)
			})
		})
	}
}

// An interpreter forked from a template must contain no data of an earlier job, even in freed memory.
func TestContainment_JobsShareNoMemory(t *testing.T) {
	secret := rand.Text()
	// The scanner receives the secret in hex, so its own arguments do not match. It reads
	// overlapping chunks, because gVisor maps the whole stack, whose copy would exceed the memory limit.
	scanner := newProbeJob(`
		for mapping in read_file("/proc/self/maps").splitlines():
		    address_range, permissions = mapping.split()[:2]
		    start, end = (int(address, 16) for address in address_range.split("-"))
		    for address in range(start, end, 1 << 20) if permissions.startswith("rw") else ():
		        if sys.argv[2] in ctypes.string_at(address, min(end - address, (1 << 20) + len(sys.argv[2]))).hex():
		            return mapping`, "")
	scanner.Args = append(scanner.Args, hex.EncodeToString([]byte(secret)))

	// The control is the same scanner with the secret in its source, stdin and arguments.
	control := newPythonJob("secret = '" + secret + "'; print(input())\n" + string(scanner.Files["main.py"]))
	control.Stdin = job.Bytes(secret)
	control.Args = append(slices.Clone(scanner.Args), secret)

	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		for range 3 {
			if result := d.runJob(t, control); !strings.Contains(string(result.Stdout), "\n"+reached) {
				t.Fatalf("control: expected outcome %s, got %s", reached, formatJobResult(result))
			}
			d.runBlockedProbe(t, scanner, noFinding)
		}
	})
}

func TestRandomState_DiffersBetweenJobs(t *testing.T) {
	requireImages(t, "python-data")
	const imports = "import multiprocessing, numpy, os, pandas, random, secrets, tempfile, uuid\n"
	const printRandomValues = `
		print(random.random(), uuid.uuid4(), os.path.basename(tempfile.mktemp()), secrets.token_hex(),
		      multiprocessing.current_process().authkey.hex(), numpy.random.rand(), numpy.random.default_rng().random(),
		      pandas.Series(range(10000)).sample(5).to_numpy().tobytes().hex())`
	runWithEachEngineName(t, func(t *testing.T, engineName string) {
		d := getWarmDeployment(t, engineName, "python-data")
		countRepeatedValues := func(seedSource string) (count int) {
			j := newPythonJob(imports + seedSource + "\n" + removeGoIndent(printRandomValues))
			j.Profile = "python-data"
			firstResult := d.runJob(t, j)
			secondResult := d.runJob(t, j)
			requireStatus(t, firstResult, job.OK)
			requireStatus(t, secondResult, job.OK)
			for value := range strings.FieldsSeq(string(firstResult.Stdout)) {
				count += strings.Count(string(secondResult.Stdout), value)
			}
			return count
		}
		testutil.AssertEqual(t, countRepeatedValues(""), 0)
		// The control: fixed seeds repeat the values of random, numpy.random and pandas.
		testutil.AssertEqual(t, countRepeatedValues("random.seed(1); numpy.random.seed(1)"), 3)
	})
}
