package testutil

import (
	"os"
	"path/filepath"
	"testing"
)

// WriteTempFile writes content to a file in a new temporary directory, and returns its path.
func WriteTempFile[T ~string | ~[]byte](t testing.TB, name string, content T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	RequireNoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
