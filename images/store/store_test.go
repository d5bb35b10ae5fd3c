//go:build linux

package store_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/glovebox/glovebox/images/store"
	"github.com/glovebox/glovebox/internal/testutil"
)

func TestPrune_RemovesOnlyUnlockedImagesInScope(t *testing.T) {
	dir := t.TempDir()
	archivePath := filepath.Join(t.TempDir(), "image.tar")
	first := buildMarkerImage("first")
	second := buildMarkerImage("second")
	third := buildMarkerImage("third")
	worker := openStore(t, dir)
	pruner := openStore(t, dir)
	requirePruned := func(scope store.Scope, expectedIDs ...string) {
		t.Helper()
		actualIDs, err := pruner.Prune(scope)
		testutil.RequireNoError(t, err)
		testutil.RequireEqual(t, actualIDs, expectedIDs)
	}
	imageInUse := getImage(t, worker, saveImageAt(archivePath, first))
	getImage(t, worker, saveImageAt(archivePath, second))
	requirePruned(store.Unused)
	requireImage(t, imageInUse, getImageID(first), "first")

	testutil.RequireNoError(t, worker.Close())
	requirePruned(store.Superseded, getImageID(first))

	getImage(t, worker, saveImageAt(archivePath, third))
	if count := countEntries(pruner, "images"); count != 1 {
		t.Errorf("expected 1 image after a rebuild, got %d", count)
	}
	testutil.RequireNoError(t, worker.Close())
	requirePruned(store.Unused, getImageID(third))
	if count := countEntries(pruner, "images") + countEntries(pruner, "staging"); count != 0 {
		t.Errorf("expected no image or staging directories, got %d", count)
	}
	requireImage(t, getImage(t, worker, "oci-archive:"+archivePath), getImageID(third), "third")
}

func TestGet_ConcurrentWithPrune(t *testing.T) {
	dir := t.TempDir()
	image := buildMarkerImage("complete")
	server := startRegistry(t)
	ref := server.pushImage(image)
	var workers sync.WaitGroup
	for range 6 {
		s := openStore(t, dir)
		workers.Go(func() {
			for range 4 {
				actual, err := s.Get(t.Context(), ref)
				marker, _ := os.ReadFile(filepath.Join(actual.Root, markerFile))
				if err != nil || string(marker) != "complete" {
					t.Errorf("expected marker %q, got %q and error %v", "complete", marker, err)
				}
				testutil.MustSucceed(s.Close())
				if _, err := s.Prune(store.Unused); err != nil {
					t.Error(err)
				}
			}
		})
	}
	workers.Wait()
}

func TestGet_ConcurrentWorkersUnpackOnce(t *testing.T) {
	dir := t.TempDir()
	server := startRegistry(t)
	ref := server.pushImage(buildMarkerImage("once"))
	var workers sync.WaitGroup
	for range 8 {
		s := openStore(t, dir)
		workers.Go(func() {
			if _, err := s.Get(t.Context(), ref); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
	if count := server.blobDownloads.Load(); count != 2 {
		t.Errorf("expected 2 downloads (one configuration and one layer), got %d", count)
	}
}

func TestGet_RestartsInterruptedUnpack(t *testing.T) {
	s := openStore(t, t.TempDir())
	image := buildMarkerImage("complete")
	ref := saveImage(t, image)
	canceledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Get(canceledCtx, ref)
	testutil.RequireErrorIs(t, err, context.Canceled)
	testutil.RequireEqual(t, countEntries(s, "images"), 0)

	stagingPath := filepath.Join(s.Dir(), "v1/staging", strings.TrimPrefix(getImageID(image), "sha256:"))
	testutil.RequireNoError(t, os.MkdirAll(filepath.Join(stagingPath, "root/partial"), 0o700))
	actual := getImage(t, s, ref)
	requireImage(t, actual, getImageID(image), "complete")
	testutil.AssertEqual(t, describeTree(actual.Root), map[string]string{markerFile: fileModePrefix + "complete"})
}

func TestGet_WaitsForLockUntilContextIsDone(t *testing.T) {
	s := openStore(t, t.TempDir())
	image := buildMarkerImage("locked")
	ref := saveImage(t, image)
	stagingPath := filepath.Join(s.Dir(), "v1/staging", strings.TrimPrefix(getImageID(image), "sha256:"))
	testutil.RequireNoError(t, os.Mkdir(stagingPath, 0o700))
	staging := testutil.Must(os.Open(stagingPath))
	defer staging.Close()
	testutil.RequireNoError(t, syscall.Flock(int(staging.Fd()), syscall.LOCK_EX))

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := s.Get(ctx, ref)
	testutil.RequireErrorIs(t, err, context.DeadlineExceeded)

	testutil.RequireNoError(t, syscall.Flock(int(staging.Fd()), syscall.LOCK_UN))
	requireImage(t, getImage(t, s, ref), getImageID(image), "locked")
}

func TestOpen_DefaultsToEnvironmentVariable(t *testing.T) {
	dir := testutil.Must(filepath.EvalSymlinks(t.TempDir()))
	t.Setenv("GLOVEBOX_STORE", dir)
	testutil.AssertEqual(t, openStore(t, "").Dir(), dir)
}
