package ratelimit

import (
	"maps"
	"slices"
	"time"
)

// expirySlotCount is the number of expiry times by which a tenant's stored bytes are grouped.
const expirySlotCount = 48

// Usage is an amount of what a TenantLimiter limits.
type Usage struct {
	Jobs  int   `json:"jobs,omitzero"`
	Bytes int64 `json:"bytes,omitzero"`
}

// Add returns the sum of u and other.
func (u Usage) Add(other Usage) Usage { return Usage{u.Jobs + other.Jobs, u.Bytes + other.Bytes} }

func (u Usage) subtract(other Usage) Usage { return Usage{u.Jobs - other.Jobs, u.Bytes - other.Bytes} }

func (u Usage) isWithin(limit Usage) bool { return u.Jobs <= limit.Jobs && u.Bytes <= limit.Bytes }

// tenantRecord is the stored usage of one tenant.
type tenantRecord struct {
	// Reservations covers the unfinished calls of each replica, by replica id.
	Reservations map[string]Usage `json:"reservations,omitempty"`
	// StoredBytes is the size of the outcomes, by the Unix time at which they have expired.
	StoredBytes map[int64]int64 `json:"stored,omitempty"`
}

// addStoredBytes counts size bytes that expire after retention, and removes the bytes that have expired.
func (r *tenantRecord) addStoredBytes(size int64, retention time.Duration) {
	now := time.Now()
	maps.DeleteFunc(r.StoredBytes, func(expiry, _ int64) bool { return expiry <= now.Unix() })
	if size == 0 {
		return
	}
	if r.StoredBytes == nil {
		r.StoredBytes = map[int64]int64{}
	}
	slot := max(time.Second, retention/expirySlotCount)
	r.StoredBytes[now.Add(retention).Truncate(slot).Add(slot).Unix()] += size
}

func (r *tenantRecord) sumStoredBytes() (total int64) {
	for _, size := range r.StoredBytes {
		total += size
	}
	return total
}

func (r *tenantRecord) sumUsage() Usage {
	total := Usage{Bytes: r.sumStoredBytes()}
	for _, reservation := range r.Reservations {
		total = total.Add(reservation)
	}
	return total
}

// computeExpiryDelay returns the time until size stored bytes have expired, or 0 if fewer are stored.
func (r *tenantRecord) computeExpiryDelay(size int64) time.Duration {
	for _, expiry := range slices.Sorted(maps.Keys(r.StoredBytes)) {
		if size -= r.StoredBytes[expiry]; size <= 0 {
			return time.Until(time.Unix(expiry, 0))
		}
	}
	return 0
}
