package native

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/runner"
)

const supervisorNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
	unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

const (
	// supervisorTimeout is the time that a supervisor has to reply, or to exit after its socket is closed.
	supervisorTimeout = 30 * time.Second
	// stderrDrainTimeout is how long readDiagnostics waits for a failing supervisor to finish writing stderr.
	stderrDrainTimeout = 100 * time.Millisecond
	maxHelloBytes      = 64
)

// supervisorProcess is the worker's handle to a process that runs in protocol.RoleSupervisor.
type supervisorProcess struct {
	command *exec.Cmd
	stderr  runner.DiagnosticsBuffer
	// exited is closed after exitErr is set.
	exited  chan struct{}
	exitErr error
	// checkHandshake calls receiveHello once. It is deferred to the first request,
	// so that the worker does not wait for the process to start.
	checkHandshake func() error

	// mutex pairs each request on requestFD with its reply.
	mutex     sync.Mutex
	requestFD int
}

func startSupervisorProcess(storeDir string, config frame.SupervisorConfig, env []string) (*supervisorProcess, error) {
	socketFDs, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	childSocket := os.NewFile(uintptr(socketFDs[1]), "requests")
	defer childSocket.Close()

	s := &supervisorProcess{requestFD: socketFDs[0], exited: make(chan struct{})}
	s.checkHandshake = sync.OnceValue(s.receiveHello)
	attributes, hostIDs, err := buildSupervisorAttributes(storeDir)
	if err != nil {
		return nil, errors.Join(err, unix.Close(s.requestFD))
	}
	config.HostIDCount = attributes.UidMappings[0].Size
	var stdin bytes.Buffer
	conn := frame.NewConn(&stdin)
	conn.WriteHello()
	conn.WriteMessage(frame.KindSetup, &config)
	s.command = &exec.Cmd{
		Path:        config.ToolsLayerDir + protocol.GuestPath,
		Args:        []string{protocol.GuestName, protocol.RoleSupervisor},
		Env:         append([]string{}, env...), // A nil Env would inherit the worker's environment.
		Stdin:       &stdin,
		Stderr:      &s.stderr,
		ExtraFiles:  []*os.File{childSocket},
		SysProcAttr: attributes,
	}
	timeout := unix.NsecToTimeval(int64(supervisorTimeout))
	err = errors.Join(conn.Flush(), unix.SetsockoptTimeval(s.requestFD, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout))
	if err == nil {
		err = startInDirectory(storeDir, s.command)
	}
	if err != nil {
		hostIDs.release()
		return nil, errors.Join(err, unix.Close(s.requestFD))
	}
	go func() {
		s.exitErr = s.command.Wait()
		hostIDs.release()
		close(s.exited)
	}()
	return s, nil
}

// buildSupervisorAttributes also returns the host IDs that it has reserved, which are nil unless the worker is root.
func buildSupervisorAttributes(storeDir string) (_ *syscall.SysProcAttr, hostIDs *hostIDBlock, err error) {
	uidMapping := syscall.SysProcIDMap{HostID: os.Geteuid(), Size: 1}
	gidMapping := syscall.SysProcIDMap{HostID: os.Getegid(), Size: 1}
	isRoot := os.Geteuid() == 0
	if isRoot {
		if hostIDs, err = reserveHostIDs(storeDir); err != nil {
			return nil, nil, err
		}
		uidMapping = syscall.SysProcIDMap{HostID: hostIDs.firstID, Size: hostIDBlockSize}
		gidMapping = uidMapping
	}
	return &syscall.SysProcAttr{
		Cloneflags:                 supervisorNamespaces,
		UidMappings:                []syscall.SysProcIDMap{uidMapping},
		GidMappings:                []syscall.SysProcIDMap{gidMapping},
		GidMappingsEnableSetgroups: isRoot,
		Credential:                 &syscall.Credential{NoSetGroups: !isRoot},
		Setsid:                     true, // Only the worker receives the terminal's SIGINT.
	}, hostIDs, nil
}

// startInDirectory starts command from a thread whose working directory is dir.
// Cmd.Dir is applied after the UID change, and the new UID may lack search
// permission on the ancestors of dir.
func startInDirectory(dir string, command *exec.Cmd) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // Never unlocked, so that the modified thread exits with the goroutine.
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			result <- err
		} else if err := errors.Join(unix.Chdir(dir), protocol.SetTimerSlack(protocol.GuestTimerSlack)); err != nil {
			result <- err
		} else {
			result <- command.Start()
		}
	}()
	return <-result
}

// receiveHello reads the supervisor's first message. On a protocol version mismatch,
// it returns a *runner.SetupError that wraps a *frame.VersionError.
func (s *supervisorProcess) receiveHello() error {
	message := make([]byte, maxHelloBytes)
	n, err := unix.Read(s.requestFD, message)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(s.requestFD, message)
	}
	if err == nil {
		err = frame.NewConn(bytes.NewBuffer(message[:n])).ReadHello()
	}
	if err == nil {
		return nil
	}
	if errors.Is(err, io.EOF) {
		// A compatible executable sends Hello before it can exit with code 1. The
		// Go runtime's fatal errors, such as a failure to create a thread, use code 2.
		s.waitForExit()
		if s.command.ProcessState.ExitCode() == 1 {
			err = &frame.VersionError{}
		}
	}
	lostErr := s.killProcess()
	if _, isMismatch := errors.AsType[*frame.VersionError](err); isMismatch {
		return &runner.SetupError{Err: err}
	}
	return lostErr
}

// startGuest returns the pidfd of a new container's PID 1. childFDs are its guest's connection and its cgroup's files.
func (s *supervisorProcess) startGuest(childFDs []int) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.checkHandshake(); err != nil {
		return 0, err
	}
	err := protocol.SendDescriptors(s.requestFD, childFDs...)
	var replyFDs []int
	if err == nil {
		replyFDs, err = protocol.ReceiveDescriptors(s.requestFD)
	}
	if err != nil {
		return 0, s.killProcess() // A late reply would otherwise be paired with the next request.
	}
	if len(replyFDs) != 1 {
		return 0, fmt.Errorf("supervisor failed to start a guest: %s", s.stderr.String())
	}
	return replyFDs[0], nil
}

// killProcess kills the supervisor, and returns runner.ErrContainerLost with its stderr output.
func (s *supervisorProcess) killProcess() error {
	_ = s.command.Process.Kill()
	<-s.exited
	return fmt.Errorf("%w: supervisor exited: %s", runner.ErrContainerLost, s.stderr.String())
}

func (s *supervisorProcess) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *supervisorProcess) readDiagnostics() string {
	select {
	case <-s.exited:
	case <-time.After(stderrDrainTimeout):
	}
	return s.stderr.String()
}

// stopProcess closes the request socket, which makes the supervisor exit. If the
// supervisor failed, the error includes its stderr output.
func (s *supervisorProcess) stopProcess() error {
	handshakeErr := s.checkHandshake()
	_ = unix.Close(s.requestFD)
	s.waitForExit()
	switch {
	case handshakeErr != nil:
		return handshakeErr
	case s.exitErr != nil:
		return fmt.Errorf("%s (%w)", s.stderr.String(), s.exitErr)
	default:
		return nil
	}
}

// waitForExit kills the supervisor if it does not exit within supervisorTimeout.
func (s *supervisorProcess) waitForExit() {
	killTimer := time.AfterFunc(supervisorTimeout, func() { _ = s.command.Process.Kill() })
	defer killTimer.Stop()
	<-s.exited
}
