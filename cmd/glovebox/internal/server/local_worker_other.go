//go:build !linux || !cgo

package server

import (
	"context"

	"github.com/glovebox/glovebox/profiles"
)

// ComputeDefaultSlots returns ErrUnsupportedPlatform.
func ComputeDefaultSlots([]*profiles.Profile) (int, error) { return 0, ErrUnsupportedPlatform }

// StartLocalWorker returns ErrUnsupportedPlatform.
func StartLocalWorker(context.Context, WorkerConfig) (*LocalWorker, error) {
	return nil, ErrUnsupportedPlatform
}
