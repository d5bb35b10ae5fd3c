package ratelimit

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway/internal/auth"
	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/reply"
	"github.com/glovebox/glovebox/gateway/internal/storage"
)

// OpenStream provisions the stream of the rate, tenant and alert counters. Its writes are
// not synced: losing a few counted calls in a power failure costs less than an fsync per call.
func OpenStream(ctx context.Context, backend *storage.Backend, minRetention time.Duration) (jetstream.Stream, error) {
	return backend.OpenUnsyncedStream(ctx, backend.NewStreamConfig("limits", max(minRetention, MaxPeriod)))
}

// CallLimiter holds one token bucket per user and tool.
type CallLimiter struct {
	buckets *storage.Table[tokenBucket]
}

// tokenBucket represents the token count as the time at which the bucket is full again.
type tokenBucket struct {
	FullAt time.Time `json:"full"`
}

// NewCallLimiter returns a limiter on stream, which must come from OpenStream.
func NewCallLimiter(backend *storage.Backend, stream jetstream.Stream) *CallLimiter {
	buckets := backend.NewTable[tokenBucket](stream, "limits.rate")
	buckets.Optimistic = true
	return &CallLimiter{buckets: buckets}
}

// ConsumeToken counts one call of tool. It returns a RateLimited refusal if the call exceeds limit.
func (l *CallLimiter) ConsumeToken(ctx context.Context, caller auth.Identity, tool string, limit Rate) error {
	return l.buckets.Update(ctx, newBucketKey(caller, tool), func(bucket *tokenBucket) error {
		now := time.Now()
		tokenInterval := limit.Per / time.Duration(limit.Count)
		refillDelay := min(max(bucket.FullAt.Sub(now), 0), limit.Per) + tokenInterval
		if refillDelay > limit.Per {
			return reply.NewRateLimitError(refillDelay-limit.Per, "the rate limit of %s is %v for each user", tool, limit)
		}
		bucket.FullAt = now.Add(refillDelay)
		return nil
	})
}

// RefundToken undoes a ConsumeToken that succeeded.
func (l *CallLimiter) RefundToken(ctx context.Context, caller auth.Identity, tool string, limit Rate) error {
	return l.buckets.Update(ctx, newBucketKey(caller, tool), func(bucket *tokenBucket) error {
		bucket.FullAt = bucket.FullAt.Add(-limit.Per / time.Duration(limit.Count))
		return nil
	})
}

func newBucketKey(caller auth.Identity, tool string) string {
	return digest.NewSubjectToken(caller.Tenant, caller.User, tool)
}
