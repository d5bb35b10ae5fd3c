// Package docker creates containers through a Docker daemon on the same kernel. It
// trusts the daemon, but the runner still verifies each container, because Docker
// only warns about a limit that it cannot apply.
package docker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/glovebox/glovebox/images/dockerclient"
	"github.com/glovebox/glovebox/runner"
)

// Name is the engine's name in flags and receipts.
const Name = "docker"

const (
	ownerLabel = "glovebox.owner"
	// maxStoppedAge is the age after which a container that is not running is
	// removed, even if IsOwnerDead cannot determine the state of its worker.
	maxStoppedAge = 10 * time.Minute
	daemonTimeout = time.Minute
)

// Engine implements runner.Engine.
type Engine struct {
	client  *dockerclient.Client
	ownerID string
	// volumeMutex prevents profiles that share a tools volume from populating it concurrently.
	volumeMutex sync.Mutex
}

// Open connects to the daemon at DOCKER_HOST, or at the default socket.
func Open(ctx context.Context) (*Engine, error) {
	apiClient, err := dockerclient.NewFromEnv()
	if err != nil {
		return nil, err
	}
	e := &Engine{client: apiClient, ownerID: runner.NewOwnerID()}
	if err := e.CheckHealth(ctx); err != nil {
		_ = apiClient.Close()
		return nil, err
	}
	e.removeOrphanedContainers(ctx)
	return e, nil
}

// removeOrphanedContainers removes containers that a dead worker created but never started.
// A started container needs no cleanup: its guest exits with the worker, and Docker removes it.
func (e *Engine) removeOrphanedContainers(ctx context.Context) {
	list, _ := e.client.ContainerList(ctx, client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", ownerLabel),
	})
	for _, summary := range list.Items {
		isExpired := summary.State != container.StateRunning && time.Since(time.Unix(summary.Created, 0)) > maxStoppedAge
		if isExpired || runner.IsOwnerDead(summary.Labels[ownerLabel]) {
			_ = e.removeContainer(ctx, summary.ID) // On failure, the next worker retries.
		}
	}
}

// removeContainer returns once the container is deleted, even if its removal was already in progress.
func (e *Engine) removeContainer(ctx context.Context, id string) error {
	_, err := e.client.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsConflict(err) {
		return e.waitForRemoval(ctx, id)
	}
	return ignoreNotFound(err)
}

func (e *Engine) waitForRemoval(ctx context.Context, id string) error {
	removal := e.client.ContainerWait(ctx, id, client.ContainerWaitOptions{
		Condition: container.WaitConditionRemoved,
	})
	select {
	case <-removal.Result:
		return nil
	case err := <-removal.Error:
		return ignoreNotFound(err)
	}
}

func ignoreNotFound(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// Name implements runner.Engine.
func (e *Engine) Name() string { return Name }

// OpenFactory implements runner.Engine.
func (e *Engine) OpenFactory(ctx context.Context, config runner.FactoryConfig) (runner.Factory, error) {
	if err := runner.ValidateSupportedFields(config.Spec); err != nil {
		return nil, err
	}
	image, err := e.client.InspectImage(ctx, config.Profile.Image)
	if _, isMissing := errors.AsType[*dockerclient.ImageNotFoundError](err); isMissing {
		return nil, runner.NewMissingImageError(config.Profile)
	}
	if err != nil {
		return nil, err
	}
	if image.Config != nil && len(image.Config.Volumes) > 0 {
		return nil, &runner.SetupError{Err: fmt.Errorf(
			"image %s declares a VOLUME, which Docker would mount writable; build it without one",
			config.Profile.Image)}
	}
	f := &factory{engine: e, config: config, imageID: image.ID}
	if config.Profile.Runtime != "" {
		if err := f.identifyRuntime(ctx); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// CheckHealth implements runner.Engine.
func (e *Engine) CheckHealth(ctx context.Context) error { return e.client.CheckConnection(ctx) }

// Close implements runner.Engine.
func (e *Engine) Close() error { return e.client.Close() }
