package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/guest/internal/pid1"
	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
)

// The descriptors that an agent inherits from the supervisor, in addition to stderr.
const (
	// assignmentFD receives the descriptors of each container. The agent sends a message on it when it is idle again.
	assignmentFD = 0
	templateFD   = 3
)

const maxIDBytes = 16

const (
	// agentGCPercent keeps an agent's heap near 1 MiB, so that it reuses pages instead of faulting in new ones.
	agentGCPercent = 25
	// maxAgentDataBytes bounds the memory that a job's directory tree can make an agent use outside the job's cgroup.
	maxAgentDataBytes = 128 << 20
)

// enteredNamespaces are the namespaces of a container that its agent enters. It stays
// out of the PID and user namespaces, so no job can see it or signal it.
const enteredNamespaces = unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

// assignment holds the descriptors of a container whose PID 1 has started, in the order in which they are sent.
type assignment struct {
	connectionFD, initPidfd, initSocketFD int
	cgroupFDs                             []int
}

// runAgent serves the native engine's containers, one at a time, until the supervisor closes assignmentFD.
// It exits after any failure, so that only a guest that ended normally is followed by another.
func runAgent() error {
	if err := protocol.SetTimerSlack(protocol.JobTimerSlack); err != nil { // Only sysmon keeps the inherited value.
		return err
	}
	runtime.LockOSThread() // The runtime then starts new threads from another one, outside the container.
	debug.SetGCPercent(agentGCPercent)
	err := errors.Join(unix.Unshare(unix.CLONE_FS), resetSignals(),
		unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: maxAgentDataBytes, Max: maxAgentDataBytes}))
	if err != nil {
		return err
	}
	var ownNamespaceFDs []int
	for _, name := range []string{"mnt", "net", "ipc", "uts"} {
		fd, err := unix.Open(stagedProc+"/self/ns/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("open the agent's %s namespace: %w", name, err)
		}
		ownNamespaceFDs = append(ownNamespaceFDs, fd)
	}
	resources, err := openGuestResources(stagedProc)
	for err == nil {
		if err = serveAssignment(resources); err == nil {
			err = leaveContainer(ownNamespaceFDs)
		}
		if err == nil && protocol.SendDescriptors(assignmentFD) != nil {
			return nil
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, errReported) {
		return nil
	}
	return err
}

func serveAssignment(resources guestResources) error {
	idText, fds, err := protocol.ReceiveText(assignmentFD, maxIDBytes)
	if err != nil {
		return err
	}
	a := &assignment{connectionFD: fds[0], initPidfd: fds[1], initSocketFD: fds[2], cgroupFDs: fds[3:]}
	defer func() { closeFDs(append(a.cgroupFDs, a.connectionFD, a.initPidfd, a.initSocketFD)...) }()
	g := newGuest(resources, &workerConn{readFD: a.connectionFD, writeFD: a.connectionFD}, pid1.NewRemote(a.initSocketFD))
	g.assignment = a
	defer g.closeDescriptors()
	id, err := strconv.Atoi(idText)
	if err == nil {
		err = setThreadIDs(id)
	}
	if err != nil {
		return err
	}
	return g.serveWorker()
}

// enterContainer builds the container, confines its PID 1, and leaves the
// agent's thread with the container's root, the job's IDs and no effective capability.
func (g *guest) enterContainer(setup frame.Setup) error {
	a := g.assignment
	if err := unix.Setns(a.initPidfd, enteredNamespaces); err != nil {
		return fmt.Errorf("enter the container's namespaces: %w", err)
	}
	if err := buildContainer(setup.Rootfs, g.init); err != nil {
		return err
	}
	if err := g.confineInit(a.cgroupFDs, setup); err != nil {
		return err
	}
	if err := setEffectiveCapabilities(false); err != nil {
		return err
	}
	if setup.Rootfs.ForkFromTemplate {
		if err := g.requestTemplateFork(setup.Process); err != nil {
			return err
		}
	}
	closeFDs(a.cgroupFDs...)
	a.cgroupFDs = nil
	return nil
}

// leaveContainer releases the container's namespaces, which the kernel then destroys.
func leaveContainer(ownNamespaceFDs []int) error {
	err := setEffectiveCapabilities(true)
	for _, fd := range ownNamespaceFDs {
		err = errors.Join(err, os.NewSyscallError("leave the container's namespaces", unix.Setns(fd, 0)))
	}
	return err
}
