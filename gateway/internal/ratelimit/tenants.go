package ratelimit

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/job"
)

// slackDivisor sets the part of a limit that a replica reserves in advance, so that most calls need no request.
const slackDivisor = 1000

// Replicas identifies this replica, and detects that another has stopped.
type Replicas interface {
	ReplicaID() string
	IsReplicaDown(ctx context.Context, replicaID string) bool
}

// TenantLimiter limits each tenant's unfinished jobs, and the bytes of its inputs and outcomes.
// What a replica has reserved stops counting when that replica is down.
type TenantLimiter struct {
	records    *storage.Table[tenantRecord]
	replicas   Replicas
	maxJobs    int
	quotaBytes atomic.Int64
	retention  time.Duration

	mu      sync.Mutex
	tenants map[string]*tenantState
}

// tenantState is one tenant's usage on this replica.
type tenantState struct {
	mu sync.Mutex
	// used counts the unfinished calls, and reserved is this replica's entry in the tenant's record.
	used, reserved Usage
	// unsavedBytes is the size of the outcomes that the record does not count yet.
	unsavedBytes int64
	isRemoved    bool
}

// NewTenantLimiter returns a limiter on stream, which must come from OpenStream. Outcomes count for retention.
func NewTenantLimiter(
	backend *storage.Backend, stream jetstream.Stream, replicas Replicas, limit Usage, retention time.Duration,
) *TenantLimiter {
	records := backend.NewTable[tenantRecord](stream, "limits.tenants")
	records.Optimistic = true
	l := &TenantLimiter{
		records: records, replicas: replicas, maxJobs: limit.Jobs, retention: retention, tenants: map[string]*tenantState{},
	}
	l.RaiseQuota(limit.Bytes)
	return l
}

// RaiseQuota sets the limit on each tenant's bytes, unless that would lower it. Calls must not be concurrent.
func (l *TenantLimiter) RaiseQuota(quotaBytes int64) {
	l.quotaBytes.Store(max(quotaBytes, l.quotaBytes.Load()))
}

func (l *TenantLimiter) getLimit() Usage { return Usage{l.maxJobs, l.quotaBytes.Load()} }

func (l *TenantLimiter) getSlack() Usage {
	return Usage{l.maxJobs / slackDivisor, l.quotaBytes.Load() / slackDivisor}
}

// Acquire adds usage to tenant, or returns a refusal if that would exceed a limit.
func (l *TenantLimiter) Acquire(ctx context.Context, tenant string, usage Usage) error {
	if usage.Bytes > l.quotaBytes.Load() {
		return reply.Refuse(job.InvalidArgs, "the call's input of %v exceeds the tenant's storage quota of %v",
			job.Size(usage.Bytes), job.Size(l.quotaBytes.Load()))
	}
	state := l.lockTenant(tenant)
	defer state.mu.Unlock()
	state.used = state.used.Add(usage)
	if state.used.Add(Usage{Bytes: state.unsavedBytes}).isWithin(state.reserved) {
		return nil
	}
	// The write ignores cancellation, which could otherwise leak a reservation.
	_, err := l.saveState(context.WithoutCancel(ctx), tenant, state, usage, l.getSlack())
	if err != nil {
		state.used = state.used.subtract(usage)
	}
	return err
}

// Adopt is Acquire for a call that is already running. It ignores the limits, and Flush stores the usage.
func (l *TenantLimiter) Adopt(tenant string, usage Usage) {
	state := l.lockTenant(tenant)
	defer state.mu.Unlock()
	state.used = state.used.Add(usage)
}

// Release removes usage from tenant, and counts an outcome of storedBytes. After an error, Flush repeats the write.
// isOverQuota means that the tenant's outcomes alone exceed its quota.
func (l *TenantLimiter) Release(
	ctx context.Context, tenant string, usage Usage, storedBytes int64,
) (isOverQuota bool, err error) {
	state := l.lockTenant(tenant)
	defer state.mu.Unlock()
	state.used = state.used.subtract(usage)
	state.unsavedBytes += storedBytes
	required := state.used.Add(Usage{Bytes: state.unsavedBytes})
	if required.Bytes <= state.reserved.Bytes && state.reserved.isWithin(required.Add(l.getSlack()).Add(l.getSlack())) {
		return false, nil
	}
	return l.saveState(ctx, tenant, state, Usage{}, l.getSlack())
}

// Flush stores each tenant's exact usage, which returns what was reserved in advance. Call it periodically.
func (l *TenantLimiter) Flush(ctx context.Context) error {
	l.mu.Lock()
	tenants := slices.Collect(maps.Keys(l.tenants))
	l.mu.Unlock()
	for _, tenant := range tenants {
		if err := l.flushTenant(ctx, tenant); err != nil {
			return err
		}
	}
	return nil
}

func (l *TenantLimiter) flushTenant(ctx context.Context, tenant string) error {
	state := l.lockTenant(tenant)
	defer state.mu.Unlock()
	if state.reserved != state.used || state.unsavedBytes > 0 {
		if _, err := l.saveState(ctx, tenant, state, Usage{}, Usage{}); err != nil {
			return err
		}
	}
	if state.isRemoved = state.used == (Usage{}); state.isRemoved {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.tenants, tenant)
	}
	return nil
}

// lockTenant returns the state of tenant, whose mutex the caller must unlock.
func (l *TenantLimiter) lockTenant(tenant string) *tenantState {
	for {
		l.mu.Lock()
		if l.tenants[tenant] == nil {
			l.tenants[tenant] = &tenantState{}
		}
		state := l.tenants[tenant]
		l.mu.Unlock()
		state.mu.Lock()
		if !state.isRemoved {
			return state
		}
		state.mu.Unlock()
	}
}

// saveState reserves state.used, and as much of slack as the limits allow. It refuses only if a limit
// is exceeded that requested, the newest part of state.used, counts against.
func (l *TenantLimiter) saveState(
	ctx context.Context, tenant string, state *tenantState, requested, slack Usage,
) (isOverQuota bool, err error) {
	var reserved Usage
	err = l.records.Update(ctx, digest.NewSubjectToken(tenant), func(record *tenantRecord) error {
		record.addStoredBytes(state.unsavedBytes, l.retention)
		if record.Reservations == nil {
			record.Reservations = map[string]Usage{}
		}
		record.Reservations[l.replicas.ReplicaID()] = state.used
		if l.checkLimits(record, requested) != nil {
			maps.DeleteFunc(record.Reservations, func(replicaID string, _ Usage) bool {
				return l.replicas.IsReplicaDown(ctx, replicaID)
			})
		}
		if err := l.checkLimits(record, requested); err != nil {
			return err
		}
		free := l.getLimit().subtract(record.sumUsage())
		reserved = state.used.Add(Usage{max(0, min(slack.Jobs, free.Jobs)), max(0, min(slack.Bytes, free.Bytes))})
		record.Reservations[l.replicas.ReplicaID()] = reserved
		maps.DeleteFunc(record.Reservations, func(_ string, usage Usage) bool { return usage == Usage{} })
		isOverQuota = record.sumStoredBytes() > l.quotaBytes.Load()
		return nil
	})
	if err != nil {
		return false, err
	}
	state.reserved = reserved
	state.unsavedBytes = 0
	return isOverQuota, nil
}

func (l *TenantLimiter) checkLimits(record *tenantRecord, requested Usage) error {
	switch excess := record.sumUsage().subtract(l.getLimit()); {
	case requested.Jobs > 0 && excess.Jobs > 0:
		return reply.NewRateLimitError(time.Second,
			"the tenant has reached its limit of %d jobs that are waiting or running", l.maxJobs)
	case requested.Bytes > 0 && excess.Bytes > 0:
		// The inputs of unfinished calls are deleted soon, so only an excess without them needs an expiry.
		retryAfter := time.Second
		if storedExcess := record.sumStoredBytes() + requested.Bytes - l.quotaBytes.Load(); storedExcess > 0 {
			retryAfter = max(retryAfter, record.computeExpiryDelay(storedExcess))
		}
		return reply.NewRateLimitError(retryAfter,
			"the tenant has reached its storage quota of %v; an outcome counts against it for %v",
			job.Size(l.quotaBytes.Load()), l.retention)
	}
	return nil
}
