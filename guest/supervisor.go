package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/guest/internal/pid1"
	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
)

// supervisorRequestFD is the supervisor's socket to the worker. A request carries
// a guest's connection and cgroup descriptors; the reply carries the pidfd of its PID 1.
const supervisorRequestFD = 3

const guestNamespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID |
	unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

// supervisor starts the containers of one profile. It is PID 1 of a PID namespace
// that contains them all. It exits when the worker or the template does, and the
// kernel then kills every container.
type supervisor struct {
	config         frame.SupervisorConfig
	agents         agentPool
	containerCount int
}

func runSupervisor() error {
	config, err := receiveSupervisorConfig()
	if err != nil {
		return err
	}
	if err := initializeSupervisor(config); err != nil {
		return err
	}
	socketFDs, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	s := &supervisor{config: config, agents: agentPool{templateFD: socketFDs[0]}}
	templatePidfd := invalidFD
	if config.Template != nil {
		if templatePidfd, err = startTemplate(config.Template, socketFDs[1]); err != nil {
			return fmt.Errorf("start template: %w", err)
		}
	}
	closeFDs(socketFDs[1])
	for {
		pollSet := []unix.PollFd{
			{Fd: supervisorRequestFD, Events: unix.POLLIN},
			{Fd: int32(templatePidfd), Events: unix.POLLIN},
		}
		pollFDs(pollSet, agentIdleTimeout)
		s.agents.releaseUnusedAgents()
		if pollSet[1].Revents != 0 {
			return errors.New("template process exited")
		}
		if pollSet[0].Revents == 0 {
			continue
		}
		if err := s.serveRequest(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// receiveSupervisorConfig sends Hello before any operation that can fail, so that
// the worker can distinguish a setup error from a protocol version mismatch.
func receiveSupervisorConfig() (frame.SupervisorConfig, error) {
	conn := frame.NewConn(&workerConn{readFD: unix.Stdin, writeFD: supervisorRequestFD})
	conn.WriteHello()
	if err := conn.Flush(); err != nil {
		return frame.SupervisorConfig{}, fmt.Errorf("send Hello on descriptor %d: %w", supervisorRequestFD, err)
	}
	if err := conn.ReadHello(); err != nil {
		return frame.SupervisorConfig{}, err
	}
	return readMessage(conn, frame.Decode[frame.SupervisorConfig])
}

// initializeSupervisor sets the process state that guests, the template and all jobs inherit.
func initializeSupervisor(config frame.SupervisorConfig) error {
	// Descriptors that the worker inherited from its own parent must not reach a container.
	if err := unix.CloseRange(supervisorRequestFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("set close-on-exec on inherited descriptors (the native engine needs Linux 5.12): %w", err)
	}
	if err := buildStagingRoot(config); err != nil {
		return err
	}
	// Join a new session keyring, or jobs would possess the worker's.
	_, _, _ = unix.RawSyscall(unix.SYS_KEYCTL, unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0)
	for _, rlimit := range config.Rlimits {
		var current syscall.Rlimit
		getErr := syscall.Getrlimit(rlimit.Resource, &current)
		limit := min(rlimit.Limit, current.Max)
		setErr := syscall.Setrlimit(rlimit.Resource, &syscall.Rlimit{Cur: limit, Max: limit})
		if err := errors.Join(getErr, setErr); err != nil {
			return fmt.Errorf("set rlimit %d to %d: %w", rlimit.Resource, limit, err)
		}
	}
	if err := writeProcFile(stagedProc+"/self/oom_score_adj", strconv.Itoa(config.OOMScoreAdj)); err != nil {
		return err
	}
	// Some hosts require a capability to create a user namespace, and startInit changes its UID first.
	if err := unix.Prctl(unix.PR_SET_SECUREBITS, secbitNoSetuidFixup, 0, 0, 0); err != nil {
		return fmt.Errorf("set SECBIT_NO_SETUID_FIXUP: %w", err)
	}
	// With SA_NOCLDWAIT the kernel reaps the children. Unlike SIG_IGN, they do not inherit it.
	return errors.Join(resetSignals(), setDefaultAction(unix.SIGCHLD, flagNoChildWait))
}

func (s *supervisor) serveRequest() error {
	fds, err := protocol.ReceiveDescriptors(supervisorRequestFD)
	if err != nil {
		return err
	}
	defer closeFDs(fds...)
	pidfd, err := s.startContainer(fds[0], fds[1:])
	if err != nil {
		// Returning err would kill the running containers. A reply with no pidfd reports the failure.
		fmt.Fprintln(os.Stderr, "start container:", err)
		return protocol.SendDescriptors(supervisorRequestFD)
	}
	defer closeFDs(pidfd)
	return protocol.SendDescriptors(supervisorRequestFD, pidfd)
}

// startContainer starts PID 1 and assigns it to an agent. On error, PID 1 exits because its socket is closed.
func (s *supervisor) startContainer(connectionFD int, cgroupFDs []int) (pidfd int, err error) {
	// IDs are assigned round-robin, so that containers share no per-user kernel quota.
	s.containerCount++
	id := 0
	if s.config.HostIDCount > 1 {
		id = 1 + s.containerCount%(s.config.HostIDCount-1)
	}
	socketFDs, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return invalidFD, err
	}
	defer closeFDs(socketFDs[:]...)
	pidfd, err = s.startInit(id, socketFDs[1])
	if err == nil {
		err = s.agents.assignContainer(id, append([]int{connectionFD, pidfd, socketFDs[0]}, cgroupFDs...))
	}
	if err != nil {
		closeFDs(pidfd)
	}
	return pidfd, err
}

// startInit starts PID 1 in new namespaces under the ID that its job will have, and then maps that ID.
func (s *supervisor) startInit(id, socketFD int) (pidfd int, err error) {
	if err := setThreadIDs(id); err != nil {
		return invalidFD, err
	}
	pid, pidfd, err := startExecutable(stagedInit, protocol.RoleGuest, pid1.ListInheritedFDs(socketFD),
		&syscall.SysProcAttr{
			// With CLONE_NEWUSER, Go omits these two flags in case it must write
			// ID maps before exec, and copies the supervisor's address space.
			Cloneflags:  guestNamespaces | unix.CLONE_VFORK | unix.CLONE_VM,
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP},
		})
	if err = errors.Join(err, setThreadIDs(0)); err != nil {
		return pidfd, err
	}
	procDir := stagedProc + "/" + strconv.Itoa(pid)
	idMapping := strconv.Itoa(s.config.UID) + " " + strconv.Itoa(id) + " 1"
	return pidfd, errors.Join(
		writeProcFile(procDir+"/setgroups", "deny"),
		writeProcFile(procDir+"/gid_map", idMapping),
		writeProcFile(procDir+"/uid_map", idMapping),
	)
}

func writeProcFile(path, value string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, err = unix.Write(fd, []byte(value))
		closeFDs(fd)
	}
	return os.NewSyscallError("write "+path, err)
}

// startExecutable starts path in a new session, with role as its argument. On error, pidfd is invalidFD.
func startExecutable(path, role string, childFDs []int, attributes *syscall.SysProcAttr) (pid, pidfd int, err error) {
	attributes.Setsid = true
	attributes.PidFD = &pidfd
	pid, err = syscall.ForkExec(path, []string{protocol.GuestPath, role},
		&syscall.ProcAttr{Env: os.Environ(), Files: pid1.ConvertFDs(childFDs), Sys: attributes})
	if err != nil {
		return 0, invalidFD, err
	}
	return pid, pidfd, nil
}
