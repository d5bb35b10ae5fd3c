package docker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/internal/kernelfile"
)

// gVisorKernelName is argv[0] of the host process in which runsc runs a container's kernel.
const gVisorKernelName = "runsc-sandbox"

// isGVisorKernel reports whether the host process pid is gVisor's kernel. Under a runtime that uses the
// host's kernel, a container's first process is the guest, whose argv comes from the spec.
func isGVisorKernel(pid int) bool {
	commandLine, err := kernelfile.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && strings.HasPrefix(commandLine, gVisorKernelName+"\x00")
}

// identifyRuntime sets f.isGVisor from a container that gets no job, because a runtime can have any name.
func (f *factory) identifyRuntime(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), daemonTimeout)
	defer cancel()
	probe, err := f.startContainer(ctx, f.config.Spec)
	if err != nil {
		return fmt.Errorf("identify runtime %s: %w", f.config.Profile.Runtime, err)
	}
	f.isGVisor = probe.isGVisor
	return probe.Remove(ctx)
}

// checkRuntime removes c and returns an error if the runtime has changed since identifyRuntime.
func (f *factory) checkRuntime(ctx context.Context, c *dockerContainer) error {
	if !f.isGVisor || c.isGVisor {
		return nil
	}
	return errors.Join(fmt.Errorf("%w: runtime %s was gVisor when the worker started, but container %.12s has no %s",
		runner.ErrContainerLost, f.config.Profile.Runtime, c.id, gVisorKernelName), c.Remove(ctx))
}

// IsGVisor implements runner.GVisorFactory.
func (f *factory) IsGVisor() bool { return f.isGVisor }
