package guest

import (
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
)

// agentIdleTimeout is the time after its latest assignment at which an agent is told to exit once it is idle.
const agentIdleTimeout = 30 * time.Second

// agentPool holds the supervisor's sockets to its agents, oldest first.
type agentPool struct {
	// templateFD is the socket on which agents send fork requests to the template.
	templateFD int
	agents     []agentHandle
}

type agentHandle struct {
	socketFD       int
	assignmentTime time.Time
}

// assignContainer sends the descriptors of an assignment, and the job's ID, to an idle agent or a new one.
func (p *agentPool) assignContainer(id int, fds []int) error {
	index := p.findIdleAgent()
	if index < 0 {
		if err := p.startAgent(); err != nil {
			return fmt.Errorf("start agent: %w", err)
		}
		index = len(p.agents) - 1
	}
	p.agents[index].assignmentTime = time.Now()
	return protocol.SendText(p.agents[index].socketFD, strconv.Itoa(id), fds...)
}

// findIdleAgent consumes the idle message of the oldest agent that has sent one, and returns its index or -1.
func (p *agentPool) findIdleAgent() int {
	pollSet := make([]unix.PollFd, len(p.agents))
	for i, agent := range p.agents {
		pollSet[i] = unix.PollFd{Fd: int32(agent.socketFD), Events: unix.POLLIN}
	}
	pollFDs(pollSet, 0)
	// An agent that has exited also has POLLHUP.
	index := slices.IndexFunc(pollSet, func(fd unix.PollFd) bool { return fd.Revents == unix.POLLIN })
	if index >= 0 {
		_, _ = unix.Read(p.agents[index].socketFD, make([]byte, 1))
	}
	return index
}

func (p *agentPool) startAgent() error {
	socketFDs, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer closeFDs(socketFDs[1])
	// In a PID namespace of its own, an agent can name no other process.
	_, pidfd, err := startExecutable(stagedGuest, roleAgent, []int{socketFDs[1], unix.Stderr, unix.Stderr, p.templateFD},
		&syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID})
	if err != nil {
		closeFDs(socketFDs[0])
		return err
	}
	closeFDs(pidfd)
	p.agents = append(p.agents, agentHandle{socketFD: socketFDs[0]})
	return nil
}

// releaseUnusedAgents closes the sockets of agents after agentIdleTimeout. A busy agent still finishes its container.
func (p *agentPool) releaseUnusedAgents() {
	p.agents = slices.DeleteFunc(p.agents, func(agent agentHandle) bool {
		isUnused := time.Since(agent.assignmentTime) > agentIdleTimeout
		if isUnused {
			closeFDs(agent.socketFD)
		}
		return isUnused
	})
}
