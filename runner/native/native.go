// Package native creates containers without a daemon. For each profile in use, it
// runs a supervisor in a user namespace, which starts each guest in new
// namespaces. Package guest implements the supervisor and the guest.
//
// It trusts the image store and the tools installed with glovebox, and opens no path
// that a job could have created.
package native

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/glovebox/glovebox/images/store"
	"github.com/glovebox/glovebox/runner"
	"github.com/glovebox/glovebox/runner/cgroup"
)

// Name is the engine's name in flags and receipts.
const Name = "native"

const cgroupPrefix = "glovebox-"

// Engine implements runner.Engine.
type Engine struct {
	store *store.Store
	// parentCgroup contains the cgroups of this engine's containers.
	parentCgroup cgroup.Group
	// maxCPUs is the largest CPU quota, in cores, that the kernel accepts under parentCgroup.
	maxCPUs float64
}

// Open returns the engine. If this host does not support it, the error gives the cause and the fix.
// logger receives the progress of each image that is unpacked.
func Open(ctx context.Context, logger *slog.Logger) (*Engine, error) {
	imageStore, err := store.Open("")
	if err != nil {
		return nil, fmt.Errorf("open the image store; set GLOVEBOX_STORE to a writable directory: %w", err)
	}
	imageStore.Logger = logger
	e := &Engine{store: imageStore}
	if err := e.probeNamespaces(ctx); err != nil {
		return nil, errors.Join(err, imageStore.Close())
	}
	if err := e.createParentCgroup(); err != nil {
		return nil, errors.Join(fmt.Errorf("%w; %s", err, getCgroupAdvice()), imageStore.Close())
	}
	return e, nil
}

func (e *Engine) createParentCgroup() error {
	workerCgroup, err := cgroup.PrepareWorkerGroup()
	if err != nil {
		return err
	}
	// The containers of a dead worker exited with it, so only their empty cgroups remain.
	for name := range workerCgroup.ListChildren() {
		if ownerID, hasPrefix := strings.CutPrefix(name, cgroupPrefix); hasPrefix && runner.IsOwnerDead(ownerID) {
			_ = workerCgroup.JoinPath(name).Remove() // It fails if another user owns it, or races with another worker.
		}
	}
	e.parentCgroup = workerCgroup.JoinPath(cgroupPrefix + runner.NewOwnerID())
	e.maxCPUs = workerCgroup.ReadMaxCPUs()
	if err := e.parentCgroup.CreateParent(); err != nil {
		_ = e.parentCgroup.Remove()
		return err
	}
	return nil
}

func getCgroupAdvice() string {
	if cgroup.IsUnified() {
		return "delegate a cgroup to glovebox: set Delegate=yes in its systemd unit, or use " +
			"`systemd-run --scope -p Delegate=yes glovebox ...` (with --user if you are not root)"
	}
	return "on cgroup v1, run as root with /sys/fs/cgroup writable"
}

// Name implements runner.Engine.
func (e *Engine) Name() string { return Name }

// OpenFactory implements runner.Engine.
func (e *Engine) OpenFactory(ctx context.Context, config runner.FactoryConfig) (runner.Factory, error) {
	profile := config.Profile
	if profile.Runtime != "" {
		return nil, &runner.SetupError{Err: fmt.Errorf("profile %s requires runtime %s; use --engine docker",
			profile.Name, profile.Runtime)}
	}
	if err := runner.ValidateSupportedFields(config.Spec); err != nil {
		return nil, err
	}
	image, err := e.store.Get(ctx, profile.Image)
	if missingErr, isMissing := errors.AsType[*store.MissingError](err); isMissing && missingErr.Cause == nil {
		return nil, runner.NewMissingImageError(profile)
	}
	if err != nil {
		return nil, err
	}
	return newFactory(e, config, image), nil
}

// CheckHealth implements runner.Engine.
func (e *Engine) CheckHealth(context.Context) error {
	_, err := e.parentCgroup.ReadTaskCount()
	return err
}

// Close implements runner.Engine.
func (e *Engine) Close() error { return errors.Join(e.parentCgroup.Remove(), e.store.Close()) }
