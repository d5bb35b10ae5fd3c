//go:build linux

package store

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/opencontainers/go-digest"
	"golang.org/x/sys/unix"
)

// maxIndexDepth is the maximum nesting depth of the OCI indexes in an archive.
const maxIndexDepth = 4

// manifestOptions accept the same manifests as Docker's lenient JSON decoder.
var manifestOptions = json.JoinOptions(
	json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// archiveManifest lists the archive members of one image. It is an element of Docker's manifest.json.
type archiveManifest struct {
	Config string
	Layers []string
}

// resolveArchive resolves archivePath, which is ref without its "oci-archive:" prefix.
func (s *Store) resolveArchive(ref, archivePath string, previous refRecord) (imageSource, error) {
	var stat unix.Stat_t
	if err := unix.Stat(archivePath, &stat); errors.Is(err, fs.ErrNotExist) {
		return imageSource{}, &MissingError{Ref: ref, Cause: &os.PathError{Op: "open", Path: archivePath, Err: err}}
	}
	fingerprint := fmt.Sprint(stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())
	if fingerprint == previous.Fingerprint && s.hasImage(previous.ID) {
		return newRecordedSource(previous), nil
	}
	archive, err := openTarFile(archivePath, filepath.Join(s.dir, stagingDir))
	if err != nil {
		return imageSource{}, fmt.Errorf("open image %q: %w", ref, err)
	}
	manifest, err := findManifest(archive)
	var rawConfig []byte
	if err == nil {
		rawConfig, err = archive.readMember(manifest.Config)
	}
	if err != nil {
		archive.Close()
		return imageSource{}, fmt.Errorf("read image %q: %w", ref, err)
	}
	return imageSource{
		id:          digest.FromBytes(rawConfig),
		fingerprint: fingerprint,
		listLayers:  func() ([]imageLayer, error) { return listArchiveLayers(archive, manifest, rawConfig) },
		close:       archive.Close,
	}, nil
}

func listArchiveLayers(archive *tarFile, manifest archiveManifest, rawConfig []byte) ([]imageLayer, error) {
	blobs := make([]v1.Layer, len(manifest.Layers))
	for i, name := range manifest.Layers {
		member, err := archive.findMember(name)
		if err != nil {
			return nil, err
		}
		if blobs[i], err = partial.CompressedToLayer(compressedBlob{section: member}); err != nil {
			return nil, err
		}
	}
	return newVerifiedLayers(rawConfig, blobs)
}

// findManifest returns the only image in Docker's manifest.json or, without that file, in an OCI index.json.
func findManifest(archive *tarFile) (archiveManifest, error) {
	var manifests []archiveManifest
	err := readJSONMember(archive, "manifest.json", &manifests)
	if errors.Is(err, fs.ErrNotExist) {
		manifests, err = listIndexManifests(archive, "index.json", maxIndexDepth)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return archiveManifest{}, fmt.Errorf("not an archive from `docker save` or of an OCI layout: %w", err)
	case err != nil:
		return archiveManifest{}, err
	case len(manifests) != 1:
		return archiveManifest{}, fmt.Errorf(
			"archive contains %d images for %s; save exactly one", len(manifests), hostPlatform)
	}
	return manifests[0], nil
}

// listIndexManifests returns the images for hostPlatform in the OCI index indexName and its nested indexes.
func listIndexManifests(archive *tarFile, indexName string, remainingDepth int) ([]archiveManifest, error) {
	if remainingDepth == 0 {
		return nil, fmt.Errorf("archive indexes exceed the maximum nesting depth of %d", maxIndexDepth)
	}
	var index v1.IndexManifest
	if err := readJSONMember(archive, indexName, &index); err != nil {
		return nil, err
	}
	var manifests []archiveManifest
	var visitedDigests []v1.Hash
	for _, entry := range index.Manifests {
		isOtherPlatform := entry.Platform != nil && !entry.Platform.Satisfies(hostPlatform)
		if isOtherPlatform || slices.Contains(visitedDigests, entry.Digest) {
			continue
		}
		visitedDigests = append(visitedDigests, entry.Digest)
		if entry.MediaType.IsIndex() {
			nestedManifests, err := listIndexManifests(archive, getBlobPath(entry), remainingDepth-1)
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, nestedManifests...)
			continue
		}
		var ociManifest v1.Manifest
		if err := readJSONMember(archive, getBlobPath(entry), &ociManifest); err != nil {
			return nil, err
		}
		manifest := archiveManifest{Config: getBlobPath(ociManifest.Config)}
		for _, layer := range ociManifest.Layers {
			manifest.Layers = append(manifest.Layers, getBlobPath(layer))
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

func getBlobPath(descriptor v1.Descriptor) string {
	return path.Join("blobs", descriptor.Digest.Algorithm, descriptor.Digest.Hex)
}

func readJSONMember(archive *tarFile, name string, target any) error {
	data, err := archive.readMember(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, target, manifestOptions); err != nil {
		return fmt.Errorf("decode archive member %q: %w", name, err)
	}
	return nil
}
