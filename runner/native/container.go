package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/runner/cgroup"
	"github.com/glovebox/glovebox/runner/internal/pidfd"
)

// containerCount generates the name of each container's cgroup.
var containerCount atomic.Uint64

// container implements runner.Container.
type container struct {
	// File is the connection to the guest.
	*os.File
	engine       *Engine
	generation   *generation
	rootfsConfig *frame.RootfsConfig
	cgroup       cgroup.Group
	initProcess  pidfd.Process
}

// startGuest creates the cgroup with the limits of spec, and has the supervisor start PID 1 and its guest.
func (c *container) startGuest(spec *specs.Spec) error {
	c.cgroup = c.engine.parentCgroup.JoinPath(strconv.FormatUint(containerCount.Add(1), 10))
	if err := c.cgroup.CreateDirs(); err != nil {
		return err
	}
	if err := c.SetLimits(context.Background(), spec.Linux.Resources); err != nil {
		return err
	}
	childFDs, err := c.cgroup.OpenProcsFiles()
	defer func() {
		for _, fd := range childFDs {
			_ = unix.Close(fd)
		}
	}()
	if err != nil {
		return err
	}
	socketFDs, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	childFDs = append([]int{socketFDs[1]}, childFDs...)
	var initPidfd int
	err = unix.SetNonblock(socketFDs[0], true)
	if err == nil {
		initPidfd, err = c.generation.startGuest(childFDs)
	}
	if err != nil {
		return errors.Join(err, unix.Close(socketFDs[0]))
	}
	c.File = os.NewFile(uintptr(socketFDs[0]), "guest")
	c.initProcess = pidfd.New(initPidfd)
	return nil
}

// RootfsConfig implements runner.Container.
func (c *container) RootfsConfig() *frame.RootfsConfig { return c.rootfsConfig }

// Cgroup implements runner.Container.
func (c *container) Cgroup() cgroup.Group { return c.cgroup }

// ReadUsage implements runner.Container.
func (c *container) ReadUsage() (cgroup.Usage, error) { return c.cgroup.ReadUsage() }

// SetLimits implements runner.Container. It reduces the CPU quota to the engine's maxCPUs.
func (c *container) SetLimits(_ context.Context, limits *specs.LinuxResources) error {
	if maxQuota := c.engine.maxCPUs * float64(*limits.CPU.Period); maxQuota < float64(*limits.CPU.Quota) {
		limits = &specs.LinuxResources{
			Memory: limits.Memory,
			Pids:   limits.Pids,
			CPU:    &specs.LinuxCPU{Quota: new(int64(maxQuota)), Period: limits.CPU.Period},
		}
	}
	return c.cgroup.SetLimits(limits)
}

// Disconnect kills PID 1, after which the kernel kills every other process in its PID namespace.
func (c *container) Disconnect() {
	c.initProcess.Kill()
	_ = c.Close()
}

// ReadDiagnostics implements runner.Container.
func (c *container) ReadDiagnostics() string { return c.generation.readDiagnostics() }

// Remove implements runner.Container.
func (c *container) Remove(ctx context.Context) error {
	defer c.generation.releaseReference()
	defer c.initProcess.Close()
	c.Disconnect()
	if err := c.initProcess.Wait(ctx); err != nil {
		return fmt.Errorf("wait for PID 1 to exit: %w", err)
	}
	return c.cgroup.Remove()
}
