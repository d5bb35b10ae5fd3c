package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json" //nolint:depguard // The policy digest in stored receipts hashes the v1 encoding.
	"fmt"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/internal/python"
	"github.com/glovebox/glovebox/runner/internal/tools"
	"github.com/glovebox/glovebox/runner/verify"
	"github.com/glovebox/glovebox/seccomp"
	"github.com/glovebox/glovebox/seccomp/allowlist"
)

// maxLeanTemplateWait is how long after a profile is opened its jobs wait for the lean template.
const maxLeanTemplateWait = 2 * time.Second

// profileRuntime provides the verified containers of one profile.
type profileRuntime struct {
	profile *profiles.Profile
	spec    *specs.Spec
	// isGVisor is true if the containers have their own kernel, so their processes are not in the host's /proc.
	isGVisor bool
	// setup has no WaitingCommand. Each source adds its own.
	setup frame.Setup
	// policyDigest is the value of job.Receipt.Policy for the profile's jobs.
	policyDigest string
	factory      Factory
	remover      *remover
	maxIdle      int
	openTime     time.Time
	// baseSource serves the jobs that no template does.
	baseSource *containerSource
	// templates is nil unless this is a Python profile with a pool.
	templates *templateSet
}

func (r *Runner) openProfileRuntime(ctx context.Context, profile *profiles.Profile) (*profileRuntime, error) {
	runtime := &profileRuntime{profile: profile, remover: r.remover, maxIdle: r.config.Warm}
	config, err := runtime.buildFactoryConfig()
	if err != nil {
		return nil, &SetupError{fmt.Errorf("profile %s: %w", profile.Name, err)}
	}
	if runtime.factory, err = r.engine.OpenFactory(ctx, config); err != nil {
		return nil, err
	}
	if err := runtime.configureForFactory(); err != nil {
		_ = runtime.factory.Close() // It has no container.
		return nil, &SetupError{err}
	}
	runtime.openTime = time.Now()
	runtime.openBaseSource(r.templateCache)
	return runtime, nil
}

// openBaseSource sets r.baseSource and r.templates. Without a pool, the waiting
// process starts after the job has arrived, and so loads only what the job needs.
func (r *profileRuntime) openBaseSource(cache *templateCache) {
	profile := r.profile
	var waitingCommand []string
	switch {
	case r.maxIdle == 0:
	case profile.Python == nil:
		waitingCommand = profile.Waiting
	default:
		_, canFork := r.factory.(ForkingFactory)
		r.templates = &templateSet{
			cache: cache, profileName: profile.Name, isForked: canFork && profile.Python.Template,
			openSource: r.openTemplateSource,
		}
		if !r.templates.isForked {
			waitingCommand = python.BuildWaitingCommand(profile, profile.Python.Preload)
		}
	}
	r.baseSource = r.newSource(context.Background(), r.factory, waitingCommand)
}

// openTemplateSource implements templateSet.openSource.
func (r *profileRuntime) openTemplateSource(ctx context.Context, modules python.Modules) (*containerSource, error) {
	allModules := python.Modules(r.profile.Python.Preload).Union(modules)
	factory := r.factory
	if forkingFactory, canFork := factory.(ForkingFactory); canFork && r.templates.isForked {
		config := r.setup.Process
		config.WaitingCommand = python.BuildTemplateCommand(
			r.profile, allModules, []byte(r.setup.SeccompFilter), protocol.UID)
		var err error
		if factory, err = forkingFactory.StartTemplate(config); err != nil {
			return nil, err
		}
	}
	source := r.newSource(ctx, factory, python.BuildWaitingCommand(r.profile, allModules))
	source.modules = modules
	if templateFactory, isForked := factory.(TemplateFactory); isForked {
		source.watchdog = &templateWatchdog{
			factory: templateFactory, probe: source.probeTemplate, onFailure: source.retire,
		}
	}
	return source, nil
}

// buildFactoryConfig also sets r.spec.
func (r *profileRuntime) buildFactoryConfig() (_ FactoryConfig, err error) {
	if r.spec, err = Spec(r.profile, r.profile.Limits); err != nil {
		return FactoryConfig{}, err
	}
	bundle, err := tools.FindBundle(r.profile.Tools)
	return FactoryConfig{Profile: r.profile, Spec: r.spec, Tools: bundle}, err
}

// configureForFactory checks the image of r.factory, and sets r.isGVisor, r.setup and r.policyDigest.
func (r *profileRuntime) configureForFactory() error {
	profile := r.profile
	if imageID := r.factory.ImageID(); profile.Digest != "" && profile.Digest != imageID {
		return fmt.Errorf("profile %s pins digest %s, but image %s is %s",
			profile.Name, profile.Digest, profile.Image, imageID)
	}
	rules, err := allowlist.ResolveRules(profile.Syscalls)
	if err != nil {
		return err
	}
	r.setup = frame.Setup{SeccompNotify: true, Process: frame.ProcessConfig{
		Env:         profile.ExpandEnvironment(profile.Limits),
		StackBytes:  int64(profile.Limits.Stack),
		StdinIsFile: allowlist.AllowsSyscall(rules, "memfd_create"),
	}}
	denyAction := seccomp.DenyWithNotify
	if factory, ok := r.factory.(GVisorFactory); ok && factory.IsGVisor() {
		r.isGVisor = true
		r.setup.SeccompNotify = false
		r.setup.ProcFiles = verify.ProcFiles
		denyAction = seccomp.DenyWithEPERM
	}
	filter, err := seccomp.Compile(rules, denyAction)
	if err != nil {
		return fmt.Errorf("profile %s: %w", profile.Name, err)
	}
	r.setup.SeccompFilter = string(filter)
	r.policyDigest, err = computePolicyDigest(profile, r.spec, filter, r.setup.Process.Env)
	return err
}

// computePolicyDigest hashes every setting that determines how a profile's jobs are confined and run.
func computePolicyDigest(profile *profiles.Profile, spec *specs.Spec, filter []byte, env []string) (string, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode([]any{
		spec, filter, env, profile.Run, profile.Build, profile.Waiting, profile.Python, profile.Limits, profile.Runtime,
		profile.Test, profile.OutOfMemory,
	})
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

// computeCreationLimits returns the limits with which to create a container for a job.
// They are the profile's, except the tmpfs options, which cannot change after creation.
func computeCreationLimits(profile *profiles.Profile, jobLimits job.Limits) job.Limits {
	limits := profile.Limits
	limits.Disk = jobLimits.Disk
	limits.Inodes = jobLimits.Inodes
	return limits
}

// prewarmContainer ensures that a container for a job without heavy imports has been created and verified.
func (r *profileRuntime) prewarmContainer(ctx context.Context) error {
	if r.templates != nil && r.templates.isForked {
		return r.templates.waitForLeanTemplate(ctx)
	}
	_, err := r.baseSource.pool.prewarmContainer(ctx)
	return err
}

// selectSource returns the best source for a job that needs required. It waits for no on_import template.
func (r *profileRuntime) selectSource(ctx context.Context, required python.Modules) *containerSource {
	if r.templates == nil {
		return r.baseSource
	}
	source := r.templates.selectSource(required)
	if source == nil && r.templates.isForked {
		ctx, cancel := context.WithDeadline(ctx, r.openTime.Add(maxLeanTemplateWait))
		defer cancel()
		_ = r.templates.waitForLeanTemplate(ctx) // The template logs its failure.
		source = r.templates.selectSource(required)
	}
	return cmp.Or(source, r.baseSource)
}

// acquireContainer returns a container of the best source for required. See containerSource.acquireContainer.
func (r *profileRuntime) acquireContainer(
	ctx context.Context, required python.Modules, creationLimits job.Limits, buildFiles snapshot,
) (container *verifiedContainer, isPoolHit bool, err error) {
	for {
		source := r.selectSource(ctx, required)
		container, isPoolHit, err = source.acquireContainer(ctx, creationLimits, buildFiles)
		if err == nil && !isPoolHit && r.templates != nil {
			r.templates.cache.enforceMemoryLimit(source) // The pool has grown.
		}
		if err == nil || ctx.Err() != nil || !source.isRetired() {
			return container, isPoolHit, err
		}
	}
}
