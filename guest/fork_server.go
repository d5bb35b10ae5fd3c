package guest

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
)

// forkWaitingProcess makes the waiting process the fork server, if there is none, and
// sets nextProcess to a new fork of it.
func (g *guest) forkWaitingProcess(script string) (err error) {
	if g.forkServer == nil {
		g.forkServer = g.nextProcess
	}
	server := g.forkServer
	if g.nextProcess, err = g.newProcess(server.config); err != nil {
		return err
	}
	child := g.nextProcess
	if err := protocol.SendText(server.controlFD, script, child.childFDs...); err != nil {
		return err
	}
	g.waitForControlMessage(server)
	childPID, serverPID, isValid := readNumberPair(server.controlFD)
	if !isValid {
		return unix.ECHILD
	}
	server.pid = int(serverPID)
	g.watchProcess(child, int(childPID))
	_, err = g.waitUntilReady(child)
	return err
}

// reapForkedProcess gets the exit status of the step's process, which has exited, from
// the fork server. If the step killed the server, or left processes that must be killed
// with it, the process is now a child of PID 1, and reapProcesses gets its status.
func (s *step) reapForkedProcess() (exited bool) {
	server := s.forkServer
	if !s.hasOtherProcesses(initPID, server.pid, s.pid) {
		s.init.SendSignal(server.pid, unix.SIGCONT) // The step may have stopped it.
		_ = protocol.SendDescriptors(server.controlFD)
		if readExitReport(server.controlFD, &s.exit) {
			s.hasNoProcesses = true
			return true
		}
	}
	s.signalAllProcesses(unix.SIGKILL)
	waitForEvent(server.exitFD, unix.POLLIN)
	return false
}

// hasOtherProcesses reports whether a process exists that is not in pids. A process cannot
// evade the listing by forking: its topmost ancestor is listed until the guest reaps it.
func (g *guest) hasOtherProcesses(pids ...int) bool {
	fd, err := unix.Open("/proc", openEntryFlags, 0)
	if err != nil {
		return true
	}
	defer closeFDs(fd)
	return slices.ContainsFunc(g.listDirectory(fd), func(name string) bool {
		if name[0] > '9' {
			return false
		}
		pid, _ := strconv.Atoi(name)
		return !slices.Contains(pids, pid)
	})
}
