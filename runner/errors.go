package runner

import (
	"errors"
	"fmt"

	"github.com/glovebox/glovebox/profiles"
)

var (
	// ErrContainerLost reports that a guest exited or violated the protocol, and
	// that no exceeded limit explains it. Another container may succeed.
	ErrContainerLost = errors.New("container terminated unexpectedly")
	// ErrMissingImage matches the errors that NewMissingImageError returns.
	ErrMissingImage = errors.New("image not found")
	// ErrSandboxUsed reports a call of Execute on a Sandbox that has already received a job.
	ErrSandboxUsed = errors.New("sandbox has already executed a job")
	// ErrSandboxReleased reports a call of Execute after Release.
	ErrSandboxReleased = errors.New("sandbox has been released")

	errInvalidFrame = errors.New("guest sent an invalid frame")
	errHostOOMKill  = errors.New("the OOM killer of the host or of the worker's cgroup killed a process of the job")
)

// SetupError is an error in the worker's configuration or host, which a retry cannot fix.
type SetupError struct{ Err error }

// Error implements error.
func (e *SetupError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *SetupError) Unwrap() error { return e.Err }

// Permanent returns true, so that a worker does not retry the job.
func (e *SetupError) Permanent() bool { return true }

// NewMissingImageError returns the *SetupError for a profile whose image is not on this host.
func NewMissingImageError(profile *profiles.Profile) error {
	return &SetupError{fmt.Errorf("%w: %s; build it with: glovebox images build %s",
		ErrMissingImage, profile.Image, profile.Name)}
}
