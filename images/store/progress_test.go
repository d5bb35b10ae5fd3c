//go:build linux

package store_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/internal/testutil"
)

func TestGet_LogsOnlyTheFirstUnpack(t *testing.T) {
	s := openStore(t, t.TempDir())
	var log strings.Builder
	s.Logger = slog.New(slog.NewTextHandler(&log, nil))
	ref := saveImageAt(filepath.Join(t.TempDir(), "image.tar"), buildMarkerImage(strings.Repeat("x", 3<<20)))
	getImage(t, s, ref)
	testutil.AssertContains(t, log.String(),
		`msg="unpacking image" image=`+ref, `msg="image unpacked" image=`+ref+" mib=3")
	log.Reset()
	getImage(t, s, ref)
	testutil.AssertEqual(t, log.String(), "")
}

func TestGet_LogsPeriodicallyUntilImageIsUnpacked(t *testing.T) {
	s := openStore(t, t.TempDir())
	var log strings.Builder
	s.Logger = slog.New(slog.NewTextHandler(&log, nil))
	image := buildMarkerImage("content")
	ref := saveImageAt(filepath.Join(t.TempDir(), "image.tar"), image)
	// Another worker holds this lock while it unpacks the image.
	stagingPath := filepath.Join(s.Dir(), "v1/staging", strings.TrimPrefix(getImageID(image), "sha256:"))
	testutil.MustSucceed(os.Mkdir(stagingPath, 0o700))
	staging := testutil.Must(os.Open(stagingPath))
	defer staging.Close()
	testutil.MustSucceed(unix.Flock(int(staging.Fd()), unix.LOCK_EX))

	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
		defer cancel()
		_, err := s.Get(ctx, ref)
		testutil.AssertErrorContains(t, err, "unpack image")
	})
	testutil.AssertEqual(t, strings.Count(log.String(), "still unpacking image"), 2)
}
