package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/cgroup"
	"github.com/glovebox/glovebox/runner/verify"
)

const maxSetupErrorRunes = 2000

// verifiedContainer is a Container that has passed initializeAndVerify.
type verifiedContainer struct {
	Container
	conn *frame.Conn
	// creationLimits are the limits with which it was created, and limits are the current ones of its cgroup.
	creationLimits, limits job.Limits
	guest                  verify.Guest
	source                 *containerSource
}

// initializeAndVerify sends setup to the guest, waits until it is ready, and
// verifies the container against spec.
func (c *verifiedContainer) initializeAndVerify(ctx context.Context, spec *specs.Spec, setup frame.Setup) error {
	defer context.AfterFunc(ctx, c.Disconnect)()
	setup.Rootfs = c.RootfsConfig()
	readyPayload, err := c.exchangeSetup(setup)
	if _, isMismatch := errors.AsType[*frame.VersionError](err); isMismatch {
		return &SetupError{err}
	}
	if err != nil {
		return fmt.Errorf("%w: %s", ErrContainerLost, strings.TrimSpace(fmt.Sprintln(err, c.ReadDiagnostics())))
	}
	ready, err := frame.Decode[frame.Ready](readyPayload)
	if err != nil {
		return errInvalidFrame
	}
	if len(setup.ProcFiles) == 0 {
		c.guest, err = verify.CheckProcesses(spec, c.Cgroup(), len(setup.Process.WaitingCommand) > 0)
	} else {
		c.guest.TaskCount, err = verify.CheckReport(spec, c.Cgroup(), ready.ProcFileContents)
	}
	return classifyVerifyError(err)
}

// exchangeSetup performs the version handshake, and returns the payload of the guest's Ready frame.
func (c *verifiedContainer) exchangeSetup(setup frame.Setup) ([]byte, error) {
	c.conn.WriteHello()
	c.conn.WriteMessage(frame.KindSetup, &setup)
	_ = c.conn.Flush() // If the guest has exited, the reads below return the cause.
	if err := c.conn.ReadHello(); err != nil {
		return nil, err
	}
	kind, payload, err := c.conn.Read()
	switch {
	case err != nil:
		return nil, err
	case kind == frame.KindSetupError:
		return nil, fmt.Errorf("%.*s", maxSetupErrorRunes, payload)
	case kind != frame.KindReady:
		return nil, fmt.Errorf("expected a Ready frame, got kind %d", kind)
	}
	return payload, nil
}

// applyLimits sets the cgroup to a step's limits and verifies the result. The
// guest's threads are added to limits.Pids, up to maxPids.
func (c *verifiedContainer) applyLimits(ctx context.Context, limits job.Limits, maxPids int64) error {
	limits.Pids = min(limits.Pids+c.guest.TaskCount, max(maxPids, limits.Pids))
	if limits.Memory == c.limits.Memory && limits.CPUs == c.limits.CPUs && limits.Pids == c.limits.Pids {
		return nil
	}
	resources := buildResources(limits)
	if err := c.SetLimits(ctx, resources); err != nil {
		return err
	}
	c.limits = limits
	c.Cgroup().ResetPeakMemory()
	return classifyVerifyError(verify.CheckCgroupLimits(c.Cgroup(), resources))
}

// counters are a container's cgroup counters, and the guest's part of their CPU time.
type counters struct {
	cgroup.Usage
	// guestCPU is 0 if the guest has exited or is not visible.
	guestCPU time.Duration
}

func (c *verifiedContainer) readCounters() (counters, error) {
	// This is the clock ID that clock_getcpuclockid(3) returns.
	const schedulerClock = 2
	var guestCPU unix.Timespec
	if c.guest.PID != 0 {
		_ = unix.ClockGettime(int32(^c.guest.PID<<3|schedulerClock), &guestCPU)
	}
	usage, err := c.ReadUsage()
	return counters{usage, time.Duration(guestCPU.Nano())}, err
}

// classifyVerifyError marks an error from package verify as permanent or as retryable, if it is either.
func classifyVerifyError(err error) error {
	switch {
	case errors.Is(err, verify.ErrLimitNotEnforced):
		return &SetupError{err}
	case errors.Is(err, verify.ErrProcessMissing):
		return fmt.Errorf("%w: %w", ErrContainerLost, err)
	default:
		return err
	}
}
