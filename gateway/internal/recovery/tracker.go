// Package recovery finds the calls that have an allowed record in the audit log but no outcome record, because
// their replica stopped or could not write it, and hands each to a running replica.
//
// Each replica stores only the start time of its oldest unfinished call, so a call costs no write here.
// The package trusts NATS and the replicas' clocks.
package recovery

import (
	"maps"
	"strings"
	"sync"
	"time"
)

// checkpoint is a replica's stored record. It maps a replica id to a time before which every call that this replica
// must finish for that id has its outcome record.
type checkpoint map[string]time.Time

func (c checkpoint) addCall(replicaID string, startTime time.Time) {
	if since, exists := c[replicaID]; !exists || startTime.Before(since) {
		c[replicaID] = startTime.UTC()
	}
}

func (c checkpoint) addCheckpoint(other checkpoint) {
	for replicaID, since := range other {
		c.addCall(replicaID, since)
	}
}

// tracker holds the executions for which this replica owes an outcome record.
type tracker struct {
	mu sync.Mutex
	// startTimes has the executions that a goroutine is working on.
	startTimes map[string]time.Time
	// unscanned covers the others. Only a scan of the audit log identifies them.
	unscanned checkpoint
}

// BeginExecution must be called before the allowed record of execution is written.
func (t *tracker) BeginExecution(execution string, startTime time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.startTimes[execution] = startTime
}

// EndExecution stops tracking execution. Unless isAudited is true, a later scan resumes it.
func (t *tracker) EndExecution(execution string, isAudited bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !isAudited {
		t.unscanned.addCall(parseReplicaID(execution), t.startTimes[execution])
	}
	delete(t.startTimes, execution)
}

func (t *tracker) buildCheckpoint() checkpoint {
	t.mu.Lock()
	defer t.mu.Unlock()
	current := maps.Clone(t.unscanned)
	for execution, startTime := range t.startTimes {
		current.addCall(parseReplicaID(execution), startTime)
	}
	return current
}

func (t *tracker) addUnscanned(other checkpoint) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unscanned.addCheckpoint(other)
}

// takeUnscanned clears and returns t.unscanned. If that is not empty, it also returns the active executions.
func (t *tracker) takeUnscanned() (unscanned checkpoint, active map[string]time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.unscanned) == 0 {
		return nil, nil
	}
	unscanned, t.unscanned = t.unscanned, checkpoint{}
	return unscanned, maps.Clone(t.startTimes)
}

func (t *tracker) isActive(execution string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, exists := t.startTimes[execution]
	return exists
}

func parseReplicaID(execution string) string {
	replicaID, _, _ := strings.Cut(execution, ".")
	return replicaID
}
