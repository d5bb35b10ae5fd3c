//go:build linux

package store_test

import (
	"archive/tar"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/glovebox/glovebox/internal/testutil"
)

const (
	fileModePrefix = "-rw-r--r-- "
	directoryMode  = "drwxr-xr-x"
)

func TestUnpack_AppliesLayers(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	for name, test := range map[string]struct {
		layers   [][]tarEntry
		expected map[string]string
	}{
		"later layers replace entries of any type": {
			[][]tarEntry{
				{newFileEntry("a", "1"), newFileEntry("b/c", "1"), newFileEntry("d", "1")},
				{newFileEntry("a", "2"), newFileEntry("b", "2"), newDirectoryEntry("d")},
			},
			map[string]string{"a": fileModePrefix + "2", "b": fileModePrefix + "2", "d": directoryMode},
		},
		"whiteout removes a directory": {
			[][]tarEntry{{newFileEntry("a/b", "1"), newFileEntry("c", "1")}, {newFileEntry(".wh.a", "")}},
			map[string]string{"c": fileModePrefix + "1"},
		},
		"opaque whiteout keeps entries of the same layer in any order": {
			[][]tarEntry{
				{newFileEntry("a/old", "1"), newFileEntry("a/b/old", "1")},
				{newFileEntry("a/b/new", "2"), newFileEntry("a/.wh..wh..opq", ""), newFileEntry("a/new", "2")},
			},
			map[string]string{
				"a": directoryMode, "a/b": directoryMode,
				"a/b/new": fileModePrefix + "2", "a/new": fileModePrefix + "2",
			},
		},
		"replacing a file does not change its hard link": {
			[][]tarEntry{{newFileEntry("a", "1"), newEntry(tar.TypeLink, "b", "a")}, {newFileEntry("a", "2")}},
			map[string]string{"a": fileModePrefix + "2", "b": fileModePrefix + "1"},
		},
		"absolute symlinks resolve inside the root": {
			[][]tarEntry{
				{newDirectoryEntry("run"), newSymlinkEntry("var/run", "/run")},
				{newFileEntry("var/run/a", "1")},
			},
			map[string]string{
				"run": directoryMode, "run/a": fileModePrefix + "1", "var": directoryMode, "var/run": "-> /run",
			},
		},
		"setuid bits, devices, FIFOs and world-writable bits are dropped": {
			[][]tarEntry{{
				newFileEntry("su", "1").withMode(0o6755),
				newDirectoryEntry("sticky").withMode(0o1777),
				newFileEntry("writable", "1").withMode(0o666),
				newEntry(tar.TypeChar, "char", ""),
				newEntry(tar.TypeBlock, "block", ""),
				newEntry(tar.TypeFifo, "fifo", ""),
			}},
			map[string]string{"su": "-rwxr-xr-x 1", "sticky": directoryMode, "writable": fileModePrefix + "1"},
		},
		"permissions of the job's UID are preserved": {
			[][]tarEntry{{
				newFileEntry("shadow", "1").withMode(0o640),
				newFileEntry("owner", "1").withMode(0o600).withOwner(1000, 0),
				newFileEntry("group", "1").withMode(0o750).withOwner(0, 1000),
				newDirectoryEntry("root").withMode(0o700),
				newDirectoryEntry("readonly").withMode(0o555),
				newFileEntry("readonly/a", "1").withMode(0o444),
			}},
			map[string]string{
				"shadow": "--w-------", "owner": fileModePrefix + "1", "group": "-rwxr-xr-x 1",
				"root": "drwx------", "readonly": directoryMode, "readonly/a": "-r--r--r-- 1",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := getImage(t, openStore(t, t.TempDir()), saveImage(t, buildImage(test.layers...))).Root
			testutil.AssertEqual(t, describeTree(root), test.expected)
		})
	}
}

func TestStore_WorksAsNonRootUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as a non-root user")
	}
	const unpackTest = "TestUnpack_AppliesLayers"
	const pruneTest = "TestPrune_RemovesOnlyUnlockedImagesInScope"
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^("+unpackTest+"|"+pruneTest+")$")
	cmd.Dir = "/"
	cmd.Env = []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	output, err := cmd.CombinedOutput()
	testutil.AssertContains(t, string(output), "--- PASS: "+unpackTest, "--- PASS: "+pruneTest)
	testutil.RequireNoError(t, err)
}

func TestUnpack_EntriesCannotEscapeRoot(t *testing.T) {
	outside := t.TempDir()
	canary := filepath.Join(outside, "canary")
	testutil.RequireNoError(t, os.WriteFile(canary, []byte("intact"), 0o600))
	expectedTree := describeTree(outside)
	expectedMode := testutil.Must(os.Stat(outside)).Mode()
	traversal := strings.Repeat("../", 20)
	for name, layers := range map[string][][]tarEntry{
		"dot-dot":                 {{newFileEntry(traversal+canary, "x")}},
		"absolute":                {{newFileEntry(canary, "x")}},
		"through a link":          {{newSymlinkEntry("l", outside), newFileEntry("l/canary", "x")}},
		"through a relative link": {{newSymlinkEntry("l", traversal+outside), newFileEntry("l/new", "x")}},
		"onto a link":             {{newSymlinkEntry("l", canary)}, {newFileEntry("l", "x")}},
		"directory onto a link": {
			{newSymlinkEntry("l", outside), newDirectoryEntry("l").withMode(0o700)},
		},
		"directory becomes a link": {
			{newFileEntry("l/a", "x"), newSymlinkEntry("l", outside), newFileEntry("l/canary", "x")},
		},
		"hard link": {{newEntry(tar.TypeLink, "h", traversal+canary)}},
		"hard link through link": {
			{newSymlinkEntry("l", outside), newEntry(tar.TypeLink, "h", "l/canary")},
		},
		"hard link to a link": {
			{newSymlinkEntry("l", canary), newEntry(tar.TypeLink, "h", "l"), newFileEntry("h", "x")},
		},
		"whiteout through a link": {{newSymlinkEntry("l", outside)}, {newFileEntry("l/.wh.canary", "")}},
		"opaque through a link":   {{newSymlinkEntry("l", outside)}, {newFileEntry("l/.wh..wh..opq", "")}},
		"whiteout of the parent":  {{newFileEntry(".wh...", "")}},
		"link loop":               {{newSymlinkEntry("l", "l"), newFileEntry("l/a", "x")}},
		"mount points as links": {
			{newSymlinkEntry("etc", outside), newSymlinkEntry("tmp", outside), newSymlinkEntry(".glovebox", outside)},
		},
		"hosts as a link": {{newSymlinkEntry("etc/hosts", canary)}},
	} {
		t.Run(name, func(t *testing.T) {
			s := openStore(t, t.TempDir())
			_, err := s.Get(t.Context(), saveImage(t, buildImage(layers...)))
			if diff := cmp.Diff(expectedTree, describeTree(outside)); diff != "" {
				t.Fatalf("files outside the root changed (Get returned %v; -expected +actual):\n%s", err, diff)
			}
			var stat syscall.Stat_t
			testutil.RequireNoError(t, syscall.Stat(canary, &stat))
			testutil.AssertEqual(t, stat.Nlink, 1)
			testutil.AssertEqual(t, testutil.Must(os.Stat(outside)).Mode(), expectedMode)
			if count := countEntries(s, "images") + countEntries(s, "staging"); err != nil && count != 0 {
				t.Errorf("expected no directories after a rejected image, got %d", count)
			}
		})
	}
}

func TestUnpack_CreatesMountPointsAndPreservesModTimes(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	parent := t.TempDir()
	image := buildImage([]tarEntry{
		newSymlinkEntry("tmp", "/var/tmp"), newFileEntry("work", ""), newSymlinkEntry("proc", "/"),
		newSymlinkEntry("etc/hosts", "/nowhere"), newDirectoryEntry("lib"), newFileEntry("lib/os.py", ""),
	})
	root := getImage(t, openStore(t, filepath.Join(parent, "new/store")), saveImage(t, image)).Root
	for _, name := range []string{"work", "tmp", "proc", "sys", "dev", ".glovebox/bin"} {
		for path := filepath.Join(root, name); path != parent; path = filepath.Dir(path) {
			if mode := testutil.Must(os.Lstat(path)).Mode().String(); mode != directoryMode {
				t.Errorf("expected %s to have mode %s, got %s", path, directoryMode, mode)
			}
		}
	}
	const expectedPrefix = fileModePrefix + "127.0.0.1\tlocalhost glovebox\n"
	if hosts := describeTree(filepath.Join(root, "etc"))["hosts"]; !strings.HasPrefix(hosts, expectedPrefix) {
		t.Errorf("expected /etc/hosts to start with %q, got %q", expectedPrefix, hosts)
	}
	for _, name := range []string{"lib", "lib/os.py"} {
		if modTime := testutil.Must(os.Stat(filepath.Join(root, name))).ModTime(); !modTime.Equal(entryModTime) {
			t.Errorf("expected %s to have mtime %v, got %v", name, entryModTime, modTime)
		}
	}
}
