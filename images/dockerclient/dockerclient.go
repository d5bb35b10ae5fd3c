// Package dockerclient creates the Docker API clients of the image builder,
// the image store and the Docker engine. It trusts the daemon and the docker
// command on PATH.
package dockerclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/connhelper/commandconn"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
)

// Client is a Docker API client whose CheckConnection and InspectImage return typed errors.
type Client struct {
	*client.Client
	usesCLI bool
}

// NewFromEnv returns a client for the daemon at DOCKER_HOST, or at the default
// socket. It ignores Docker CLI contexts. It does not connect.
func NewFromEnv() (*Client, error) {
	return newClient(false, client.FromEnv)
}

// NewFromCLI returns a client for the daemon that the docker command uses, so it
// follows CLI contexts. Each connection is a child process, which Close ends.
func NewFromCLI() (*Client, error) {
	dialCLI := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return commandconn.New(ctx, "docker", "system", "dial-stdio")
	}
	// The host name is a placeholder. This transport has no Proxy, so HTTP_PROXY does not apply to it.
	httpClient := &http.Client{Transport: &http.Transport{DialContext: dialCLI}, CheckRedirect: client.CheckRedirect}
	return newClient(true,
		client.WithHost("tcp://"+client.DummyHost), client.WithHTTPClient(httpClient), client.WithAPIVersionFromEnv())
}

func newClient(usesCLI bool, options ...client.Opt) (*Client, error) {
	apiClient, err := client.New(options...)
	if err != nil {
		return nil, fmt.Errorf("configure the Docker client: %w", err)
	}
	return &Client{Client: apiClient, usesCLI: usesCLI}, nil
}

// CheckConnection pings the daemon and negotiates the API version. Its error is a *ConnectionError.
func (c *Client) CheckConnection(ctx context.Context) error {
	if _, err := c.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true}); err != nil {
		return c.newConnectionError(ctx, err)
	}
	return nil
}

// InspectImage returns the metadata of the local image ref, and never pulls.
// The error is an *ImageNotFoundError if the daemon has no such image, and a
// *ConnectionError if the daemon is unreachable.
func (c *Client) InspectImage(ctx context.Context, ref string) (image.InspectResponse, error) {
	result, err := c.ImageInspect(ctx, ref)
	switch {
	case err == nil:
		return result.InspectResponse, nil
	case errdefs.IsNotFound(err):
		err = &ImageNotFoundError{Ref: ref}
	case client.IsErrConnectionFailed(err):
		err = c.newConnectionError(ctx, err)
	default:
		err = fmt.Errorf("inspect image %q: %w", ref, err)
	}
	return image.InspectResponse{}, err
}

// newConnectionError wraps cause. For a client from NewFromCLI, cause names only
// the placeholder host, so the docker command's own diagnostic replaces it.
func (c *Client) newConnectionError(ctx context.Context, cause error) error {
	if !c.usesCLI {
		return &ConnectionError{Cause: cause}
	}
	_, err := exec.CommandContext(ctx, "docker", "version").Output()
	exitErr, hasExited := errors.AsType[*exec.ExitError](err)
	if hasExited && len(exitErr.Stderr) > 0 {
		cause = errors.New(string(bytes.TrimSpace(exitErr.Stderr)))
	} else if err != nil {
		cause = err
	}
	return &ConnectionError{Cause: cause}
}

// ConnectionError reports that the daemon is unreachable. Its message includes the fix.
type ConnectionError struct {
	Cause error
}

func (e *ConnectionError) Error() string {
	return fmt.Sprintf("connect to Docker: %v; start the daemon and join the docker group, or set DOCKER_HOST", e.Cause)
}

// Unwrap returns Cause.
func (e *ConnectionError) Unwrap() error { return e.Cause }

// ImageNotFoundError reports that the daemon has no image named Ref.
type ImageNotFoundError struct {
	Ref string
}

func (e *ImageNotFoundError) Error() string {
	return fmt.Sprintf("image %q not found in Docker", e.Ref)
}
