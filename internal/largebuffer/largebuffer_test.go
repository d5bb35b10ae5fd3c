package largebuffer

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"testing"
	"weak"

	"github.com/glovebox/glovebox/internal/testutil"
)

const largeSize = 2 * minGarbageBytes

// garbageSink makes an allocation escape to the heap.
var garbageSink []byte

func TestMake_CollectsPreviousBufferAndExposesNoStaleBytes(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100_000)) // The runtime starts no collection.
	var previous weak.Pointer[byte]
	for range 3 {
		buffer := Make(largeSize)
		testutil.AssertEqual(t, []int{len(buffer), cap(buffer)}, []int{0, largeSize})
		testutil.AssertEqual(t, previous.Value() == nil, true)
		buffer = buffer[:largeSize]
		testutil.AssertEqual(t, bytes.Count(buffer, []byte{0}), largeSize)
		for index := 0; index < largeSize; index += 4096 {
			buffer[index] = 1
		}
		previous = weak.Make(&buffer[0])
	}
}

func TestMake_DoesNotCollectIfGCIsOff(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	previous := weak.Make(&Make(largeSize)[:1][0])
	garbageSink = Make(largeSize)
	garbageSink = nil
	LimitGarbage()
	testutil.AssertEqual(t, previous.Value() == nil, false)
}

func TestReclaim_CollectsOnlyForLargeBuffer(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100_000))
	dropped := weak.Make(&Make(largeSize)[:1][0])
	Reclaim(minGarbageBytes - 1)
	testutil.AssertEqual(t, dropped.Value() == nil, false)
	Reclaim(largeSize)
	testutil.AssertEqual(t, dropped.Value() == nil, true)
}

func TestReadAll_AllocatesOnceAndToleratesWrongSize(t *testing.T) {
	content := bytes.Repeat([]byte("01234567"), largeSize/8)
	testutil.AssertCopyCount(t, len(content), 1, func() {
		actual := testutil.Must(ReadAll(bytes.NewReader(content), len(content)))
		testutil.AssertEqual(t, bytes.Equal(actual, content), true)
	})
	for _, expectedSize := range []int{0, 1, 9_000} {
		testutil.AssertEqual(t, testutil.Must(ReadAll(bytes.NewReader(content[:5_000]), expectedSize)), content[:5_000])
	}
}

func TestLimitGarbage_BoundsGarbageBesideLargeBuffer(t *testing.T) {
	const chunkSize = 1 << 20
	buffer := Make(4 * minGarbageBytes)
	runtime.GC()
	for range 3 * minGarbageBytes / chunkSize {
		garbageSink = make([]byte, chunkSize)
		LimitGarbage()
		if actual := readHeapStats().newBytes; actual > minGarbageBytes+chunkSize {
			t.Fatalf("expected at most %d bytes of garbage, got %d", minGarbageBytes+chunkSize, actual)
		}
	}
	runtime.KeepAlive(buffer)
}

func TestIsWorthCollecting_SparesHeapThatIsCostlyToScan(t *testing.T) {
	stats := heapStats{scannableBytes: 1 << 30, isGCEnabled: true}
	testutil.AssertEqual(t, stats.isWorthCollecting(512<<20), false)
	testutil.AssertEqual(t, stats.isWorthCollecting(2<<30), true)
}
