// Package testutil holds the assertions and waits that all tests share. A
// Require function stops the test on failure; an Assert function continues it.
package testutil

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Must returns value, and panics if err is not nil. It is for set-up code.
func Must[T any](value T, err error) T {
	MustSucceed(err)
	return value
}

// MustSucceed panics if err is not nil. It is for set-up code that has no testing.TB.
func MustSucceed(err error) {
	if err != nil {
		panic(err)
	}
}

// RequireNoError stops the test if err is not nil.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// RequireErrorIs stops the test unless errors.Is(err, expected).
func RequireErrorIs(t testing.TB, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Fatalf("expected error %q, got %v", expected, err)
	}
}

// AssertErrorContains fails the test unless err is not nil and its message contains every substring.
func AssertErrorContains(t testing.TB, err error, substrings ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("expected an error containing %q, got nil", substrings)
		return
	}
	AssertContains(t, err.Error(), substrings...)
}

// AssertContains fails the test unless text contains every substring.
func AssertContains(t testing.TB, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("expected substring %q, got:\n%.4000s", substring, text)
		}
	}
}

// AssertEqual fails the test unless actual equals expected, as cmp.Equal defines it.
func AssertEqual[T any](t testing.TB, actual, expected T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(expected, actual, options...); diff != "" {
		t.Errorf("values differ (-expected +actual):\n%.4000s", diff)
	}
}

// RequireEqual is AssertEqual, but stops the test on failure.
func RequireEqual[T any](t testing.TB, actual, expected T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(expected, actual, options...); diff != "" {
		t.Fatalf("values differ (-expected +actual):\n%.4000s", diff)
	}
}

// RequirePrerequisite skips the test if err is not nil. In CI it fails the test instead.
func RequirePrerequisite(t testing.TB, prerequisite string, err error) {
	t.Helper()
	switch {
	case err == nil:
	case os.Getenv("CI") != "":
		t.Fatalf("requires %s: %v", prerequisite, err)
	default:
		t.Skipf("requires %s: %v", prerequisite, err)
	}
}
