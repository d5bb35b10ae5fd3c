// Package guest is the code that glovebox runs on the container's side of the boundary. It trusts
// the worker and the image, and nothing that a job does.
//
// A guest serves one container: it moves its files and streams, and runs its steps. On the docker
// engine it is the container's PID 1, with the job's UID and seccomp filter. On the native engine,
// these are the processes and their privileges:
//
//	supervisor   root in a user namespace, an unprivileged ID on the host; it never receives job data
//	├ template   the same privileges, with the image as its root; it never receives job data
//	├ agent      runs one guest at a time, with that container's root and the job's UID
//	└ PID 1      of a container: the job's UID and seccomp filter, no capabilities; see package pid1
//	  └ job
//
// A job cannot control PID 1, although they share a UID: the kernel delivers no
// unhandled signal to PID 1, and it is not dumpable. An agent is outside the job's PID namespace.
package guest

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/guest/internal/pid1"
	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
)

// The roles in which the supervisor starts this executable.
const (
	roleTemplate = "template"
	roleAgent    = "agent"
)

const initPID = 1

// Main runs the role that args names. It must be called on the main thread.
func Main(args []string) error {
	if len(args) == 1 {
		switch args[0] {
		case protocol.RoleGuest:
			return runGuest()
		case protocol.RoleSupervisor:
			return runSupervisor()
		case roleTemplate:
			return execTemplate()
		case roleAgent:
			return runAgent()
		}
	}
	return fmt.Errorf("invalid arguments %q: this program is started by glovebox of the same release, "+
		"and has no command-line interface", args)
}

// errReported means that a guest failed, which the worker learns from an error frame or the closed connection.
var errReported = errors.New("guest failed")

// guestResources are opened once in a process, and used by each of its guests in turn.
type guestResources struct {
	// fdDirectoryFD is the process's /proc/self/fd. An agent has no entry in the container's /proc.
	fdDirectoryFD int
	buffer        []byte
}

func openGuestResources(procDir string) (guestResources, error) {
	fd, err := unix.Open(procDir+"/self/fd", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return guestResources{fd, make([]byte, frame.ChunkSize)}, os.NewSyscallError("open "+procDir+"/self/fd", err)
}

// guest is the state of one container.
type guest struct {
	guestResources
	workerConn *workerConn
	conn       *frame.Conn
	init       *pid1.Process
	// assignment is nil if this process is PID 1.
	assignment *assignment
	// listenerFDs are the seccomp listeners that receive the job's denied syscalls.
	listenerFDs []int
	// nextProcess runs the next step. It is nil unless a waiting process has started or a step is prepared.
	nextProcess *process
	// forkServer is a waiting process that forks one child for each step. It may be nil.
	forkServer *process
	inputs     inputIndex
	// unchargedBytes is the memory of the files that chargeFile has left out of the container's cgroup.
	unchargedBytes int64
	checkpoint     checkpoint
}

func newGuest(resources guestResources, conn *workerConn, init *pid1.Process) *guest {
	return &guest{
		guestResources: resources, workerConn: conn, conn: frame.NewConn(conn), init: init, inputs: newInputIndex(),
	}
}

// runGuest is PID 1 of a container that a container runtime has built.
func runGuest() error {
	resources, err := openGuestResources("/proc")
	if err == nil {
		err = newGuest(resources, newStdioConn(), pid1.NewSelf()).serveWorker()
	}
	if errors.Is(err, errReported) {
		return nil
	}
	return err
}

// serveWorker handles the worker's frames. It returns nil if the worker closes the connection between two of them.
func (g *guest) serveWorker() error {
	if err := g.initializeContainer(); err != nil {
		g.conn.Write(frame.KindSetupError, []byte(err.Error()))
		_ = g.conn.Flush() // If the worker has disconnected, the error has no recipient.
		return errReported
	}
	for {
		kind, payload, err := g.conn.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = g.handleFrame(kind, payload)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, pid1.ErrExited) {
			return errReported // The closed connection tells the worker that the container is lost.
		}
		if err != nil {
			errno, _ := errors.AsType[unix.Errno](err)
			g.conn.WriteMessage(frame.KindRuntimeError, &frame.RuntimeError{FrameKind: kind, Errno: uint8(errno)})
			_ = g.conn.Flush()
			return errReported
		}
	}
}

// initializeContainer applies the worker's Setup.
func (g *guest) initializeContainer() error {
	g.conn.WriteHello() // Sent with Ready or SetupError, so the handshake adds no round trip.
	if err := g.conn.ReadHello(); err != nil {
		return err
	}
	if pid := os.Getpid(); pid != initPID {
		return fmt.Errorf("guest must be PID 1 of its own PID namespace, got PID %d", pid)
	}
	setup, err := readMessage(g.conn, frame.Decode[frame.Setup])
	if err != nil {
		return err
	}
	unix.Umask(0o022)
	if g.assignment != nil {
		err = g.enterContainer(setup)
	} else if err = resetSignals(); err == nil {
		err = g.confineInit(nil, setup)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Chdir(protocol.WorkDir), unix.SetNonblock(g.workerConn.writeFD, true)); err != nil {
		return fmt.Errorf("chdir to %s and set the connection non-blocking: %w", protocol.WorkDir, err)
	}
	if err := setStackLimit(setup.Process.StackBytes); err != nil {
		return err
	}
	if len(setup.Process.WaitingCommand) > 0 {
		if err := g.startWaitingProcess(setup.Process); err != nil {
			return err
		}
	}
	return g.sendReady(setup.ProcFiles)
}

// closeDescriptors closes every descriptor that the guest has opened and still holds.
func (g *guest) closeDescriptors() {
	g.closeProcesses()
	closeFDs(g.listenerFDs...)
}

func readMessage[M any](conn *frame.Conn, decodePayload func([]byte) (M, error)) (M, error) {
	_, payload, err := conn.Read()
	if err != nil {
		return *new(M), err
	}
	return decodePayload(payload)
}

func (g *guest) sendReady(procFiles []string) error {
	var ready frame.Ready
	for _, name := range procFiles {
		content, _ := os.ReadFile("/proc/self/" + name) // Empty content fails verification.
		ready.ProcFileContents = append(ready.ProcFileContents, string(content))
	}
	g.conn.WriteMessage(frame.KindReady, &ready)
	return g.conn.Flush()
}

func (g *guest) handleFrame(kind frame.Kind, payload []byte) error {
	switch kind {
	case frame.KindFile:
		return handleMessage(payload, g.receiveFile)
	case frame.KindCheckpoint:
		return handleMessage(payload, g.recordCheckpoint)
	case frame.KindPrepare:
		return handleMessage(payload, g.prepareStep)
	case frame.KindStart:
		return handleMessage(payload, g.runStep)
	case frame.KindCollect:
		return handleMessage(payload, g.sendOutputFiles)
	case frame.KindReset:
		return g.sendDone(g.resetToCheckpoint())
	case frame.KindStop:
		return nil // The worker sent it before it received the previous step's Exit.
	default:
		return unix.EPROTO
	}
}

func handleMessage[M any, P interface {
	*M
	frame.Message
}](payload []byte, handle func(M) error) error {
	message, err := frame.Decode[M, P](payload)
	if err != nil {
		return err
	}
	return handle(message)
}

func (g *guest) sendDone(isComplete bool) error {
	g.conn.WriteMessage(frame.KindDone, &frame.Done{Incomplete: !isComplete})
	return g.conn.Flush()
}
