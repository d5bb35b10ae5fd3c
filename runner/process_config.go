package runner

import (
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
)

// minPrecompiledCaseCount is the number of cases from which compiling a script in one more fork saves time.
const minPrecompiledCaseCount = 4

// buildProcessConfig returns the process that s needs in p.container. A waiting process serves only a
// job's first command. Its start is not charged to the step, whether or not it precedes the job.
func (p *program) buildProcessConfig(s *step, isFirstCommand bool) frame.ProcessConfig {
	profile := p.plan.Profile
	config := frame.ProcessConfig{
		Env:         p.plan.ExpandEnvironment(s.limits),
		StackBytes:  int64(s.limits.Stack),
		StdinIsFile: p.runtime.setup.Process.StdinIsFile && !s.stdinOpen,
	}
	switch {
	case !isFirstCommand:
	case profile.Python != nil && s.argv[0] == profile.Run[0]:
		config.WaitingCommand = p.selectPythonCommand(s, config)
	case !p.isTest:
		config.WaitingCommand = profile.Waiting
	}
	return config
}

func (p *program) buildBuildRequest(s *step) frame.Prepare {
	return frame.Prepare{Process: p.buildProcessConfig(s, true)}
}

func (p *program) buildRunRequest(s *step) frame.Prepare {
	config := p.buildProcessConfig(s, p.plan.Build == nil)
	profile := p.plan.Profile
	canFork := profile.Python != nil && profile.Python.Template && config.WaitingCommand != nil
	request := frame.Prepare{Process: config, Fork: canFork && p.reusesContainers(), StdinBytes: int64(len(s.stdin))}
	// A second word that is absent here comes from each case's args.
	if command := p.plan.ExpandRunCommand(p.plan.Limits); request.Fork && p.caseCount >= minPrecompiledCaseCount &&
		len(command) > 1 {
		request.ForkScript = command[1]
	}
	return request
}

// computeStdinAllowance returns the memory that is added to the step's limit, because its cgroup is
// charged for stdin. It is rounded down, so that cases with small inputs need no update of the cgroup.
func (s *step) computeStdinAllowance() job.Size {
	return job.Size(len(s.stdin)) / job.MiB * job.MiB
}
