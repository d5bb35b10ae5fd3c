package runner

import (
	"context"
	"io"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/cgroup"
	"github.com/glovebox/glovebox/runner/internal/tools"
)

// Engine creates containers from specs.
type Engine interface {
	// Name returns the engine's name in flags and receipts.
	Name() string
	// OpenFactory pins a profile's image. It rejects a spec with a field that the engine does not support.
	OpenFactory(ctx context.Context, config FactoryConfig) (Factory, error)
	// CheckHealth returns an error while the engine cannot create containers.
	CheckHealth(ctx context.Context) error
	// Close must be called after every Factory is closed.
	Close() error
}

// FactoryConfig holds the settings that all containers of a profile share.
type FactoryConfig struct {
	Profile *profiles.Profile
	// Spec has the profile's limits. A job's spec differs only in the values of limits.
	Spec  *specs.Spec
	Tools tools.Bundle
}

// Factory creates the containers of one profile.
type Factory interface {
	// ImageID returns the ID of the pinned image.
	ImageID() string
	// CreateContainer starts a guest.
	CreateContainer(ctx context.Context, spec *specs.Spec) (Container, error)
	// Close must be called after every Container is removed.
	Close() error
}

// GVisorFactory is a Factory whose runtime can be gVisor.
type GVisorFactory interface {
	Factory
	// IsGVisor reports whether the engine has identified gVisor, and checks that for each container.
	// Only then is a container verified from its guest's report, and not through the host's /proc.
	IsGVisor() bool
}

// ForkingFactory is a Factory that can fork waiting processes from a template.
type ForkingFactory interface {
	Factory
	// StartTemplate starts an interpreter in the pinned image. It does not wait for its imports.
	StartTemplate(config frame.ProcessConfig) (TemplateFactory, error)
}

// TemplateFactory creates containers whose waiting processes are forked from one template, which it never
// restarts. Its Close may be called at any time: it waits until every Container is removed.
type TemplateFactory interface {
	Factory
	// ReadTemplateStatus describes the template and the engine's processes that serve it.
	ReadTemplateStatus() TemplateStatus
	// MeasureTemplate returns the memory of those processes, and the template's number of threads.
	MeasureTemplate() (memory job.Size, threadCount int)
	// ReadDiagnostics returns the stderr output of those processes.
	ReadDiagnostics() string
	// KillTemplate kills those processes and every container, and does not wait for them.
	KillTemplate()
}

// TemplateStatus is the kernel's view of a template's processes.
type TemplateStatus struct {
	// State is the greatest of their states.
	State   TemplateState
	CPUTime time.Duration
}

// TemplateState is the scheduling state of a process.
type TemplateState int

// The values of TemplateState.
const (
	TemplateSleeping TemplateState = iota
	TemplateRunnable
	TemplateStopped
	TemplateExited
)

// Container is an engine's unverified container. Read and Write use the connection to its guest.
type Container interface {
	io.ReadWriter
	// RootfsConfig returns the setup that the guest must apply, or nil if the engine has applied it.
	RootfsConfig() *frame.RootfsConfig
	// Cgroup returns the cgroup that contains the container's processes.
	Cgroup() cgroup.Group
	// ReadUsage returns the cgroup's counters, even after the guest has exited.
	ReadUsage() (cgroup.Usage, error)
	// SetLimits updates the cgroup. The error is cgroup.ErrMemoryInUse if its usage exceeds the new memory limit.
	SetLimits(ctx context.Context, limits *specs.LinuxResources) error
	// Disconnect terminates the guest and unblocks Read and Write. It may be called at any time.
	Disconnect()
	// ReadDiagnostics returns the stderr output of the engine's own processes.
	ReadDiagnostics() string
	// Remove terminates the guest and deletes the container.
	Remove(ctx context.Context) error
}
