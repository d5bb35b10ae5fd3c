package job_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

func writeFile(dir, name, content string, onConflict job.ConflictPolicy) (savedPath string, err error) {
	savedPaths, err := job.Files{name: job.Bytes(content)}.Write(dir, onConflict)
	return savedPaths[name], err
}

// assertRegularFiles compares the paths and contents of all regular files under dir with expected.
func assertRegularFiles(t *testing.T, dir string, expected map[string]string) {
	t.Helper()
	actual := map[string]string{}
	tree := os.DirFS(dir)
	testutil.RequireNoError(t, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		actual[name] = string(content)
		return err
	}))
	testutil.AssertEqual(t, actual, expected)
}

func TestWrite_AppliesConflictPolicy(t *testing.T) {
	oldFiles := job.Files{"d/a.txt": job.Bytes("old"), "same": job.Bytes("s")}
	newFiles := job.Files{"d/a.txt": job.Bytes("new"), "d/a-2.txt": job.Bytes("other"), "same": job.Bytes("s")}
	for onConflict, expected := range map[job.ConflictPolicy]map[string]string{
		job.Refuse:   {"d/a.txt": "old", "d/a-2.txt": "other", "same": "s"},
		job.KeepBoth: {"d/a.txt": "old", "d/a-2.txt": "other", "d/a-3.txt": "new", "same": "s"},
		job.Replace:  {"d/a.txt": "new", "d/a-2.txt": "other", "same": "s"},
	} {
		dir := filepath.Join(t.TempDir(), "missing", "parents")
		_, err := oldFiles.Write(dir, onConflict)
		testutil.RequireNoError(t, err)
		for range 2 { // The second iteration checks that Write is idempotent.
			savedPaths, err := newFiles.Write(dir, onConflict)
			if onConflict == job.Refuse {
				testutil.RequireErrorIs(t, err, fs.ErrExist)
			} else {
				testutil.RequireNoError(t, err)
				testutil.AssertEqual(t, expected[savedPaths["d/a.txt"]], "new")
			}
			assertRegularFiles(t, dir, expected)
		}
	}
}

func TestWrite_DoesNotFollowLinks(t *testing.T) {
	for _, onConflict := range []job.ConflictPolicy{job.Refuse, job.KeepBoth, job.Replace} {
		outputDir := t.TempDir()
		outsideDir := t.TempDir()
		insideDir := filepath.Join(outputDir, "inside")
		for _, dir := range []string{outsideDir, insideDir} {
			_, err := writeFile(dir, "canary", "original", job.Refuse)
			testutil.RequireNoError(t, err)
		}
		for link, target := range map[string]string{
			"out-dir":  outsideDir,
			"out-file": filepath.Join(outsideDir, "canary"),
			"dangling": filepath.Join(outsideDir, "new"),
			"in-dir":   "inside",
			"in-file":  "inside/canary",
		} {
			testutil.RequireNoError(t, os.Symlink(target, filepath.Join(outputDir, link)))
		}
		for _, name := range []string{
			"out-dir/canary", "out-dir/new", "out-file", "dangling", "in-dir/new", "in-file", "../escape",
		} {
			if savedPath, err := writeFile(outputDir, name, "modified", onConflict); err == nil && savedPath == name {
				t.Errorf("policy %d: expected an error or another path, got a write to %s", onConflict, name)
			}
		}
		testutil.RequireNoError(t, os.Link(filepath.Join(outsideDir, "canary"), filepath.Join(outputDir, "hard")))
		_, err := writeFile(outputDir, "hard", "modified", onConflict)
		if expectError := onConflict == job.Refuse; (err != nil) != expectError {
			t.Errorf("policy %d, hard link: expected failure to be %t, got error %v", onConflict, expectError, err)
		}
		assertRegularFiles(t, outsideDir, map[string]string{"canary": "original"})
		assertRegularFiles(t, insideDir, map[string]string{"canary": "original"})
	}
}

func FuzzWrite(f *testing.F) {
	for _, seed := range []string{"a", ".hidden", "a/b/c.txt", "../a", "/a", "a b", "-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		parentDir := t.TempDir()
		expected := map[string]string{}
		isValidPath := job.ValidatePath(name) == nil
		if isValidPath {
			expected["out/"+name] = "x"
		}
		if _, err := writeFile(filepath.Join(parentDir, "out"), name, "x", job.Refuse); (err == nil) != isValidPath {
			t.Errorf("%q: expected success to be %t, got error %v", name, isValidPath, err)
		}
		assertRegularFiles(t, parentDir, expected)
	})
}
