package testutil

import (
	"testing"
	"time"
)

// DefaultTimeout bounds a wait for an event that normally happens much sooner.
const DefaultTimeout = time.Minute

const pollInterval = 10 * time.Millisecond

// WaitUntil polls condition until it returns true, and stops the test after DefaultTimeout.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	if !Poll(DefaultTimeout, pollInterval, condition) {
		t.Fatalf("timed out after %v waiting until %s", DefaultTimeout, description)
	}
}

// Poll calls condition every interval, and reports whether it returned true within timeout.
func Poll(timeout, interval time.Duration, condition func() bool) bool {
	deadline := time.Now().Add(timeout)
	for !condition() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(interval)
	}
	return true
}

// Receive returns the next value from channel, and stops the test after DefaultTimeout.
func Receive[T any](t testing.TB, channel <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(DefaultTimeout):
		t.Fatalf("timed out after %v waiting to receive from the channel", DefaultTimeout)
	}
	return value
}
