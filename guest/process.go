package guest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
)

// process is the main process of a step, with the guest's ends of its descriptors.
type process struct {
	config frame.ProcessConfig
	// pid is 0 before the process starts, and for a child of the template, on which PID 1 cannot call wait4.
	pid                int
	stdin              stdinStream
	stdoutFD, stderrFD int
	// controlFD is connected to descriptor 3 of a waiting process.
	controlFD int
	// exitFD becomes readable when the process exits. It is a pidfd, or a pipe
	// to which the template writes the exit status.
	exitFD int
	// childFDs are the process's ends, in order from descriptor 0. The guest keeps
	// the first three open, to observe how the process uses its standard streams.
	childFDs []int
}

// newProcess creates the descriptors of a process that has not started. The guest creates
// them so that the job's UID owns them and can reopen /dev/stdin and /dev/stdout.
func (g *guest) newProcess(config frame.ProcessConfig) (*process, error) {
	var stdoutPipe, stderrPipe [2]int
	stdin, err := g.newStdinStream(config.StdinIsFile)
	err = errors.Join(err, unix.Pipe2(stdoutPipe[:], unix.O_CLOEXEC), unix.Pipe2(stderrPipe[:], unix.O_CLOEXEC))
	if err != nil {
		return nil, fmt.Errorf("create standard streams: %w", err)
	}
	p := &process{
		config: config, stdin: stdin, stdoutFD: stdoutPipe[0], stderrFD: stderrPipe[0],
		controlFD: invalidFD, exitFD: invalidFD, childFDs: []int{stdin.readFD, stdoutPipe[1], stderrPipe[1]},
	}
	if len(config.WaitingCommand) > 0 {
		controlFDs, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("create control socket: %w", err)
		}
		p.controlFD = controlFDs[0]
		p.childFDs = append(p.childFDs, controlFDs[1])
	}
	return p, errors.Join(unix.SetNonblock(p.stdoutFD, true), unix.SetNonblock(p.stderrFD, true))
}

// execError reports that fork or exec failed. A job can cause it, so it is a result and not a guest failure.
type execError struct{ error }

func (g *guest) startCommand(p *process, argv []string) error {
	if err := setStackLimit(p.config.StackBytes); err != nil {
		return err
	}
	pid, err := g.init.StartProcess(findExecutable(argv[0], p.config.Env), argv, p.config.Env, p.childFDs)
	if err != nil {
		return execError{fmt.Errorf("cannot start %s: %w", argv[0], err)}
	}
	g.watchProcess(p, pid)
	return nil
}

func (g *guest) watchProcess(p *process, pid int) {
	p.pid = pid
	// gVisor has no pidfd_open. There, the step detects the exit after a poll timeout.
	if pidfd, err := g.init.OpenPidfd(pid); err == nil {
		p.exitFD = pidfd
	}
}

// setStackLimit sets the soft limit that new processes inherit. The hard limit
// stays, because programs raise their own limit, and the memory limit bounds the stack.
func setStackLimit(stackBytes int64) error {
	var limit unix.Rlimit
	err := unix.Prlimit(0, unix.RLIMIT_STACK, nil, &limit) // The filter does not allow getrlimit(2).
	if err == nil && limit.Cur != uint64(stackBytes) {
		limit.Cur = uint64(stackBytes)
		err = unix.Prlimit(0, unix.RLIMIT_STACK, &limit, nil)
	}
	if err != nil {
		return fmt.Errorf("set the stack limit to %d bytes under a hard limit of %d; "+
			"raise the hard limit (ulimit -Hs), or lower limits.stack in the profile: %w", stackBytes, limit.Max, err)
	}
	return nil
}

// findExecutable searches the PATH in env. exec.LookPath would search the guest's own PATH.
func findExecutable(name string, env []string) string {
	for _, variable := range env {
		if dirs, found := strings.CutPrefix(variable, "PATH="); found && !strings.Contains(name, "/") {
			for dir := range strings.SplitSeq(dirs, ":") {
				if unix.Access(dir+"/"+name, unix.X_OK) == nil {
					return dir + "/" + name
				}
			}
		}
	}
	return name
}

func (p *process) closeDescriptors() {
	p.stdin.closeWriter()
	closeFDs(p.stdoutFD, p.stderrFD, p.controlFD, p.exitFD)
	closeFDs(p.childFDs...)
}

// reapProcesses reaps the exited children of PID 1 until it finds that p has exited. It then sets
// exit.Status and exit.MaxRSS.
func (g *guest) reapProcesses(p *process, exit *frame.Exit, exitFDReadable bool) (exited bool, err error) {
	if p.pid == 0 && exitFDReadable {
		if !readExitReport(p.exitFD, exit) {
			return false, unix.ECHILD // The template exited before the job did.
		}
		return true, nil
	}
	for {
		child, isReaped := g.init.ReapChild(unix.WNOHANG)
		if !isReaped {
			return false, g.init.CheckAlive()
		}
		if child.PID == p.pid {
			exit.Status = uint32(child.Status)
			exit.MaxRSS = child.MaxRSS
			return true, nil
		}
	}
}

// readExitReport reads the wait status and the peak RSS in KiB that the template or a fork server has for its child.
func readExitReport(fd int, exit *frame.Exit) (isValid bool) {
	status, rssKiB, isValid := readNumberPair(fd)
	exit.Status = uint32(status)
	exit.MaxRSS = rssKiB << 10
	return isValid
}

// readNumberPair reads one message of two decimal numbers, separated by a space.
func readNumberPair(fd int) (first, second int64, isValid bool) {
	var message [64]byte
	n, _ := unix.Read(fd, message[:])
	firstText, secondText, _ := strings.Cut(string(message[:max(n, 0)]), " ")
	first, firstErr := strconv.ParseInt(firstText, 10, 64)
	second, secondErr := strconv.ParseInt(secondText, 10, 64)
	return first, second, firstErr == nil && secondErr == nil
}

// signalAllProcesses sends signal to every process in the container except PID 1.
func (g *guest) signalAllProcesses(signal unix.Signal) { g.init.SendSignal(-1, signal) }

func (g *guest) killAndReapProcesses() {
	g.signalAllProcesses(unix.SIGKILL)
	for isReaped := true; isReaped; {
		_, isReaped = g.init.ReapChild(0)
	}
}
