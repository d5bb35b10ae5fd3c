//go:build linux

package store

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"sync/atomic"

	"github.com/opencontainers/go-digest"

	"github.com/glovebox/glovebox/internal/protocol"
)

const streamBufferBytes = 1 << 20

// mountPoints must be empty directories: a symlink would redirect the mount. Parents precede children.
var mountPoints = []string{
	protocol.WorkDir, protocol.TempDir, "/proc", "/sys", "/dev", path.Dir(protocol.ToolsDir), protocol.ToolsDir,
}

// unpackImage extracts the layers of source into root, and prepares root as a container's root filesystem.
func unpackImage(ctx context.Context, root string, source imageSource) error {
	layers, err := source.listLayers()
	if err != nil {
		return err
	}
	e, err := newExtractor(root)
	if err != nil {
		return err
	}
	for i, layer := range layers {
		if err := applyLayer(ctx, e, layer, source.byteCount); err != nil {
			return fmt.Errorf("apply layer %d: %w", i+1, err)
		}
	}
	if err := e.restoreDirectoryTimes(); err != nil {
		return err
	}
	return createMountPoints(e)
}

// applyLayer extracts layer, and verifies its diffID if it has one.
func applyLayer(ctx context.Context, e *extractor, layer imageLayer, byteCount *atomic.Int64) (err error) {
	layerReader, err := layer.openStream(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, layerReader.Close()) }()
	stream := io.Reader(countingReader{layerReader, byteCount})
	digester := digest.SHA256.Digester()
	if layer.diffID != "" {
		stream = io.TeeReader(stream, digester.Hash())
	}
	stream = bufio.NewReaderSize(stream, streamBufferBytes)

	e.startLayer()
	for tarReader := tar.NewReader(stream); ctx.Err() == nil; {
		header, err := tarReader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := e.applyEntry(header, tarReader); err != nil {
			return fmt.Errorf("extract entry %q: %w", header.Name, err)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return err
	}
	if layer.diffID != "" && digester.Digest() != layer.diffID {
		return fmt.Errorf("layer digest is %s, but the image configuration lists %s", digester.Digest(), layer.diffID)
	}
	return nil
}

// createMountPoints replaces each of mountPoints with an empty directory, and replaces the hosts file.
func createMountPoints(e *extractor) error {
	for _, name := range mountPoints {
		hostPath, err := e.resolveEntryPath(name)
		if err == nil {
			err = e.removePath(hostPath)
		}
		if err == nil {
			err = makeDirectories(hostPath)
		}
		if err != nil {
			return err
		}
	}
	hostsPath, err := e.resolveEntryPath(protocol.HostsPath)
	if err != nil {
		return err
	}
	return errors.Join(e.removePath(hostsPath), writeNewFile(hostsPath, protocol.HostsFile))
}

func writeNewFile(hostPath, text string) error {
	file, err := os.OpenFile(hostPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Chmod(0o644), file.Close())
}
