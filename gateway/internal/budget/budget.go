// Package budget bounds the memory that a replica spends on requests. A request that does not fit waits,
// and no user or tenant can make all others wait. It trusts the identities and sizes that it is given.
package budget

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/glovebox/glovebox/gateway/internal/auth"
)

// maxSmallBytes is the largest reservation that never waits behind a large one.
const maxSmallBytes = 256 << 10

// Budget is a replica's memory, in three pools. To avoid a deadlock, a request
// reserves from them in the order of the fields, and at most once from each.
type Budget struct {
	// Requests holds request bodies, and Responses the data that is being sent. Both can wait for a slow client.
	Requests, Responses *Pool
	// Codec holds the copies that decoding and encoding make. It never waits for a client.
	Codec *Pool
}

// New divides totalBytes among the pools.
func New(totalBytes int64) Budget {
	return Budget{Requests: newPool(totalBytes / 2), Responses: newPool(totalBytes / 4), Codec: newPool(totalBytes / 4)}
}

// Pool is a weighted semaphore, of which a user can hold a half and a tenant three quarters.
type Pool struct {
	smallBytes, largeBytes int64

	mu     sync.Mutex
	shares map[shareKey]*share
}

// shareKey identifies the share of a user, of a tenant if user is empty, or of all tenants if both are.
type shareKey struct {
	isSmall      bool
	tenant, user string
}

// share exists only while a request holds or waits for a part of it.
type share struct {
	semaphore *semaphore.Weighted
	refCount  int
}

func newPool(totalBytes int64) *Pool {
	return &Pool{smallBytes: totalBytes / 8, largeBytes: totalBytes - totalBytes/8, shares: map[shareKey]*share{}}
}

// Reserve blocks until size bytes are free for owner, or until ctx ends. A size above
// a share takes that whole share. release is never nil, and may be called repeatedly.
func (p *Pool) Reserve(ctx context.Context, owner auth.Identity, size int64) (release func(), err error) {
	isSmall := size <= maxSmallBytes
	capacity := p.largeBytes
	if isSmall {
		capacity = p.smallBytes
	}
	var releases []func()
	release = sync.OnceFunc(func() {
		for _, releaseShare := range releases {
			releaseShare()
		}
	})
	for _, level := range []struct {
		key      shareKey
		capacity int64
	}{
		{shareKey{isSmall, owner.Tenant, owner.User}, capacity / 2},
		{shareKey{isSmall, owner.Tenant, ""}, capacity * 3 / 4},
		{shareKey{isSmall, "", ""}, capacity},
	} {
		weight := min(size, level.capacity)
		current := p.retainShare(level.key, level.capacity)
		if err := current.semaphore.Acquire(ctx, weight); err != nil {
			p.dropShare(level.key)
			release()
			return release, err
		}
		releases = append(releases, func() {
			current.semaphore.Release(weight)
			p.dropShare(level.key)
		})
	}
	return release, nil
}

func (p *Pool) retainShare(key shareKey, capacity int64) *share {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shares[key] == nil {
		p.shares[key] = &share{semaphore: semaphore.NewWeighted(capacity)}
	}
	p.shares[key].refCount++
	return p.shares[key]
}

func (p *Pool) dropShare(key shareKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shares[key].refCount--; p.shares[key].refCount == 0 {
		delete(p.shares, key)
	}
}
