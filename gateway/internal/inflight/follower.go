package inflight

import (
	"sync"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
)

const (
	// privateBufferBytes is the live output that every follower may buffer.
	privateBufferBytes = 64 << 10
	// sharedBufferBytes bounds what all of a replica's followers buffer beyond that.
	sharedBufferBytes = 32 << 20
)

// followerBuffer holds the live output that a follower has not read. If a chunk does not
// fit, the live output ends there, so that slow readers cannot exhaust the replica's memory.
type followerBuffer struct {
	sharedBytes *semaphore.Weighted
	// ready signals a new chunk or the end of the execution.
	ready chan struct{}

	mu     sync.Mutex
	chunks [][]byte
	// bufferedBytes includes the chunks that are being delivered.
	bufferedBytes        int64
	isClosed, hasEndMark bool
}

func (b *followerBuffer) addMessage(message *nats.Msg) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := int64(len(message.Data))
	switch {
	case size == 0:
		b.hasEndMark = true
	case b.isClosed || !b.sharedBytes.TryAcquire(countSharedBytes(b.bufferedBytes+size)-countSharedBytes(b.bufferedBytes)):
		b.isClosed = true
	default:
		b.chunks = append(b.chunks, message.Data)
		b.bufferedBytes += size
	}
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

// drainChunks calls visit for each buffered chunk, and reports whether the execution's final message has arrived.
func (b *followerBuffer) drainChunks(visit func(chunk []byte)) (hasEndMark bool) {
	b.mu.Lock()
	chunks, drainedBytes, hasEndMark := b.chunks, b.bufferedBytes, b.hasEndMark
	b.chunks, b.hasEndMark = nil, false
	b.mu.Unlock()
	for _, chunk := range chunks {
		visit(chunk)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sharedBytes.Release(countSharedBytes(b.bufferedBytes) - countSharedBytes(b.bufferedBytes-drainedBytes))
	b.bufferedBytes -= drainedBytes
	return hasEndMark
}

// close discards the buffered chunks and all later ones.
func (b *followerBuffer) close() {
	b.mu.Lock()
	b.isClosed = true
	b.mu.Unlock()
	b.drainChunks(func([]byte) {})
}

func countSharedBytes(bufferedBytes int64) int64 { return max(0, bufferedBytes-privateBufferBytes) }
