//go:build linux

package store_test

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/glovebox/glovebox/images/store"
	"github.com/glovebox/glovebox/internal/testutil"
)

// markerFile is the file whose content identifies an image from buildMarkerImage.
const markerFile = "marker"

var entryModTime = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

type tarEntry struct {
	tar.Header
	content string
}

func newFileEntry(name, content string) tarEntry {
	return tarEntry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(content))}, content}
}

func newDirectoryEntry(name string) tarEntry { return newEntry(tar.TypeDir, name, "").withMode(0o755) }

func newSymlinkEntry(name, target string) tarEntry { return newEntry(tar.TypeSymlink, name, target) }

func newEntry(typeflag byte, name, target string) tarEntry {
	return tarEntry{Typeflag: typeflag, Name: name, Linkname: target, Mode: 0o666}
}

func (e tarEntry) withMode(mode int64) tarEntry {
	e.Mode = mode
	return e
}

func (e tarEntry) withOwner(uid, gid int) tarEntry {
	e.Uid = uid
	e.Gid = gid
	return e
}

func buildTar(entries []tarEntry) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, e := range entries {
		e.ModTime = entryModTime
		testutil.MustSucceed(writer.WriteHeader(&e.Header))
		testutil.Must(io.WriteString(writer, e.content))
	}
	testutil.MustSucceed(writer.Close())
	return archive.Bytes()
}

func buildImage(layers ...[]tarEntry) v1.Image {
	image := empty.Image
	for _, entries := range layers {
		data := buildTar(entries)
		openLayer := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
		layer := testutil.Must(tarball.LayerFromOpener(openLayer))
		image = testutil.Must(mutate.AppendLayers(image, layer))
	}
	return image
}

func buildMarkerImage(content string) v1.Image {
	return buildImage([]tarEntry{newFileEntry(markerFile, content)})
}

// saveImageAt writes image to path in the format of docker save, and returns its reference.
func saveImageAt(path string, image v1.Image) string {
	testutil.MustSucceed(tarball.WriteToFile(path, testutil.Must(name.NewTag("test:latest")), image))
	return "oci-archive:" + path
}

func saveImage(t *testing.T, image v1.Image) string {
	return saveImageAt(filepath.Join(t.TempDir(), "image.tar"), image)
}

func saveArchive(t *testing.T, data []byte) string {
	return "oci-archive:" + testutil.WriteTempFile(t, "image.tar", data)
}

func openStore(t *testing.T, dir string) *store.Store {
	s := testutil.Must(store.Open(dir))
	t.Cleanup(func() { testutil.MustSucceed(s.Close()) })
	return s
}

func getImage(t *testing.T, s *store.Store, ref string) store.Image {
	t.Helper()
	image, err := s.Get(t.Context(), ref)
	testutil.RequireNoError(t, err)
	return image
}

func requireImage(t *testing.T, actual store.Image, expectedID, expectedMarker string) {
	t.Helper()
	testutil.RequireEqual(t, actual.ID, expectedID)
	marker, err := os.ReadFile(filepath.Join(actual.Root, markerFile))
	testutil.RequireNoError(t, err)
	testutil.RequireEqual(t, string(marker), expectedMarker)
}

func getImageID(image v1.Image) string { return testutil.Must(image.ConfigName()).String() }

// describeTree maps each path under root to "MODE CONTENT". It omits the paths that the store adds to every image.
func describeTree(root string) map[string]string {
	descriptions := map[string]string{}
	testutil.MustSucceed(filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		testutil.MustSucceed(err)
		relativePath := testutil.Must(filepath.Rel(root, path))
		if strings.Contains(" . work tmp proc sys dev etc etc/hosts .glovebox .glovebox/bin ", " "+relativePath+" ") {
			return nil
		}
		mode := testutil.Must(d.Info()).Mode()
		descriptions[relativePath] = mode.String()
		if mode.Type() == fs.ModeSymlink {
			descriptions[relativePath] = "-> " + testutil.Must(os.Readlink(path))
		} else if mode.IsRegular() && mode&0o400 != 0 {
			descriptions[relativePath] += " " + string(testutil.Must(os.ReadFile(path)))
		}
		return nil
	}))
	return descriptions
}

func countEntries(s *store.Store, subdirectory string) int {
	return len(testutil.Must(os.ReadDir(filepath.Join(s.Dir(), "v1", subdirectory))))
}
