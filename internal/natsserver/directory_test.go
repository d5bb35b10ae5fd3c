package natsserver

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
)

func TestCreateTemporaryDirectory_RemovesOnlyOwnStaleDirectories(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	createDirectory := func(name string, fileNames ...string) string {
		path := filepath.Join(parent, name)
		testutil.RequireNoError(t, os.MkdirAll(filepath.Join(path, "jetstream"), 0o700))
		for _, fileName := range fileNames {
			testutil.RequireNoError(t, os.WriteFile(filepath.Join(path, fileName), nil, 0o600))
		}
		return path
	}
	livePath, removeLive, err := createTemporaryDirectory()
	testutil.RequireNoError(t, err)
	defer func() { testutil.RequireNoError(t, removeLive()) }()
	unrelatedPath := createDirectory("unrelated", lockFileName, markerFileName)
	linkPath := filepath.Join(parent, temporaryPrefix+"link")
	testutil.RequireNoError(t, os.Symlink(unrelatedPath, linkPath))
	expected := map[string]bool{
		createDirectory(temporaryPrefix+"killed", lockFileName, markerFileName): false,
		createDirectory(temporaryPrefix+"starting", lockFileName):               true,
		createDirectory(temporaryPrefix + "unlocked"):                           true,

		livePath: true, linkPath: true, filepath.Join(unrelatedPath, "jetstream"): true,
	}
	foreignPath := createDirectory(temporaryPrefix+"foreign", lockFileName, markerFileName)
	expected[foreignPath] = os.Chown(foreignPath, os.Geteuid()+1, -1) == nil

	_, remove, err := createTemporaryDirectory()
	testutil.RequireNoError(t, err)
	defer func() { testutil.RequireNoError(t, remove()) }()
	actual := map[string]bool{}
	for path := range expected {
		_, err := os.Lstat(path)
		actual[path] = err == nil
	}
	testutil.AssertEqual(t, actual, expected)
}
