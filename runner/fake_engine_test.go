package runner

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/cgroup"
	"github.com/glovebox/glovebox/runner/internal/runnertest"
)

// fakeProfiles use a runtime with its own kernel, so the runner verifies a fake
// container from its guest's report and its cgroup files, with no check disabled.
var fakeProfiles = map[string]string{
	"script":   "extends: bash\nruntime: runsc\nlimits: {cpus: 2}\n",
	"compiled": "extends: bash\nruntime: runsc\nbuild: {command: [compile]}\nrun: [program]\n",
	"tested":   "extends: bash\nruntime: runsc\ntest: {run: [run-tests]}\n",
	"verbose":  "extends: bash\nruntime: runsc\nlimits: {output: 1GiB, file_output: 1GiB}\n",
}

// fakeEngine implements Engine and Factory. Its guests are goroutines.
type fakeEngine struct {
	t *testing.T
	// usesHostKernel makes IsGVisor false.
	usesHostKernel bool
	// configureContainer, if not nil, modifies each container before its guest starts.
	configureContainer func(*fakeContainer)
	// runStep simulates the command of each step. If it is nil, every step exits with code 0.
	runStep func(*fakeStep)

	mutex      sync.Mutex
	containers []*fakeContainer
}

// newRunner returns a Runner on e. When the test ends, it checks that each container was removed once.
func (e *fakeEngine) newRunner(t *testing.T, maxIdle int) *Runner {
	t.Helper()
	e.t = t
	t.Setenv("GLOVEBOX_TOOLS", filepath.Dir(testutil.WriteTempFile(t, protocol.GuestName, "")))
	profileDir := t.TempDir()
	for name, definition := range fakeProfiles {
		testutil.RequireNoError(t, os.WriteFile(filepath.Join(profileDir, name+".yaml"), []byte(definition), 0o600))
	}
	profileSet := testutil.Must(profiles.Load(profileDir))
	r := New(e, Config{Profiles: profileSet, Warm: maxIdle, Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() {
		testutil.RequireNoError(t, r.Close())
		for _, container := range e.listContainers() {
			testutil.AssertEqual(t, container.removeCount.Load(), 1)
		}
	})
	return r
}

func (e *fakeEngine) listContainers() []*fakeContainer {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Clone(e.containers)
}

func (e *fakeEngine) Name() string                                                { return "fake" }
func (e *fakeEngine) OpenFactory(context.Context, FactoryConfig) (Factory, error) { return e, nil }
func (e *fakeEngine) CheckHealth(context.Context) error                           { return nil }
func (e *fakeEngine) ImageID() string                                             { return "sha256:image" }
func (e *fakeEngine) IsGVisor() bool                                              { return !e.usesHostKernel }
func (e *fakeEngine) Close() error                                                { return nil }

func (e *fakeEngine) CreateContainer(_ context.Context, spec *specs.Spec) (Container, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	socketFDs := testutil.Must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	c := &fakeContainer{
		Conn:          wrapSocket(socketFDs[0]),
		receivedFiles: map[string]int64{},
		index:         len(e.containers),
		spec:          spec,
		cgroupDir:     e.t.TempDir(),
		version:       frame.Version,
		status:        runnertest.Status,
	}
	c.group = runnertest.WriteCgroupFiles(c.cgroupDir, spec.Linux.Resources)
	if e.configureContainer != nil {
		e.configureContainer(c)
	}
	e.containers = append(e.containers, c)
	c.guestGoroutine.Go(func() { c.runGuest(wrapSocket(socketFDs[1]), e.runStep) })
	return c, nil
}

func wrapSocket(fd int) net.Conn {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	return testutil.Must(net.FileConn(file))
}

// fakeContainer implements Container.
type fakeContainer struct {
	net.Conn
	// index is the container's position in the order of creation.
	index     int
	spec      *specs.Spec
	cgroupDir string
	group     cgroup.Group

	// version is the guest's protocol version. With 0, the guest sends no Hello.
	version int
	// status is the content of /proc/self/status that the guest reports.
	status     string
	setupError string
	// interceptLimits, if not nil, replaces SetLimits.
	interceptLimits func() error

	guestGoroutine sync.WaitGroup
	// jobFrameCount is the number of frames that the guest received after Setup.
	jobFrameCount, removeCount atomic.Int64
	usage                      atomic.Pointer[cgroup.Usage]
	// receivedFiles has the size of each file that the guest received, by name.
	receivedFiles map[string]int64
	// stagingCPU is the CPU time that each Prepare and Collect frame costs.
	stagingCPU time.Duration
}

func (c *fakeContainer) RootfsConfig() *frame.RootfsConfig { return nil }
func (c *fakeContainer) Cgroup() cgroup.Group              { return c.group }
func (c *fakeContainer) Disconnect()                       { _ = c.Close() }
func (c *fakeContainer) ReadDiagnostics() string           { return "" }

func (c *fakeContainer) ReadUsage() (cgroup.Usage, error) {
	return *cmp.Or(c.usage.Load(), &cgroup.Usage{}), nil
}

func (c *fakeContainer) addCPUTime(duration time.Duration) {
	usage := testutil.Must(c.ReadUsage())
	usage.CPU += duration
	c.usage.Store(&usage)
}

func (c *fakeContainer) recordOOMKill(isOwnLimit bool) {
	c.usage.Store(&cgroup.Usage{OOMKills: 1, ExceededMemoryLimit: isOwnLimit})
}

func (c *fakeContainer) SetLimits(_ context.Context, limits *specs.LinuxResources) error {
	if c.interceptLimits != nil {
		return c.interceptLimits()
	}
	runnertest.WriteCgroupFiles(c.cgroupDir, limits)
	return nil
}

func (c *fakeContainer) Remove(context.Context) error {
	c.Disconnect()
	c.guestGoroutine.Wait()
	c.removeCount.Add(1)
	return nil
}

// runGuest implements the guest's side of the protocol until either side closes the connection.
func (c *fakeContainer) runGuest(socket net.Conn, runStep func(*fakeStep)) {
	defer socket.Close()
	conn := frame.NewConn(socket)
	if conn.ReadHello() != nil {
		return
	}
	if _, _, err := conn.Read(); err != nil {
		return
	}
	if c.version != 0 {
		conn.WriteMessage(frame.KindHello, &frame.Hello{Version: c.version})
	}
	if c.setupError != "" {
		conn.Write(frame.KindSetupError, []byte(c.setupError))
	} else {
		report := []string{c.status, runnertest.BuildMountInfo(c.spec), runnertest.NetDev}
		conn.WriteMessage(frame.KindReady, &frame.Ready{ProcFileContents: report})
	}
	s := &fakeStep{}
	for conn.Flush() == nil {
		kind, payload, err := conn.Read()
		if err != nil {
			return
		}
		c.jobFrameCount.Add(1)
		switch kind {
		case frame.KindFile:
			header := testutil.Must(frame.Decode[frame.File](payload))
			c.receivedFiles[header.Name] = header.Size
		case frame.KindPrepare:
			s = &fakeStep{container: c, conn: conn, socket: socket}
			s.prepare = testutil.Must(frame.Decode[frame.Prepare](payload))
			s.stdin = testutil.Must(readFileContent(conn, s.prepare.StdinBytes))
			c.addCPUTime(c.stagingCPU)
			conn.WriteMessage(frame.KindDone, &frame.Done{})
		case frame.KindStart:
			s.start = testutil.Must(frame.Decode[frame.Start](payload))
			if runStep != nil {
				runStep(s)
			}
			conn.WriteMessage(frame.KindExit, &s.exit)
		case frame.KindCollect, frame.KindCheckpoint:
			c.addCPUTime(c.stagingCPU)
			files := s.outputFiles
			if request, _ := frame.Decode[frame.Collect](payload); request.Path == protocol.TestReportPath {
				files = job.Files{".test-report": job.Bytes(s.testReport)}
			}
			writeFiles(conn, files)
			conn.WriteMessage(frame.KindDone, &frame.Done{})
		}
	}
}

// fakeStep is one step as a fake guest receives it.
type fakeStep struct {
	container *fakeContainer
	conn      *frame.Conn
	socket    io.Closer
	prepare   frame.Prepare
	stdin     []byte
	start     frame.Start

	// The guest sends these after fakeEngine.runStep returns. A build's outputFiles are its snapshot.
	exit        frame.Exit
	outputFiles job.Files
	testReport  string
}

func (s *fakeStep) writeStdout(data []byte) {
	for chunk := range slices.Chunk(data, frame.ChunkSize) {
		s.conn.Write(frame.KindStdout, chunk)
	}
	_ = s.conn.Flush()
}

func (s *fakeStep) setExitCode(code uint32) { s.exit.Status = code << 8 }

func (s *fakeStep) waitForStop() {
	for {
		if kind, _, err := s.conn.Read(); err != nil || kind == frame.KindStop {
			s.exit = frame.Exit{Status: uint32(unix.SIGKILL), Stopped: true}
			return
		}
	}
}

func (s *fakeStep) crashGuest() { _ = s.socket.Close() }

// completeJob sets the ID and files of j, sets its profile if that is empty, and validates it.
func completeJob(j job.Job) job.Validated {
	j.ID = "job-1"
	j.Files = job.Files{"main.sh": job.Bytes("source")}
	if j.Profile == "" {
		j.Profile = "script"
	}
	return testutil.Must(job.NewValidated(j))
}

// runJob runs j on a new Runner without a pool, and requires a result.
func (e *fakeEngine) runJob(t *testing.T, j job.Job) job.Result {
	t.Helper()
	result, err := e.newRunner(t, 0).Run(t.Context(), completeJob(j), nil)
	testutil.RequireNoError(t, err)
	return result
}
