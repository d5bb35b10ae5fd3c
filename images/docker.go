package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/glovebox/glovebox/images/dockerclient"
)

// interruptTimeout is how long a command may run after SIGINT before it is killed.
const interruptTimeout = 10 * time.Second

// newCommand returns a command that gets SIGINT when ctx is done, so that it can remove its partial output.
func newCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = interruptTimeout
	return cmd
}

// runDocker runs the docker command, which follows the user's CLI context, and returns its stdout.
func runDocker(ctx context.Context, args ...string) ([]byte, error) {
	stdout, err := newCommand(ctx, "docker", args...).Output()
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		return nil, fmt.Errorf("docker %s: %s", args[0], bytes.TrimSpace(exitErr.Stderr))
	}
	if err != nil {
		return nil, fmt.Errorf("docker %s: %w", args[0], errors.Join(ctx.Err(), err))
	}
	return stdout, nil
}

// localImage is the metadata of an image in Docker. It is the zero value if the image does not exist.
type localImage struct {
	id        string
	sizeBytes int64
	createdAt time.Time
	// recipeDigest is the value of the image's recipeLabel.
	recipeDigest string
}

func (i localImage) exists() bool { return i.id != "" }

// inspectImage returns the zero localImage, not an error, if ref does not exist.
// docker must come from dockerclient.NewFromCLI, so that it uses the same daemon as runDocker.
func inspectImage(ctx context.Context, docker *dockerclient.Client, ref string) (localImage, error) {
	response, err := docker.InspectImage(ctx, ref)
	if _, notFound := errors.AsType[*dockerclient.ImageNotFoundError](err); notFound {
		return localImage{}, nil
	}
	if err != nil {
		return localImage{}, err
	}
	image := localImage{id: response.ID, sizeBytes: response.Size}
	if response.Config != nil {
		image.recipeDigest = response.Config.Labels[recipeLabel]
	}
	if response.Created != "" {
		if image.createdAt, err = time.Parse(time.RFC3339, response.Created); err != nil {
			return localImage{}, fmt.Errorf("parse the creation time of image %s: %w", ref, err)
		}
	}
	return image, nil
}
