package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/glovebox/glovebox/gateway/internal/audit"
	"github.com/glovebox/glovebox/gateway/internal/inflight"
	"github.com/glovebox/glovebox/gateway/internal/storage"
)

const (
	// downProbeCount is the number of consecutive probes that a replica must fail, since it may be reconnecting.
	downProbeCount     = 5
	checkpointInterval = 15 * time.Second
	// clockMargin starts a scan early, because NATS timestamps a record with its own clock.
	clockMargin = 30 * time.Second
)

// ResumeFunc finishes the call that allowed describes, and reports whether it wrote the outcome record.
type ResumeFunc func(ctx context.Context, allowed audit.Record) (isAudited bool)

// Manager is one replica's part in the recovery. Only BeginExecution and EndExecution are safe for concurrent use.
type Manager struct {
	tracker
	backend  *storage.Backend
	records  *storage.Table[replicaRecord]
	auditLog *audit.Log
	registry *inflight.Registry
	resume   ResumeFunc

	resumedCalls sync.WaitGroup
	// failedProbes counts the consecutive failed probes, by replica id.
	failedProbes map[string]int
	saveTime     time.Time
	revision     uint64
}

type replicaRecord struct {
	ID    string     `json:"id"`
	Since checkpoint `json:"since"`
}

// Open provisions the replicas stream and registers this replica. No call may start before it returns.
func Open(
	ctx context.Context, backend *storage.Backend, auditLog *audit.Log, registry *inflight.Registry, resume ResumeFunc,
) (*Manager, error) {
	records, err := backend.OpenTable[replicaRecord](ctx, "replicas", 0)
	if err != nil {
		return nil, err
	}
	m := &Manager{
		startTimes: map[string]time.Time{}, unscanned: checkpoint{},
		backend: backend, records: records, auditLog: auditLog, registry: registry, resume: resume,
	}
	return m, backend.Client().Retry(ctx, func() error { return m.saveCheckpoint(ctx, nil) })
}

// RecoverCalls adopts the calls of the replicas that are down, and resumes them on new goroutines
// until ctx ends. Call it every second.
func (m *Manager) RecoverCalls(ctx context.Context) error {
	var saveErr error
	if time.Since(m.saveTime) > checkpointInterval {
		saveErr = m.saveCheckpoint(ctx, nil)
	}
	return errors.Join(saveErr, m.adoptReplicas(ctx), m.resumeCalls(ctx))
}

// Close waits for the resumed calls. It then deletes this replica's record, or leaves it for another replica
// if a call has no outcome record.
func (m *Manager) Close(ctx context.Context) error {
	m.resumedCalls.Wait()
	if len(m.buildCheckpoint()) > 0 {
		return m.saveCheckpoint(ctx, nil)
	}
	return m.records.Delete(ctx, m.registry.ReplicaID(), m.revision)
}

// saveCheckpoint stores this replica's record, which also covers adopted.
func (m *Manager) saveCheckpoint(ctx context.Context, adopted checkpoint) error {
	now := time.Now()
	record := replicaRecord{ID: m.registry.ReplicaID(), Since: m.buildCheckpoint()}
	record.Since.addCall(record.ID, now)
	record.Since.addCheckpoint(adopted)
	revision, err := m.records.Overwrite(ctx, record.ID, record)
	if err != nil {
		return err
	}
	m.revision = revision
	m.saveTime = now
	return nil
}

func (m *Manager) adoptReplicas(ctx context.Context) error {
	previousFailures := m.failedProbes
	m.failedProbes = map[string]int{}
	replicaIDs, err := m.records.ListKeys(ctx, "*")
	if err != nil {
		return err
	}
	if !slices.Contains(replicaIDs, m.registry.ReplicaID()) {
		m.saveTime = time.Time{} // Another replica adopted this one while it was disconnected.
	}
	for _, replicaID := range replicaIDs {
		if !m.registry.IsReplicaDown(ctx, replicaID) {
			continue
		}
		if m.failedProbes[replicaID] = previousFailures[replicaID] + 1; m.failedProbes[replicaID] >= downProbeCount {
			if err := m.adoptReplica(ctx, replicaID); err != nil {
				return fmt.Errorf("adopt replica %s: %w", replicaID, err)
			}
		}
	}
	return nil
}

// adoptReplica copies a replica's checkpoint before it deletes it, so that a crash cannot lose it.
// Of concurrent adopters, the one whose deletion succeeds keeps the calls.
func (m *Manager) adoptReplica(ctx context.Context, replicaID string) error {
	record, revision, err := m.records.Get(ctx, replicaID)
	if err != nil || revision == 0 {
		return err
	}
	if err := m.saveCheckpoint(ctx, record.Since); err != nil {
		return err
	}
	err = m.records.Delete(ctx, replicaID, revision)
	if errors.Is(err, storage.ErrConflict) {
		return nil
	}
	m.addUnscanned(record.Since) // After any other error, the record may have been deleted.
	return err
}

func (m *Manager) resumeCalls(ctx context.Context) error {
	unscanned, activeBeforeScan := m.takeUnscanned()
	if len(unscanned) == 0 {
		return nil
	}
	since := slices.MinFunc(slices.Collect(maps.Values(unscanned)), time.Time.Compare).Add(-clockMargin)
	unfinished := map[string]audit.Record{}
	visitRecord := func(record audit.Record) error {
		if _, isCovered := unscanned[parseReplicaID(record.Execution)]; isCovered && record.Event == audit.EventAllowed {
			unfinished[record.Execution] = record
		} else {
			delete(unfinished, record.Execution)
		}
		return nil
	}
	err := m.backend.CheckWritable(ctx) // Otherwise each resumed call would fail to write its outcome record.
	if err == nil {
		err = m.auditLog.VisitRecords(ctx, audit.Query{Since: since}, visitRecord)
	}
	if err != nil {
		m.addUnscanned(unscanned)
		return err
	}
	for execution, allowed := range unfinished {
		if _, wasActive := activeBeforeScan[execution]; !wasActive && !m.isActive(execution) {
			m.BeginExecution(execution, allowed.Time)
			m.resumedCalls.Go(func() { m.EndExecution(execution, m.resume(ctx, allowed)) })
		}
	}
	return nil
}
