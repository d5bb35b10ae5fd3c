//go:build linux

package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/opencontainers/go-digest"
)

var hostPlatform = v1.Platform{OS: runtime.GOOS, Architecture: runtime.GOARCH}

// imageSource is a resolved image reference.
type imageSource struct {
	id digest.Digest
	// fingerprint is the value for refRecord.Fingerprint. Only an archive has one.
	fingerprint string
	// listLayers is called only if the image is not yet unpacked.
	listLayers func() ([]imageLayer, error)
	close      func()
	// byteCount, if not nil, counts the bytes that are read from the layers.
	byteCount *atomic.Int64
}

// imageLayer is an uncompressed tar stream.
type imageLayer struct {
	openStream func(context.Context) (io.ReadCloser, error)
	// diffID is the expected digest of the stream. It is empty for a Docker export.
	diffID digest.Digest
}

// newRecordedSource returns the source of an image that is already in the store.
func newRecordedSource(record refRecord) imageSource {
	listLayers := func() ([]imageLayer, error) {
		return nil, fmt.Errorf("image %s was pruned concurrently; try again", record.ID)
	}
	return imageSource{id: record.ID, fingerprint: record.Fingerprint, listLayers: listLayers, close: func() {}}
}

// newVerifiedLayers pairs each blob with its diff ID in rawConfig. The image ID
// is the digest of rawConfig, so it transitively covers every unpacked byte.
func newVerifiedLayers(rawConfig []byte, blobs []v1.Layer) ([]imageLayer, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(rawConfig))
	if err != nil {
		return nil, fmt.Errorf("parse the image configuration: %w", err)
	}
	if err := checkPlatform(config.OS, config.Architecture); err != nil {
		return nil, err
	}
	diffIDs := config.RootFS.DiffIDs
	if len(diffIDs) != len(blobs) {
		return nil, fmt.Errorf("image has %d layers, but its configuration lists %d diff IDs", len(blobs), len(diffIDs))
	}
	layers := make([]imageLayer, len(blobs))
	for i, blob := range blobs {
		layers[i].openStream = func(context.Context) (io.ReadCloser, error) { return blob.Uncompressed() }
		if layers[i].diffID, err = digest.Parse(diffIDs[i].String()); err != nil {
			return nil, fmt.Errorf("parse the diff ID of layer %d: %w", i+1, err)
		}
	}
	return layers, nil
}

// checkPlatform returns an error if os or arch is set and differs from the host's.
func checkPlatform(os, arch string) error {
	if os != "" && os != hostPlatform.OS || arch != "" && arch != hostPlatform.Architecture {
		return fmt.Errorf("image platform is %q, but the host platform is %s", os+"/"+arch, hostPlatform)
	}
	return nil
}
