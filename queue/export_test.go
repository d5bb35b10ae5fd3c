package queue

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
)

// GetStore returns c's store.
func (c *Client) GetStore() *jobstore.Store { return c.store }

// MaxMissesPerRound is exported for tests.
const MaxMissesPerRound = maxMissesPerRound

// StopPolling stops c's periodic polls, and returns a function that runs one round. c must have an open handle.
func (c *Client) StopPolling() (runRound func(context.Context)) {
	c.tracker.stopPolling()
	c.tracker.stopPolling = func() {}
	return c.tracker.runPollRound
}

// MakeAllJobsDue makes the job of each open handle due for a poll.
func (c *Client) MakeAllJobsDue() {
	c.tracker.mu.Lock()
	defer c.tracker.mu.Unlock()
	for element := c.tracker.pollOrder.Front(); element != nil; element = element.Next() {
		element.Value.(*trackedJob).nextPollTime = time.Time{}
	}
}

// HasPollResult reports whether a poll has found the end of h's job.
func (h *Handle) HasPollResult() bool { return len(h.pollResults) > 0 }

// SetJobReadHook makes c call hook once, just before its next read of the jobs stream.
func (c *Client) SetJobReadHook(hook func()) {
	c.store.Jobs = hookedStream{c.store.Jobs, sync.OnceFunc(hook)}
}

type hookedStream struct {
	jetstream.Stream
	hook func()
}

func (s hookedStream) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	s.hook()
	return s.Stream.GetLastMsgForSubject(ctx, subject)
}
