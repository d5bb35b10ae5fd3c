// Package largebuffer allocates the buffers that hold large files, and bounds the garbage that accumulates beside
// them. It trusts its callers to bound each size.
//
// The Go runtime lets garbage grow to the size of the live heap, so each 100 MiB buffer would cost 200 MiB. But a
// buffer has no pointers, and adds nothing to the work of a collection. This package therefore starts a collection
// whenever the memory to gain is large compared with the memory to scan, unless GOGC is off.
package largebuffer

import (
	"bytes"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"unsafe"
)

const (
	// minGarbageBytes is the smallest gain that justifies a collection.
	minGarbageBytes = 16 << 20
	// minGarbageRatio is the smallest ratio of the gain to the scannable memory. The runtime's own is at least 1.
	minGarbageRatio = 2
	// clearChunkBytes bounds a call of clear, which cannot be preempted and so would block a collection.
	clearChunkBytes = 256 << 10
)

// Make returns an empty slice with the given capacity. Before a large allocation, it collects
// the buffers that are no longer in use, so that their memory is reused.
func Make(capacity int) []byte {
	if capacity < minGarbageBytes {
		return make([]byte, 0, capacity)
	}
	before := readHeapStats()
	mayCollect := before.isWorthCollecting(uint64(capacity))
	if mayCollect {
		runtime.GC()
	}
	buffer := allocateUninitialized(capacity)
	after := readHeapStats()
	if mayCollect && after.freeBytes >= minGarbageBytes && after.retainedBytes > before.retainedBytes+minGarbageBytes {
		debug.FreeOSMemory() // The free memory was too fragmented for buffer, and would stay resident beside it.
	}
	adviseHugePages(buffer)
	for chunk := range slices.Chunk(buffer, clearChunkBytes) {
		clear(chunk)
	}
	return buffer[:0]
}

// allocateUninitialized returns size bytes that have not been written. The built-in
// make can clear its result, which would fault it in before adviseHugePages.
func allocateUninitialized(size int) []byte {
	var builder strings.Builder
	builder.Grow(size)
	builder.WriteByte(0)
	return unsafe.Slice(unsafe.StringData(builder.String()), size)
}

// ReadAll is io.ReadAll with a single allocation, if reader has at most expectedSize bytes. Zero means unknown.
func ReadAll(reader io.Reader, expectedSize int) ([]byte, error) {
	if expectedSize == 0 {
		return io.ReadAll(reader)
	}
	buffer := bytes.NewBuffer(Make(expectedSize + bytes.MinRead))
	_, err := buffer.ReadFrom(reader)
	return buffer.Bytes(), err
}

// Reclaim runs a collection if that is worth releasedBytes, the size of the buffers that the caller has dropped.
func Reclaim(releasedBytes int64) {
	if releasedBytes >= minGarbageBytes && readHeapStats().isWorthCollecting(uint64(releasedBytes)) {
		runtime.GC()
	}
}

// LimitGarbage runs a collection if enough has been allocated since the last one.
// Call it for each chunk of a transfer that allocates its chunks.
func LimitGarbage() {
	if stats := readHeapStats(); stats.isWorthCollecting(stats.newBytes) {
		runtime.GC()
	}
}
