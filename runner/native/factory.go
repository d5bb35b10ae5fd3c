package native

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/images/store"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/runner"
)

// factory implements runner.ForkingFactory.
type factory struct {
	engine  *Engine
	config  runner.FactoryConfig
	image   store.Image
	rotator rotator
	// template is nil unless this is part of a templateFactory.
	template *frame.ProcessConfig
}

func newFactory(engine *Engine, config runner.FactoryConfig, image store.Image) *factory {
	f := &factory{engine: engine, config: config, image: image}
	f.rotator.startSupervisor = func() (supervisor, error) { return f.startSupervisor() }
	f.rotator.lifetime = supervisorLifetime
	return f
}

// ImageID implements runner.Factory.
func (f *factory) ImageID() string { return f.image.ID }

// CreateContainer implements runner.Factory.
func (f *factory) CreateContainer(_ context.Context, spec *specs.Spec) (runner.Container, error) {
	generation, err := f.rotator.acquireGeneration()
	if err != nil {
		return nil, err
	}
	c := &container{engine: f.engine, generation: generation, rootfsConfig: buildRootfsConfig(spec)}
	c.rootfsConfig.ForkFromTemplate = f.template != nil
	if err := c.startGuest(spec); err != nil {
		defer generation.releaseReference()
		return nil, errors.Join(err, c.cgroup.Remove())
	}
	return c, nil
}

func (f *factory) startSupervisor() (*supervisorProcess, error) {
	storeDir := f.engine.store.Dir()
	spec := f.config.Spec
	config, err := buildSupervisorConfig(spec)
	if err != nil {
		return nil, err
	}
	if config.ToolsLayerDir, err = installTools(f.config.Tools, storeDir); err != nil {
		return nil, err
	}
	if config.ImageDir, err = filepath.Rel(storeDir, f.image.Root); err != nil {
		return nil, err
	}
	if f.template != nil {
		config.Template = &frame.Setup{Rootfs: buildRootfsConfig(spec), Process: *f.template}
	}
	return startSupervisorProcess(storeDir, config, spec.Process.Env)
}

// Close implements runner.Factory.
func (f *factory) Close() error {
	f.rotator.stopSupervisors()
	return nil
}
