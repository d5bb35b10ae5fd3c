// Package availability tells the gateway whether a job of a profile would find a worker.
//
// It trusts the queue's NATS account. Its errors contain only the profile's name.
package availability

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/glovebox/glovebox/queue"
)

const (
	// absenceTimeout is how long a registered profile may have no ready worker. It covers a worker's restart.
	absenceTimeout = 15 * time.Second
	// startupTimeout is how long after its start a monitor waits for the first worker before it refuses a call.
	startupTimeout = 2 * time.Second
	// A monitor queries the queue every refreshInterval, and on demand after at least minRefreshInterval.
	refreshInterval    = absenceTimeout / 3
	minRefreshInterval = 100 * time.Millisecond
	refreshTimeout     = 3 * time.Second
)

// Monitor follows the profiles and workers of one queue. It is safe for concurrent use.
type Monitor struct {
	client          *queue.Client
	getTime         func() time.Time
	startTime       time.Time
	refreshRequests chan struct{}
	stop            context.CancelFunc
	stopped         chan struct{}

	mu sync.Mutex
	// lastSeen maps each registered profile to the time from which the absence of its workers counts.
	lastSeen      map[string]time.Time
	hasSeenWorker bool
	// startedCount and endedCount count refreshes. hasFailed describes the last one that ended.
	startedCount, endedCount uint64
	hasFailed                bool
	// updated is closed and replaced when the fields above have changed.
	updated chan struct{}
}

// NewMonitor starts a monitor, and does not block. The caller must call Close before it closes client.
func NewMonitor(client *queue.Client) *Monitor { return newMonitor(client, time.Now) }

func newMonitor(client *queue.Client, getTime func() time.Time) *Monitor {
	ctx, stop := context.WithCancel(context.Background())
	m := &Monitor{
		client: client, getTime: getTime, startTime: getTime(), stop: stop,
		refreshRequests: make(chan struct{}, 1), stopped: make(chan struct{}), updated: make(chan struct{}),
	}
	go m.refreshPeriodically(ctx)
	return m
}

// Close stops the monitor and waits for it.
func (m *Monitor) Close() {
	m.stop()
	<-m.stopped
}

// CheckProfile fails if no worker has ever registered profile, a name or an alias, or if none has been ready for
// absenceTimeout. The error's message is safe to show to a caller.
//
// It makes no request unless it would fail, and fails only after a query that started during the call.
// It returns nil if NATS does not answer or ctx ends.
func (m *Monitor) CheckProfile(ctx context.Context, profile string) error {
	var requiredCount uint64
	for {
		name := m.client.GetProfileName(profile)
		m.mu.Lock()
		if requiredCount == 0 {
			requiredCount = m.startedCount + 1
		}
		now, updated := m.getTime(), m.updated
		lastSeen, isRegistered := m.lastSeen[name]
		isCurrent := m.endedCount >= requiredCount
		isUnknown := isCurrent && m.hasFailed
		isStarting := !m.hasSeenWorker && now.Sub(m.startTime) < startupTimeout
		needsRefresh := m.startedCount < requiredCount || isCurrent
		m.mu.Unlock()
		switch {
		case isRegistered && now.Sub(lastSeen) < absenceTimeout, isUnknown, !m.client.Conn().IsConnected():
			return nil
		case isCurrent && isRegistered:
			return fmt.Errorf("no worker for profile %.64q has been ready in the last %v", name, absenceTimeout)
		case isCurrent && !isStarting:
			return fmt.Errorf("no worker serves profile %.64q", name)
		case needsRefresh:
			m.requestRefresh()
		}
		select {
		case <-updated:
		case <-m.stopped:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}
