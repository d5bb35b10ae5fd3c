package docker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/runner"
)

// factory implements runner.Factory.
type factory struct {
	engine  *Engine
	config  runner.FactoryConfig
	imageID string
	// isGVisor is constant after OpenFactory.
	isGVisor bool

	mutex sync.Mutex
	// volumePath is the tools volume's path. It is set once a container has been created with it.
	volumePath string
}

// ImageID implements runner.Factory.
func (f *factory) ImageID() string { return f.imageID }

// Close implements runner.Factory.
func (f *factory) Close() error { return nil }

// CreateContainer implements runner.Factory.
func (f *factory) CreateContainer(ctx context.Context, spec *specs.Spec) (runner.Container, error) {
	// The daemon completes a request even if the client cancels it, which would leak the container.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), daemonTimeout)
	defer cancel()
	c, err := f.startContainer(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := f.checkRuntime(ctx, c); err != nil {
		return nil, err
	}
	return c, nil
}

func (f *factory) startContainer(ctx context.Context, spec *specs.Spec) (*dockerContainer, error) {
	id, err := f.createWithTools(ctx, spec)
	if err != nil {
		return nil, err
	}
	c := &dockerContainer{engine: f.engine, id: id}
	if err := c.attachAndStart(ctx); err != nil {
		return nil, errors.Join(err, c.Remove(ctx))
	}
	return c, nil
}

// createWithTools creates a container, and first populates the tools volume if it is empty or was removed.
func (f *factory) createWithTools(ctx context.Context, spec *specs.Spec) (string, error) {
	f.mutex.Lock()
	if volumePath := f.volumePath; volumePath != "" {
		f.mutex.Unlock()
		id, err := f.sendCreateRequest(ctx, spec, volumePath)
		if !errdefs.IsInvalidArgument(err) {
			return id, err
		}
		f.mutex.Lock()
	}
	defer f.mutex.Unlock()
	f.engine.volumeMutex.Lock()
	defer f.engine.volumeMutex.Unlock()

	volumePath, err := f.ensureVolume(ctx)
	if err != nil {
		return "", err
	}
	id, err := f.sendCreateRequest(ctx, spec, volumePath)
	if errdefs.IsInvalidArgument(err) { // Docker's error for a missing bind mount source.
		if err := f.populateVolume(ctx); err != nil {
			return "", err
		}
		id, err = f.sendCreateRequest(ctx, spec, volumePath)
	}
	if err == nil {
		f.volumePath = volumePath
	}
	return id, err
}

func (f *factory) sendCreateRequest(ctx context.Context, spec *specs.Spec, volumePath string) (string, error) {
	options, err := f.translateSpec(spec, volumePath)
	if err != nil {
		return "", err
	}
	created, err := f.engine.client.ContainerCreate(ctx, options)
	if err != nil {
		return "", fmt.Errorf("create container: %w", err)
	}
	return created.ID, nil
}
