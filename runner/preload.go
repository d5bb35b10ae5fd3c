package runner

import (
	"time"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/internal/python"
)

const (
	// minImportTimeLimit is the time limit under which a program's imports could decide its verdict.
	minImportTimeLimit = job.Duration(10 * time.Second)
	// minPreloadMemory is the memory limit under which an unneeded module could exhaust it, or make the container thrash.
	minPreloadMemory = 128 * job.MiB
	// minTemplateJobMemory is the memory limit under which the pages that a waiting fork copies could decide a verdict.
	minTemplateJobMemory = 64 * job.MiB
)

// selectRequiredModules returns the modules by which a job with limits selects its template.
func (r *profileRuntime) selectRequiredModules(requirements python.Requirements, limits job.Limits) python.Modules {
	if r.templates != nil && r.templates.isForked && limits.Memory >= minTemplateJobMemory {
		return requirements.Likely
	}
	return r.selectChargedModules(requirements, limits)
}

// selectChargedModules returns the modules to preload where they count against the job's memory limit.
func (r *profileRuntime) selectChargedModules(requirements python.Requirements, limits job.Limits) python.Modules {
	switch {
	case limits.Memory < minPreloadMemory:
		return nil
	case limits.Memory < r.profile.Limits.Memory:
		return requirements.Certain.OmitWarmUps()
	default:
		return requirements.Likely.OmitWarmUps()
	}
}

func (p *program) selectRequiredModules() python.Modules {
	return p.runtime.selectRequiredModules(p.requirements, p.plan.Limits)
}

// recordDemand is templateSet.recordDemand for the program, whose profile need not have templates.
func (p *program) recordDemand() (finishJob func()) {
	if p.runtime.templates == nil {
		return func() {}
	}
	return p.runtime.templates.recordDemand(p.selectRequiredModules())
}

// selectPythonCommand returns the waiting command for s, which needs a process with config. It keeps that of
// p.container and leaves missing modules to the program, unless several runs would import them or s has little time.
func (p *program) selectPythonCommand(s *step, config frame.ProcessConfig) []string {
	source := p.container.source
	prestarted := source.setup.Process
	config.WaitingCommand = prestarted.WaitingCommand
	isUsable := prestarted.WaitingCommand != nil && prestarted.Equal(config) && !p.requirements.ForbidsPreload

	needsPreload := p.caseCount > 1 || min(s.limits.Timeout, s.limits.CPUTime) < minImportTimeLimit
	modules := p.runtime.selectChargedModules(p.requirements, s.limits)
	if !needsPreload && len(modules) > 0 {
		modules = p.requirements.Certain.OmitWarmUps()
	}
	if isUsable && (!needsPreload || source.modules.ContainsAll(modules)) {
		return prestarted.WaitingCommand
	}
	if templates := p.runtime.templates; templates != nil && templates.isFailing(p.selectRequiredModules()) {
		modules = nil
	}
	return python.BuildWaitingCommand(p.plan.Profile, p.requirements.Mentioned.Union(modules))
}
