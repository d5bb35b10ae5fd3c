package native

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner"
)

// templateFactory implements runner.TemplateFactory. It has one supervisor, which it never replaces.
type templateFactory struct {
	*factory
	process *supervisorProcess

	mutex sync.Mutex
	// templatePID is 0 until findTemplate has found the process.
	templatePID int
}

// StartTemplate implements runner.ForkingFactory.
func (f *factory) StartTemplate(config frame.ProcessConfig) (runner.TemplateFactory, error) {
	t := &templateFactory{factory: &factory{engine: f.engine, config: f.config, image: f.image, template: &config}}
	var err error
	if t.process, err = t.startSupervisor(); err != nil {
		return nil, err
	}
	t.rotator.startSupervisor = func() (supervisor, error) {
		return nil, fmt.Errorf("%w: supervisor exited: %s", runner.ErrContainerLost, t.process.stderr.String())
	}
	t.rotator.activateSupervisorLocked(t.process) // No other goroutine has t yet.
	return t, nil
}

// ReadTemplateStatus implements runner.TemplateFactory.
func (t *templateFactory) ReadTemplateStatus() runner.TemplateStatus {
	var status runner.TemplateStatus
	for _, pid := range t.listProcesses() {
		stat, err := readProcess(pid, procfs.Proc.Stat)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) || t.process.hasExited() {
			return runner.TemplateStatus{State: runner.TemplateExited}
		}
		status.State = max(status.State, convertProcessState(stat.State))
		status.CPUTime += time.Duration(stat.CPUTime() * float64(time.Second))
	}
	return status
}

// MeasureTemplate implements runner.TemplateFactory. File pages are left out, because templates share them.
func (t *templateFactory) MeasureTemplate() (memory job.Size, threadCount int) {
	for i, pid := range t.listProcesses() {
		status, _ := readProcess(pid, procfs.Proc.NewStatus) // ReadTemplateStatus reports a process that has exited.
		memory += job.Size(status.RssAnon + status.VmSwap + status.VmPTE)
		if i > 0 {
			stat, _ := readProcess(pid, procfs.Proc.Stat)
			threadCount = stat.NumThreads
		}
	}
	return memory, threadCount
}

// KillTemplate implements runner.TemplateFactory. The supervisor is PID 1 of the template's PID namespace.
func (t *templateFactory) KillTemplate() { _ = t.process.command.Process.Kill() }

// ReadDiagnostics implements runner.TemplateFactory.
func (t *templateFactory) ReadDiagnostics() string { return t.process.readDiagnostics() }

// listProcesses returns the supervisor's PID, and then the template's if the supervisor has started it.
func (t *templateFactory) listProcesses() []int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	supervisorPID := t.process.command.Process.Pid
	if t.templatePID == 0 {
		t.templatePID = findTemplate(supervisorPID)
	}
	if t.templatePID == 0 {
		return []int{supervisorPID}
	}
	return []int{supervisorPID, t.templatePID}
}

// findTemplate returns the first child that is in the supervisor's own PID namespace, which no guest is, or 0.
func findTemplate(supervisorPID int) int {
	supervisorStatus, _ := readProcess(supervisorPID, procfs.Proc.NewStatus)
	processes, _ := procfs.AllProcs()
	var template procfs.ProcStat
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil || stat.PPID != supervisorPID || template.PID != 0 && template.Starttime <= stat.Starttime {
			continue
		}
		if status, err := process.NewStatus(); err == nil && len(status.NSpids) == len(supervisorStatus.NSpids) {
			template = stat
		}
	}
	return template.PID
}

func readProcess[T any](pid int, read func(procfs.Proc) (T, error)) (value T, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return value, err
	}
	return read(process)
}

// convertProcessState converts the state field of /proc/PID/stat.
func convertProcessState(state string) runner.TemplateState {
	switch state {
	case "S", "D":
		return runner.TemplateSleeping
	case "T", "t":
		return runner.TemplateStopped
	case "Z", "X":
		return runner.TemplateExited
	default: // Includes a state that could not be read.
		return runner.TemplateRunnable
	}
}
