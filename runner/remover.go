package runner

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	maxRemovalBacklog = 16
	removalTimeout    = time.Minute
)

// remover removes containers in the background, so that results are not delayed.
// removeContainer blocks while maxRemovalBacklog removals are in progress.
type remover struct {
	logger     *slog.Logger
	backlog    chan struct{}
	goroutines sync.WaitGroup
}

func newRemover(logger *slog.Logger) *remover {
	return &remover{logger: logger, backlog: make(chan struct{}, maxRemovalBacklog)}
}

func (r *remover) removeContainer(container Container) {
	r.backlog <- struct{}{}
	r.goroutines.Go(func() {
		defer func() { <-r.backlog }()
		ctx, cancel := context.WithTimeout(context.Background(), removalTimeout)
		defer cancel()
		if err := container.Remove(ctx); err != nil {
			r.logger.Error("remove container", "error", err)
		}
	})
}

func (r *remover) waitForRemovals() { r.goroutines.Wait() }
