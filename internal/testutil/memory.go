package testutil

import (
	"runtime"
	"testing"
	"weak"
)

// AssertCopyCount fails the test if operation allocates more than maxCopies times size bytes, rounded down.
// It counts the allocations of the whole process, so the test must not be parallel.
func AssertCopyCount(t testing.TB, size, maxCopies int, operation func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	operation()
	runtime.ReadMemStats(&after)
	if actual := int(after.TotalAlloc-before.TotalAlloc) / size; actual > maxCopies {
		t.Errorf("expected at most %d allocated copies of %d bytes, got %d", maxCopies, size, actual)
	}
}

// WaitUntilCollected runs the garbage collector until it has collected the target of pointer.
func WaitUntilCollected(t testing.TB, description string, pointer weak.Pointer[byte]) {
	t.Helper()
	WaitUntil(t, description+" is collected", func() bool {
		runtime.GC()
		return pointer.Value() == nil
	})
}
