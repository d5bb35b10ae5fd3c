//go:build linux

package store_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/glovebox/glovebox/images/store"
	"github.com/glovebox/glovebox/internal/testutil"
)

type testRegistry struct {
	*httptest.Server
	blobDownloads atomic.Int64
}

func startRegistry(t *testing.T) *testRegistry {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	r := &testRegistry{}
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/blobs/") {
			r.blobDownloads.Add(1)
		}
		handler.ServeHTTP(w, req)
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *testRegistry) pushImage(image v1.Image) string {
	reference := r.Listener.Addr().String() + "/team/image"
	testutil.MustSucceed(remote.Write(testutil.Must(name.ParseReference(reference)), image))
	return "registry:" + reference
}

func assertMissingError(t *testing.T, s *store.Store, ref string) {
	t.Helper()
	_, err := s.Get(t.Context(), ref)
	if missing, ok := errors.AsType[*store.MissingError](err); !ok || missing.Ref != ref {
		t.Errorf("expected a MissingError for %s, got %v", ref, err)
	}
}

func TestGet_RegistryResolvesTagsAndDigests(t *testing.T) {
	server := startRegistry(t)
	s := openStore(t, t.TempDir())
	first := buildMarkerImage("first")
	second := buildMarkerImage("second")
	ref := server.pushImage(first)
	digestRef := ref + "@" + testutil.Must(first.Digest()).String()
	requireImage(t, getImage(t, s, ref), getImageID(first), "first")
	assertMissingError(t, s, ref+":other")

	server.pushImage(second)
	requireImage(t, getImage(t, s, ref), getImageID(second), "second")
	requireImage(t, getImage(t, s, digestRef), getImageID(first), "first")

	server.Close()
	requireImage(t, getImage(t, s, ref), getImageID(second), "second")
	requireImage(t, getImage(t, s, digestRef), getImageID(first), "first")
}

func buildOCIArchive(t *testing.T, images ...mutate.IndexAddendum) []byte {
	dir := t.TempDir()
	nested := mutate.AppendManifests(empty.Index, images...)
	testutil.Must(layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: nested})))
	var output bytes.Buffer
	writer := tar.NewWriter(&output)
	testutil.RequireNoError(t, errors.Join(writer.AddFS(os.DirFS(dir)), writer.Close()))
	return output.Bytes()
}

func TestGet_ReadsArchiveFormats(t *testing.T) {
	image := buildMarkerImage("hello")
	otherPlatformImage := mutate.IndexAddendum{
		Add:      buildMarkerImage("other platform"),
		Platform: &v1.Platform{OS: "linux", Architecture: "mips"},
	}
	ociArchive := buildOCIArchive(t, otherPlatformImage, mutate.IndexAddendum{Add: image})
	var compressed bytes.Buffer
	gzipWriter := gzip.NewWriter(&compressed)
	testutil.Must(gzipWriter.Write(ociArchive))
	testutil.RequireNoError(t, gzipWriter.Close())
	for name, ref := range map[string]string{
		"docker": saveImage(t, image),
		"OCI":    saveArchive(t, ociArchive),
		"gzip":   saveArchive(t, compressed.Bytes()),
	} {
		t.Run(name, func(t *testing.T) {
			requireImage(t, getImage(t, openStore(t, t.TempDir()), ref), getImageID(image), "hello")
		})
	}
}

func TestGet_AcceptsLenientManifestJSON(t *testing.T) {
	image := buildMarkerImage("hello")
	// The manifest has a duplicate name, names in the wrong case, and invalid UTF-8.
	const manifest = `[{"config": "absent", "config": "config", "LAYERS": ["layer"], "x": "` + "\xff" + `"}]`
	ref := saveArchive(t, buildTar([]tarEntry{
		newFileEntry("manifest.json", manifest),
		newFileEntry("config", string(testutil.Must(image.RawConfigFile()))),
		newFileEntry("layer", string(buildTar([]tarEntry{newFileEntry(markerFile, "hello")}))),
	}))
	requireImage(t, getImage(t, openStore(t, t.TempDir()), ref), getImageID(image), "hello")
}

func TestGet_InvalidImageErrorNamesCause(t *testing.T) {
	validImage := buildMarkerImage("hello")
	validArchive := buildOCIArchive(t, mutate.IndexAddendum{Add: validImage})
	tamperedArchive := buildTar([]tarEntry{
		newFileEntry("manifest.json", `[{"Config": "config", "Layers": ["layer"]}]`),
		newFileEntry("config", string(testutil.Must(validImage.RawConfigFile()))),
		newFileEntry("layer", string(buildTar([]tarEntry{newFileEntry(markerFile, "tampered")}))),
	})
	config := testutil.Must(validImage.ConfigFile())
	config.OS = "linux"
	config.Architecture = "mips"
	twoImages := buildOCIArchive(t,
		mutate.IndexAddendum{Add: validImage}, mutate.IndexAddendum{Add: buildMarkerImage("2")})
	for expectedError, ref := range map[string]string{
		"layer digest is":          saveArchive(t, tamperedArchive),
		"truncated tar archive":    saveArchive(t, validArchive[:700]),
		"invalid or truncated tar": saveArchive(t, []byte("FROM debian\n")),
		"not an archive from":      saveArchive(t, buildTar([]tarEntry{newFileEntry("bin/sh", "")})),
		"contains 2 images":        saveArchive(t, twoImages),
		`platform is "linux/mips"`: saveImage(t, testutil.Must(mutate.ConfigFile(validImage, config))),
		"is a directory":           "oci-archive:" + t.TempDir(),
		"no such file":             "oci-archive:" + filepath.Join(t.TempDir(), "absent.tar"),
		"not a Docker image name":  "../containers",
	} {
		s := openStore(t, t.TempDir())
		_, err := s.Get(t.Context(), ref)
		testutil.AssertErrorContains(t, err, expectedError)
		testutil.AssertEqual(t, countEntries(s, "images"), 0)
	}
}

func TestGet_ExportsDockerImage(t *testing.T) {
	runDocker := func(stdin []byte, args ...string) (string, error) {
		cmd := exec.Command("docker", args...)
		cmd.Stdin = bytes.NewReader(stdin)
		output, err := cmd.Output()
		return strings.TrimSpace(string(output)), err
	}
	_, err := runDocker(nil, "version")
	testutil.RequirePrerequisite(t, "Docker", err)
	ref := "glovebox-test/" + strings.ToLower(rand.Text())
	s := openStore(t, t.TempDir())
	assertMissingError(t, s, ref)

	rootfs := buildTar([]tarEntry{newFileEntry(markerFile, ref)})
	id := testutil.Must(runDocker(rootfs, "import", "--change", "VOLUME /data", "-", ref))
	t.Cleanup(func() { testutil.Must(runDocker(nil, "rmi", ref)) })
	requireImage(t, getImage(t, s, ref), id, ref)
	if containerIDs := testutil.Must(runDocker(nil, "ps", "-aq", "--filter", "ancestor="+id)); containerIDs != "" {
		t.Errorf("expected no container after the export, got %s", containerIDs)
	}
	archivePath := filepath.Join(t.TempDir(), "saved.tar")
	testutil.Must(runDocker(nil, "save", "-o", archivePath, ref))
	savedImage := getImage(t, openStore(t, t.TempDir()), "oci-archive:"+archivePath)
	testutil.AssertEqual(t, describeTree(savedImage.Root)[markerFile], fileModePrefix+ref)

	t.Run("unreachable daemon falls back to the stored image", func(t *testing.T) {
		t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
		requireImage(t, getImage(t, openStore(t, s.Dir()), ref), id, ref)
		assertMissingError(t, s, ref+":other")
	})
}
