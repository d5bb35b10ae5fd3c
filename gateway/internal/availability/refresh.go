package availability

import (
	"cmp"
	"context"
	"time"

	"github.com/glovebox/glovebox/queue"
)

func (m *Monitor) requestRefresh() {
	select {
	case m.refreshRequests <- struct{}{}:
	default:
	}
}

func (m *Monitor) refreshPeriodically(ctx context.Context) {
	defer close(m.stopped)
	for ctx.Err() == nil {
		m.refreshState(ctx)
		select {
		case <-time.After(minRefreshInterval):
		case <-ctx.Done():
		}
		select {
		case <-m.refreshRequests:
		case <-time.After(refreshInterval):
		case <-ctx.Done():
		}
	}
}

// refreshState publishes the registered profiles before it discovers the workers, which takes much longer.
func (m *Monitor) refreshState(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	m.updateState(func() { m.startedCount++ })
	var workers []queue.WorkerStatus
	names, err := m.client.ListProfiles(ctx)
	if err == nil {
		m.updateState(func() { m.setProfilesLocked(names) })
		workers, err = m.client.ListWorkers(ctx)
	}
	m.updateState(func() {
		m.endedCount++
		if m.hasFailed = err != nil; m.hasFailed {
			// Workers need time to reconnect after an outage.
			for name := range m.lastSeen {
				m.lastSeen[name] = m.getTime()
			}
		}
		m.recordWorkersLocked(workers)
	})
}

// updateState calls update with m.mu held, and wakes the calls of CheckProfile.
func (m *Monitor) updateState(update func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	update()
	close(m.updated)
	m.updated = make(chan struct{})
}

// setProfilesLocked replaces the registered profiles. The absence of a new profile's workers counts from now.
func (m *Monitor) setProfilesLocked(names []string) {
	lastSeen := make(map[string]time.Time, len(names))
	for _, name := range names {
		lastSeen[name] = cmp.Or(m.lastSeen[name], m.getTime())
	}
	m.lastSeen = lastSeen
}

func (m *Monitor) recordWorkersLocked(workers []queue.WorkerStatus) {
	for _, worker := range workers {
		if !worker.Ready {
			continue
		}
		m.hasSeenWorker = true
		for _, name := range worker.Profiles {
			m.lastSeen[name] = m.getTime()
		}
	}
}
