package server

import (
	"log/slog"

	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
)

// WorkerConfig configures a worker and its runner.
type WorkerConfig struct {
	// Engine is "native" or "docker". Empty selects native if the host supports it.
	Engine string
	// ProfileSet holds all known profiles, and Profiles those that the worker serves.
	ProfileSet *profiles.Set
	Profiles   []*profiles.Profile
	// Slots is the number of concurrent jobs. Zero selects ComputeDefaultSlots.
	Slots int
	// MaxIdleContainers is the warm pool size per profile. Zero disables the pool of
	// a LocalWorker, which suits a single job, and selects the slot count for a service.
	MaxIdleContainers int
	Version           string
	Logger            *slog.Logger
}

// LocalWorker is a worker and an ephemeral queue in this process. It opens no listening port.
type LocalWorker struct {
	// Client submits jobs to the worker.
	Client *queue.Client

	release func()
}

// Close stops the worker, removes its containers and discards the queue.
func (w *LocalWorker) Close() { w.release() }
