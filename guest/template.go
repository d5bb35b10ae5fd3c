package guest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/guest/internal/pid1"
	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
)

// startTemplate runs in the supervisor. Like a job's, the template's stdout and stderr are pipes
// and its stdin becomes seekable, because the interpreter inspects them only at start-up.
func startTemplate(setup *frame.Setup, requestFD int) (pidfd int, err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return invalidFD, err
	}
	defer reader.Close()
	defer writer.Close()
	childFDs := []int{int(reader.Fd()), unix.Stderr, unix.Stderr, requestFD}
	_, pidfd, err = startExecutable(stagedGuest, roleTemplate, childFDs,
		&syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS})
	if err != nil {
		return invalidFD, err
	}
	conn := frame.NewConn(writer)
	conn.WriteMessage(frame.KindSetup, setup)
	return pidfd, conn.Flush()
}

// execTemplate builds the same root file system as a job's, so that imports
// resolve identically, and then executes the interpreter.
func execTemplate() error {
	setup, err := readMessage(frame.NewConn(newStdioConn()), frame.Decode[frame.Setup])
	if err != nil {
		return err
	}
	if err := buildRootfs(setup.Rootfs, pid1.NewSelf()); err != nil {
		return err
	}
	config := setup.Process
	nullFD, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	err = errors.Join(err, unix.Dup3(nullFD, unix.Stdin, 0), unix.Chdir(protocol.WorkDir), resetSignals(),
		protocol.SetTimerSlack(protocol.JobTimerSlack), setStackLimit(config.StackBytes))
	if err != nil {
		return err
	}
	return syscall.Exec(findExecutable(config.WaitingCommand[0], config.Env), config.WaitingCommand, config.Env)
}

// requestTemplateFork runs in an agent. It asks the template to fork nextProcess into the container.
func (g *guest) requestTemplateFork(config frame.ProcessConfig) (err error) {
	if g.nextProcess, err = g.newProcess(config); err != nil {
		return err
	}
	var statusPipe [2]int
	if err := unix.Pipe2(statusPipe[:], unix.O_CLOEXEC); err != nil {
		return fmt.Errorf("create status pipe for the template: %w", err)
	}
	defer closeFDs(statusPipe[1])
	g.nextProcess.exitFD = statusPipe[0]
	a := g.assignment
	requestFDs := slices.Concat([]int{a.initPidfd, statusPipe[1]}, g.nextProcess.childFDs, a.cgroupFDs)
	if err := protocol.SendDescriptors(templateFD, requestFDs...); err != nil {
		return fmt.Errorf("send fork request to the template: %w", err)
	}
	return nil
}
