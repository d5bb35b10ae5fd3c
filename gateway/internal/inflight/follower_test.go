package inflight

import (
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/glovebox/glovebox/internal/testutil"
)

func TestFollowerBuffer_SlowReaderIsBoundedAndLeavesNoGap(t *testing.T) {
	const chunkBytes = privateBufferBytes / 2
	sharedBytes := semaphore.NewWeighted(3 * chunkBytes)
	countBufferedChunks := func(buffer *followerBuffer) (count int) {
		buffer.drainChunks(func([]byte) { count++ })
		return count
	}
	fillBuffer := func() *followerBuffer {
		buffer := &followerBuffer{sharedBytes: sharedBytes}
		for range 10 {
			buffer.addMessage(&nats.Msg{Data: make([]byte, chunkBytes)})
		}
		return buffer
	}
	first, second := fillBuffer(), fillBuffer()
	testutil.AssertEqual(t, countBufferedChunks(second), 2)
	second.addMessage(&nats.Msg{Data: []byte("after the gap")})
	testutil.AssertEqual(t, countBufferedChunks(second), 0)
	first.close()
	testutil.AssertEqual(t, countBufferedChunks(fillBuffer()), 5)
}
