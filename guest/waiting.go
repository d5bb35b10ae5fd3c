package guest

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
)

// prepareStep sets nextProcess and fills its stdin, so that the step is charged for neither.
// If the waiting process cannot start under the step's limits, the command runs without it.
func (g *guest) prepareStep(request frame.Prepare) (err error) {
	config := request.Process
	if existing := cmp.Or(g.forkServer, g.nextProcess); existing != nil && !existing.config.Equal(config) {
		g.discardProcesses()
	}
	var waitingErr error
	if len(config.WaitingCommand) > 0 && g.forkServer == nil && g.nextProcess == nil {
		waitingErr = g.startWaitingProcess(config)
	}
	if request.Fork && waitingErr == nil {
		waitingErr = g.forkWaitingProcess(request.ForkScript)
	}
	if waitingErr != nil {
		g.discardProcesses()
		config.WaitingCommand = nil
	}
	if g.nextProcess == nil {
		if g.nextProcess, err = g.newProcess(config); err != nil {
			return err
		}
	}
	if err := g.receiveStdin(&g.nextProcess.stdin, request.StdinBytes); err != nil {
		return err
	}
	if err := g.init.CheckAlive(); err != nil {
		return err
	}
	return g.sendDone(waitingErr == nil)
}

// discardProcesses kills the waiting process and the fork server, and waits until they have exited.
func (g *guest) discardProcesses() {
	g.killAndReapProcesses()
	for _, p := range []*process{g.nextProcess, g.forkServer} {
		if p != nil && p.exitFD != invalidFD { // killAndReapProcesses does not wait for a child of the template.
			waitForEvent(p.exitFD, unix.POLLIN)
		}
	}
	g.closeProcesses()
}

func (g *guest) closeProcesses() {
	for _, p := range []*process{g.nextProcess, g.forkServer} {
		if p != nil {
			p.closeDescriptors()
		}
	}
	g.nextProcess = nil
	g.forkServer = nil
}

// startWaitingProcess starts config.WaitingCommand as nextProcess, unless the template
// has forked it, and blocks until the process reports that it is ready.
func (g *guest) startWaitingProcess(config frame.ProcessConfig) (err error) {
	if g.nextProcess == nil {
		if g.nextProcess, err = g.newProcess(config); err != nil {
			return err
		}
		if err := g.startCommand(g.nextProcess, config.WaitingCommand); err != nil {
			return err
		}
	}
	// A child of the template loads its own seccomp filter, and sends that filter's listener.
	listenerFDs, err := g.waitUntilReady(g.nextProcess)
	g.listenerFDs = append(g.listenerFDs, listenerFDs...)
	return err
}

// waitUntilReady blocks until a waiting process has sent its first byte, and returns the attached descriptors.
func (g *guest) waitUntilReady(p *process) ([]int, error) {
	// Without the guest's copy of the process's end, controlFD reports EOF once the process has exited.
	closeFDs(p.childFDs[unix.Stderr+1:]...)
	p.childFDs = p.childFDs[:unix.Stderr+1]
	g.waitForControlMessage(p)
	fds, err := protocol.ReceiveDescriptors(p.controlFD)
	if err != nil {
		n, _ := unix.Read(p.stderrFD, g.buffer)
		return nil, fmt.Errorf("waiting process %s exited before it was ready: %s",
			p.config.WaitingCommand[0], g.buffer[:max(n, 0)])
	}
	return fds, nil
}

// waitForControlMessage blocks until p.controlFD is readable. It answers denied
// syscalls meanwhile, on which the process would otherwise block.
func (g *guest) waitForControlMessage(p *process) {
	fds := []unix.PollFd{{Fd: int32(p.controlFD), Events: unix.POLLIN}}
	for _, listenerFD := range g.listenerFDs {
		fds = append(fds, unix.PollFd{Fd: int32(listenerFD), Events: unix.POLLIN})
	}
	for fds[0].Revents == 0 {
		pollFDs(fds, pollInterval)
		for i, listener := range fds[1:] {
			if listener.Revents&unix.POLLIN != 0 {
				denySyscall(int(listener.Fd))
			} else if listener.Revents != 0 {
				fds[i+1].Fd = invalidFD
			}
		}
	}
}

// sendCommand writes argv to a waiting process as NUL-terminated strings, and closes controlFD.
func (p *process) sendCommand(argv []string) error {
	for command := []byte(strings.Join(argv, "\x00") + "\x00"); len(command) > 0; {
		n, err := unix.Write(p.controlFD, command)
		if err != nil {
			return fmt.Errorf("write command to the waiting process: %w", err)
		}
		command = command[n:]
	}
	closeFDs(p.controlFD)
	p.controlFD = invalidFD
	return nil
}
