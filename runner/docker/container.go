package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/cgroup"
	"github.com/glovebox/glovebox/runner/internal/kernelfile"
	"github.com/glovebox/glovebox/runner/internal/pidfd"
)

// exitGracePeriod is the time that a disconnected guest has to exit before Docker kills it.
const exitGracePeriod = 500 * time.Millisecond

// dockerContainer implements runner.Container.
type dockerContainer struct {
	engine      *Engine
	id          string
	isGVisor    bool
	attachment  client.HijackedResponse
	stdout      *io.PipeReader
	diagnostics runner.DiagnosticsBuffer
	cgroup      cgroup.Group

	stopWatching context.CancelFunc
	goroutines   sync.WaitGroup
	// finalUsage is the cgroup's usage when the guest exited. It is set before exited is closed.
	finalUsage *cgroup.Usage
	exited     chan struct{}
}

func (c *dockerContainer) attachAndStart(ctx context.Context) error {
	apiClient := c.engine.client
	attached, err := apiClient.ContainerAttach(ctx, c.id, client.ContainerAttachOptions{
		Stream: true, Stdin: true, Stdout: true, Stderr: true,
	})
	if err != nil {
		return fmt.Errorf("attach to container %.12s: %w", c.id, err)
	}
	stdout, writer := io.Pipe()
	c.attachment = attached.HijackedResponse
	c.stdout = stdout
	c.goroutines.Go(func() {
		_, err := stdcopy.StdCopy(writer, &c.diagnostics, attached.Reader)
		writer.CloseWithError(err)
	})
	if _, err := apiClient.ContainerStart(ctx, c.id, client.ContainerStartOptions{}); err != nil {
		return fmt.Errorf("start container %.12s: %w", c.id, err)
	}
	inspected, err := apiClient.ContainerInspect(ctx, c.id, client.ContainerInspectOptions{})
	if err != nil || !inspected.Container.State.Running {
		return errors.Join(fmt.Errorf("%w: %s", runner.ErrContainerLost, c.diagnostics.String()), err)
	}
	c.isGVisor = isGVisorKernel(inspected.Container.State.Pid)
	return c.watchGuest(inspected.Container.State.Pid)
}

// watchGuest finds the guest's cgroup, and reads its usage as soon as the guest exits,
// before Docker removes it. Docker's own OOM report can be late or incorrect.
func (c *dockerContainer) watchGuest(pid int) error {
	procCgroup, err := kernelfile.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err == nil && strings.Contains(procCgroup, c.id) {
		c.cgroup, err = cgroup.FindByPID(pid)
	}
	if c.cgroup == nil {
		return errors.Join(fmt.Errorf("cannot verify the container: its process %d and cgroup are not visible; "+
			"run the worker on the Docker host, or in a container with --pid=host --cgroupns=host "+
			"and /sys/fs/cgroup mounted read-only", pid), err)
	}
	guest, err := pidfd.Open(pid)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	c.stopWatching = cancel
	c.exited = make(chan struct{})
	c.goroutines.Go(func() {
		// The daemon stops reading the stdin of a container that has exited, so a Write would block.
		defer func() { _ = c.attachment.Conn.SetWriteDeadline(time.Now()) }()
		defer close(c.exited)
		defer guest.Close()
		if guest.Wait(ctx) == nil {
			if usage, err := c.cgroup.ReadUsage(); err == nil {
				c.finalUsage = &usage
			}
		}
	})
	return nil
}

// Read implements runner.Container.
func (c *dockerContainer) Read(p []byte) (int, error) { return c.stdout.Read(p) }

// Write implements runner.Container.
func (c *dockerContainer) Write(p []byte) (int, error) { return c.attachment.Conn.Write(p) }

// RootfsConfig returns nil, because Docker has built the root file system.
func (c *dockerContainer) RootfsConfig() *frame.RootfsConfig { return nil }

// Cgroup implements runner.Container.
func (c *dockerContainer) Cgroup() cgroup.Group { return c.cgroup }

// ReadDiagnostics implements runner.Container.
func (c *dockerContainer) ReadDiagnostics() string { return c.diagnostics.String() }

// ReadUsage implements runner.Container.
func (c *dockerContainer) ReadUsage() (cgroup.Usage, error) {
	usage, err := c.cgroup.ReadUsage()
	if err != nil {
		select {
		case <-c.exited:
			if c.finalUsage != nil {
				return *c.finalUsage, nil
			}
		default:
		}
	}
	return usage, err
}

// SetLimits implements runner.Container.
func (c *dockerContainer) SetLimits(ctx context.Context, limits *specs.LinuxResources) error {
	if c.isGVisor {
		return c.writeCgroupLimits(limits)
	}
	_, err := c.engine.client.ContainerUpdate(ctx, c.id, client.ContainerUpdateOptions{
		Resources: new(translateResources(limits)),
	})
	// The daemon reports every runtime failure as an internal error, without the errno.
	if errdefs.IsInternal(err) && c.cgroup.RejectsMemoryLimit(*limits.Memory.Limit) {
		return cgroup.ErrMemoryInUse
	}
	return err
}

// writeCgroupLimits writes to the cgroup directly, because gVisor has no update command.
func (c *dockerContainer) writeCgroupLimits(limits *specs.LinuxResources) error {
	err := c.cgroup.SetLimits(limits)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
		return &runner.SetupError{Err: fmt.Errorf("with this runtime, lowering memory, cpus or pids "+
			"requires write access to the container's cgroup: %w", err)}
	}
	return err
}

// Disconnect implements runner.Container.
func (c *dockerContainer) Disconnect() {
	if c.stdout != nil {
		c.attachment.Close()
		_ = c.stdout.Close()
	}
}

// Remove implements runner.Container.
func (c *dockerContainer) Remove(ctx context.Context) error {
	defer c.goroutines.Wait()
	c.Disconnect()
	if c.stopWatching != nil {
		defer c.stopWatching()
		// The guest exits on disconnect and Docker removes the container, which is cheaper than a kill request.
		select {
		case <-c.exited:
			return c.engine.waitForRemoval(ctx, c.id)
		case <-time.After(exitGracePeriod):
		}
	}
	return c.engine.removeContainer(ctx, c.id)
}
