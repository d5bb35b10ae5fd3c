//go:build linux

package store

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/google/go-containerregistry/pkg/v1/partial"
	"golang.org/x/sys/unix"
)

// maxMetadataBytes is the maximum size of a manifest or an image configuration.
const maxMetadataBytes = 8 << 20

// tarFile gives random access to the members of a tar archive.
type tarFile struct {
	file    *os.File
	members map[string]*io.SectionReader
}

// compressedBlob adapts section so that go-containerregistry detects its compression and decompresses it.
// Decompression calls only Compressed, so the embedded interface stays nil.
type compressedBlob struct {
	partial.CompressedLayer
	section *io.SectionReader
}

// Compressed returns a new reader from the start of b.section.
func (b compressedBlob) Compressed() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(b.section, 0, b.section.Size())), nil
}

// openTarFile opens and indexes archivePath. A compressed archive is first decompressed into tempDir.
func openTarFile(archivePath, tempDir string) (*tarFile, error) {
	file, err := os.Open(archivePath)
	if err != nil {
		return nil, err
	}
	archive := &tarFile{file: file}
	if err = archive.indexMembers(); err != nil && len(archive.members) == 0 {
		if err = archive.decompressFile(tempDir); err == nil {
			err = archive.indexMembers()
		}
	}
	if err != nil {
		archive.Close()
		return nil, fmt.Errorf("invalid or truncated tar archive: %w", err)
	}
	return archive, nil
}

// decompressFile replaces t.file with a decompressed copy, which is an unnamed temporary file in tempDir.
func (t *tarFile) decompressFile(tempDir string) error {
	compressed := t.file
	info, err := compressed.Stat()
	if err != nil {
		return err
	}
	layer, err := partial.CompressedToLayer(compressedBlob{section: io.NewSectionReader(compressed, 0, info.Size())})
	if err != nil {
		return err
	}
	decompressed, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer decompressed.Close()
	tempFile, err := os.OpenFile(tempDir, os.O_RDWR|unix.O_TMPFILE, 0o600)
	if err != nil {
		return err
	}
	defer compressed.Close()
	t.file = tempFile
	if _, err := io.Copy(tempFile, decompressed); err != nil {
		return err
	}
	_, err = tempFile.Seek(0, io.SeekStart)
	return err
}

func (t *tarFile) indexMembers() error {
	t.members = map[string]*io.SectionReader{}
	linkTargets := map[string]string{} // `docker save` stores a repeated layer as a link.
	for reader := tar.NewReader(t.file); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		offset, err := t.file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		switch name := path.Clean(header.Name); header.Typeflag {
		case tar.TypeReg:
			t.members[name] = io.NewSectionReader(t.file, offset, header.Size)
		case tar.TypeSymlink:
			linkTargets[name] = path.Join(path.Dir(name), header.Linkname)
		case tar.TypeLink:
			linkTargets[name] = path.Clean(header.Linkname)
		}
	}
	for name, target := range linkTargets {
		t.members[name] = t.members[target]
	}
	return nil
}

func (t *tarFile) findMember(name string) (*io.SectionReader, error) {
	member := t.members[path.Clean(name)]
	if member == nil {
		return nil, fmt.Errorf("find archive member %q: %w", name, fs.ErrNotExist)
	}
	return member, nil
}

func (t *tarFile) readMember(name string) ([]byte, error) {
	member, err := t.findMember(name)
	if err != nil {
		return nil, err
	}
	if member.Size() > maxMetadataBytes {
		return nil, fmt.Errorf("archive member %q has %d bytes, the limit is %d", name, member.Size(), maxMetadataBytes)
	}
	return io.ReadAll(io.NewSectionReader(member, 0, member.Size()))
}

// Close closes the archive file, which invalidates the readers from findMember.
func (t *tarFile) Close() { _ = t.file.Close() }
