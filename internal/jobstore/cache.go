package jobstore

import (
	"sync"
	"time"

	"github.com/glovebox/glovebox/job"
)

const (
	// bodyCacheTTL is enough for an idle reader. A body that waits in a backlog is read from its bucket instead.
	bodyCacheTTL = 500 * time.Millisecond
	// maxCachedBytes bounds the total size of the bodies in a cache.
	maxCachedBytes = 256 * job.MiB
)

// bodyCache passes a body that has been stored as an object to a reader in the same process, which then shares
// the writer's bytes instead of downloading a copy. It never replaces storage. A nil *bodyCache holds nothing.
type bodyCache struct {
	mu         sync.Mutex
	bodies     map[bodyKey][][]byte
	totalBytes job.Size
}

type bodyKey struct{ bucketName, objectName string }

// addBody holds parts for bodyCacheTTL, if they fit.
func (c *bodyCache) addBody(key bodyKey, parts [][]byte) {
	if c == nil {
		return
	}
	c.takeBody(key) // The name of a deleted object can be used again.
	c.mu.Lock()
	defer c.mu.Unlock()
	if totalBytes := c.totalBytes + sumSizes(parts); totalBytes <= maxCachedBytes {
		c.totalBytes = totalBytes
		c.bodies[key] = parts
		time.AfterFunc(bodyCacheTTL, func() { c.takeBody(key) })
	}
}

func (c *bodyCache) hasBody(key bodyKey) bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bodies[key] != nil
}

// takeBody removes a body and returns its parts, or nil if c does not hold it.
func (c *bodyCache) takeBody(key bodyKey) [][]byte {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	parts := c.bodies[key]
	delete(c.bodies, key)
	c.totalBytes -= sumSizes(parts)
	return parts
}
