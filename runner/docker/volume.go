package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/glovebox/glovebox/internal/protocol"
)

// The tools are mounted from a volume, because the daemon cannot resolve the
// worker's paths if the worker itself runs in a container.
const (
	toolsLabel     = "glovebox.tools"
	toolsRetention = 7 * 24 * time.Hour

	// hostsFileName is written last. Creating a container fails without it, so no
	// container mounts a partially populated volume.
	hostsFileName = "hosts"
)

func (f *factory) getVolumeName() string { return "glovebox-tools-" + f.config.Tools.ID }

// ensureVolume creates the volume if necessary, and returns its path on the daemon's host. It may be empty.
func (f *factory) ensureVolume(ctx context.Context) (string, error) {
	created, err := f.engine.client.VolumeCreate(ctx, client.VolumeCreateOptions{
		Name: f.getVolumeName(), Labels: map[string]string{toolsLabel: ""},
	})
	if err != nil {
		return "", fmt.Errorf("create tools volume %s: %w", f.getVolumeName(), err)
	}
	return created.Volume.Mountpoint, nil
}

// populateVolume copies the tools into the volume through a container that is never started.
func (f *factory) populateVolume(ctx context.Context) (err error) {
	f.engine.removeExpiredVolumes(ctx)
	archive, err := f.buildToolsArchive()
	if err != nil {
		return err
	}
	if _, err := f.ensureVolume(ctx); err != nil {
		return err
	}
	const target = "/tools"
	helper, err := f.engine.client.ContainerCreate(ctx, client.ContainerCreateOptions{
		Config: &container.Config{
			Image: f.imageID, Entrypoint: []string{"none"}, NetworkDisabled: true,
			Labels: map[string]string{ownerLabel: f.engine.ownerID},
		},
		HostConfig: &container.HostConfig{NetworkMode: "none", Mounts: []mount.Mount{
			{Type: mount.TypeVolume, Source: f.getVolumeName(), Target: target},
		}},
	})
	if err != nil {
		return fmt.Errorf("populate tools volume %s: %w", f.getVolumeName(), err)
	}
	defer func() { err = errors.Join(err, f.engine.removeContainer(ctx, helper.ID)) }()
	_, err = f.engine.client.CopyToContainer(ctx, helper.ID, client.CopyToContainerOptions{
		DestinationPath: target, Content: archive,
	})
	return err
}

func (f *factory) buildToolsArchive() (*bytes.Buffer, error) {
	files, err := f.config.Tools.ReadFiles()
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	addFile := func(name string, content []byte) {
		// writer.Close returns any write error.
		_ = writer.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
		_, _ = writer.Write(content)
	}
	for name, content := range files {
		addFile(name, content)
	}
	addFile(hostsFileName, []byte(protocol.HostsFile))
	return &archive, writer.Close()
}

// removeExpiredVolumes is safe while other workers run: Docker does not remove a volume
// that is in use, and a worker whose volume was removed populates it again.
func (e *Engine) removeExpiredVolumes(ctx context.Context) {
	list, _ := e.client.VolumeList(ctx, client.VolumeListOptions{Filters: client.Filters{}.Add("label", toolsLabel)})
	for _, volume := range list.Items {
		creationTime, err := time.Parse(time.RFC3339, volume.CreatedAt)
		if err == nil && time.Since(creationTime) > toolsRetention {
			_, _ = e.client.VolumeRemove(ctx, volume.Name, client.VolumeRemoveOptions{})
		}
	}
}
