package guest

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
)

const (
	// pollInterval is the interval at which orphans are reaped and buffered frames are flushed.
	pollInterval = 10 * time.Millisecond
	// coalesceDelay postpones the next read after one of less than smallReadBytes,
	// so that many small writes become one frame.
	coalesceDelay  = time.Millisecond
	smallReadBytes = 4 << 10
	// killGracePeriod is the time between Start.FlushSignal and SIGKILL. It allows for a loaded host.
	killGracePeriod = 500 * time.Millisecond
	// maxBlockedTime bounds the time for which a worker may leave a step's output blocked.
	maxBlockedTime    = 2 * time.Minute
	maxDeniedSyscalls = 16
	// After maxUndelayedDenials, each denial takes denialDelay, because an agent is outside the job's CPU limit.
	maxUndelayedDenials = 1000
	denialDelay         = 100 * time.Microsecond
	// execFailureStatus is the wait status of exit code 127, which a shell uses for the same failure.
	execFailureStatus = 127 << 8
)

// The indexes of the descriptors in step.pollSet.
const (
	workerIndex = iota
	backlogIndex
	exitIndex
	stdinIndex
	stdoutIndex
	stderrIndex
	firstListenerIndex
)

// step relays the streams of one process until it exits. It never blocks on the
// worker, so it enforces the timeout even while the worker is paused.
type step struct {
	*guest
	*process
	start     frame.Start
	exit      frame.Exit
	startTime time.Time
	// blockedTime is how long an output pipe was full because the worker was not reading.
	blockedTime time.Duration
	// killTime is when a stopped step gets SIGKILL.
	killTime         time.Time
	coalesceDeadline time.Time
	// hasNoProcesses is true if only PID 1 and the fork server remain.
	hasNoProcesses bool
	denialCount    int
	// pollSet is reused so that the loop does not allocate: garbage collection could need a new thread.
	pollSet       [firstListenerIndex + 2]unix.PollFd
	nextFlushTime time.Time
}

func (g *guest) runStep(start frame.Start) error {
	if g.nextProcess == nil {
		return unix.EPROTO
	}
	s := &step{guest: g, process: g.nextProcess, start: start, startTime: time.Now()}
	g.nextProcess = nil
	defer s.process.closeDescriptors()
	clear(g.inputs.hashCache)
	err := s.runProcess()
	if err := g.init.CheckAlive(); err != nil {
		return err
	}
	if execErr, isExecError := errors.AsType[execError](err); isExecError {
		g.conn.Write(frame.KindStderr, []byte(execErr.Error()+"\n"))
		s.exit.Status = execFailureStatus
	} else if err != nil {
		return err
	}
	s.exit.StdinBytes, s.exit.StdinAccessed = s.stdin.measureConsumption()
	g.conn.WriteMessage(frame.KindExit, &s.exit)
	return g.conn.Flush()
}

func (s *step) runProcess() (err error) {
	if s.controlFD != invalidFD {
		err = s.sendCommand(s.start.Argv)
	} else {
		err = s.startCommand(s.process, s.start.Argv)
	}
	if err != nil {
		return err
	}
	s.workerConn.isNonBlocking = true
	s.nextFlushTime = s.startTime.Add(pollInterval)
	for exited := false; !exited && err == nil; {
		exited, err = s.handleEvents()
	}
	if !s.exit.Stopped {
		s.exit.Wall = s.getWallTime()
	}
	if !s.hasNoProcesses {
		s.killAndReapProcesses()
	}
	s.workerConn.isNonBlocking = false
	for s.forwardOutput() > 0 {
		continue
	}
	return err
}

func (s *step) getWallTime() time.Duration { return time.Since(s.startTime) - s.blockedTime }

// handleEvents runs one iteration of the event loop, and reports whether the process has exited.
func (s *step) handleEvents() (exited bool, err error) {
	s.stdin.feedPipe(s.start.StdinOpen)
	now := time.Now()
	isPollDue := now.After(s.nextFlushTime)
	if isPollDue {
		if err := s.conn.Flush(); err != nil {
			return false, err
		}
		s.nextFlushTime = now.Add(pollInterval)
	}
	fds := s.waitForEvents()
	if s.blockedTime > maxBlockedTime {
		return false, unix.ETIMEDOUT
	}
	if fds[backlogIndex].Revents != 0 {
		if err := s.workerConn.sendBacklog(); err != nil {
			return false, err
		}
	}
	if fds[workerIndex].Revents != 0 || s.conn.HasBufferedInput() {
		if _, _, err := s.conn.Read(); err != nil { // Stop is the only frame that the worker sends during a step.
			return false, err
		}
		s.stopProcesses()
	}
	for i, listener := range fds[firstListenerIndex:] {
		if listener.Revents&unix.POLLIN != 0 {
			s.denyAndRecordSyscall(int(listener.Fd))
		} else if listener.Revents != 0 { // The last process that used this filter has exited.
			closeFDs(s.listenerFDs[i])
			s.listenerFDs[i] = invalidFD
		}
	}
	if s.forkServer != nil && fds[exitIndex].Revents != 0 && s.reapForkedProcess() {
		return true, nil
	}
	if exitFDReadable := fds[exitIndex].Revents != 0; exitFDReadable || isPollDue || s.exitFD == invalidFD {
		if exited, err := s.reapProcesses(s.process, &s.exit, exitFDReadable); exited || err != nil {
			return exited, err
		}
	}
	if fds[stdoutIndex].Revents|fds[stderrIndex].Revents != 0 {
		if byteCount := s.forwardOutput(); byteCount > 0 && byteCount < smallReadBytes {
			s.coalesceDeadline = time.Now().Add(coalesceDelay)
		}
	}
	if s.getWallTime() > s.start.Timeout {
		s.stopProcesses()
	}
	if s.exit.Stopped && time.Now().After(s.killTime) {
		s.signalAllProcesses(unix.SIGKILL)
	}
	return false, nil
}

// waitForEvents polls once, and adds the wait to blockedTime if the worker has kept the process from writing.
func (s *step) waitForEvents() []unix.PollFd {
	fds := s.pollSet[:0]
	stepFDs := [...]int{s.workerConn.readFD, invalidFD, s.exitFD, invalidFD, s.stdoutFD, s.stderrFD}
	for _, group := range [][]int{stepFDs[:], s.listenerFDs} {
		for _, fd := range group {
			fds = append(fds, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
		}
	}
	if s.stdin.hasUnwrittenData() {
		fds[stdinIndex] = unix.PollFd{Fd: int32(s.stdin.writeFD), Events: unix.POLLOUT}
	}
	timeout := pollInterval
	if !s.exit.Stopped {
		timeout = min(timeout, s.start.Timeout-s.getWallTime())
	}
	if s.exitFD == invalidFD {
		timeout = min(timeout, coalesceDelay)
	}
	hasBacklog := len(s.workerConn.backlog) > 0
	remainingDelay := time.Until(s.coalesceDeadline)
	if hasBacklog {
		fds[backlogIndex] = unix.PollFd{Fd: int32(s.workerConn.writeFD), Events: unix.POLLOUT}
	} else if remainingDelay > 0 {
		timeout = min(timeout, remainingDelay)
	}
	if hasBacklog || remainingDelay > 0 {
		fds[stdoutIndex].Fd = invalidFD
		fds[stderrIndex].Fd = invalidFD
	}
	if s.conn.HasBufferedInput() {
		timeout = 0
	}
	waitStartTime := time.Now()
	pollFDs(fds, timeout)
	if hasBacklog && (isPipeFull(s.childFDs[unix.Stdout]) || isPipeFull(s.childFDs[unix.Stderr])) {
		s.blockedTime += time.Since(waitStartTime)
	}
	return fds
}

func isPipeFull(writeFD int) bool {
	fds := [1]unix.PollFd{{Fd: int32(writeFD), Events: unix.POLLOUT}}
	pollFDs(fds[:], 0)
	return fds[0].Revents == 0
}

// forwardOutput reads stdout and stderr once each, and returns the number of bytes forwarded.
func (s *step) forwardOutput() int {
	return s.forwardPipe(s.stdoutFD, frame.KindStdout) + s.forwardPipe(s.stderrFD, frame.KindStderr)
}

// forwardPipe sends the result of one read as a frame and returns its size.
func (s *step) forwardPipe(pipeFD int, kind frame.Kind) int {
	n, _ := unix.Read(pipeFD, s.buffer) // The guest holds the write end, so the only error is EAGAIN.
	if n <= 0 {
		return 0
	}
	s.conn.Write(kind, s.buffer[:n])
	return n
}

func (s *step) denyAndRecordSyscall(listenerFD int) {
	if s.denialCount++; s.denialCount > maxUndelayedDenials {
		pollFDs(nil, denialDelay)
	}
	number, ok := denySyscall(listenerFD)
	if ok && len(s.exit.DeniedSyscalls) < maxDeniedSyscalls && !slices.Contains(s.exit.DeniedSyscalls, number) {
		s.exit.DeniedSyscalls = append(s.exit.DeniedSyscalls, number)
	}
}

// stopProcesses stops the clock, and sends start.FlushSignal or else schedules an immediate SIGKILL.
func (s *step) stopProcesses() {
	if s.exit.Stopped {
		return
	}
	s.exit.Stopped = true
	s.exit.Wall = s.getWallTime()
	if s.start.FlushSignal != 0 {
		s.signalAllProcesses(unix.Signal(s.start.FlushSignal))
		s.killTime = time.Now().Add(killGracePeriod)
	}
}
