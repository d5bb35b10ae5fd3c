//go:build linux

package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
	"github.com/opencontainers/go-digest"

	"github.com/glovebox/glovebox/images/dockerclient"
)

// daemonTimeout is the timeout of a Docker request that transfers no image data.
const daemonTimeout = 30 * time.Second

// resolveDockerImage resolves ref with the daemon at DOCKER_HOST, or at the default socket.
func resolveDockerImage(ctx context.Context, ref string) (imageSource, error) {
	if _, err := reference.ParseAnyReference(ref); err != nil {
		return imageSource{}, fmt.Errorf(
			"image %q is not a Docker image name, oci-archive:PATH or registry:REFERENCE: %w", ref, err)
	}
	docker, err := dockerclient.NewFromEnv()
	if err != nil {
		return imageSource{}, err
	}
	closeClient := func() { _ = docker.Close() }
	metadata, err := inspectDockerImage(ctx, docker, ref)
	if err != nil {
		closeClient()
		return imageSource{}, err
	}
	openExport := func(ctx context.Context) (io.ReadCloser, error) { return exportImage(ctx, docker, metadata.ID) }
	listLayers := func() ([]imageLayer, error) {
		return []imageLayer{{openStream: openExport}}, checkPlatform(metadata.Os, metadata.Architecture)
	}
	return imageSource{id: digest.Digest(metadata.ID), listLayers: listLayers, close: closeClient}, nil
}

// inspectDockerImage returns a *MissingError if ref does not exist or the daemon is unreachable.
func inspectDockerImage(ctx context.Context, docker *dockerclient.Client, ref string) (image.InspectResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, daemonTimeout)
	defer cancel()
	metadata, err := docker.InspectImage(ctx, ref)
	_, isNotFound := errors.AsType[*dockerclient.ImageNotFoundError](err)
	_, isUnreachable := errors.AsType[*dockerclient.ConnectionError](err)
	switch {
	case isNotFound:
		return metadata, &MissingError{Ref: ref}
	case isUnreachable, errors.Is(err, context.DeadlineExceeded):
		return metadata, &MissingError{Ref: ref, Cause: err}
	case err != nil:
		return metadata, err
	}
	if err := digest.Digest(metadata.ID).Validate(); err != nil {
		return metadata, fmt.Errorf("validate the ID of image %q: %w", ref, err)
	}
	return metadata, nil
}

// exportImage streams the flattened filesystem of a container that is never
// started. Saving the image instead would write it to disk two more times.
func exportImage(ctx context.Context, docker *dockerclient.Client, imageID string) (io.ReadCloser, error) {
	// If this request were canceled, the daemon would still create the container and its ID would be lost.
	createCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), daemonTimeout)
	defer cancel()
	created, err := docker.ContainerCreate(createCtx, client.ContainerCreateOptions{
		Config: &container.Config{
			Image: imageID, Entrypoint: []string{"/never-started"}, NetworkDisabled: true,
			Labels: map[string]string{"glovebox.export": imageID},
		},
		HostConfig: &container.HostConfig{NetworkMode: "none"},
	})
	if err != nil {
		return nil, fmt.Errorf("create a container to export image %s: %w", imageID, err)
	}
	removeContainer := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), daemonTimeout)
		defer cancel()
		options := client.ContainerRemoveOptions{RemoveVolumes: true, Force: true}
		_, err := docker.ContainerRemove(ctx, created.ID, options)
		return err
	}
	stream, err := docker.ContainerExport(ctx, created.ID, client.ContainerExportOptions{})
	if err != nil {
		return nil, errors.Join(err, removeContainer())
	}
	return exportStream{stream, removeContainer}, nil
}

// exportStream is the export of a container.
type exportStream struct {
	io.ReadCloser
	removeContainer func() error
}

// Close closes the stream and removes the container.
func (e exportStream) Close() error { return errors.Join(e.ReadCloser.Close(), e.removeContainer()) }
