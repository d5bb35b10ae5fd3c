// Package cfb reads the Compound File Binary container ([MS-CFB]) and the binary
// Office formats that use it: DOC, XLS, PPT and embedded OLE objects.
//
// The input is untrusted. The readers index slices with offsets from the file
// and rely on Go's bounds checks, so they must run under failure.CatchPanic.
package cfb

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/richardlehane/mscfb"

	"github.com/glovebox/glovebox/parser/internal/document"
)

// Storage is a directory of streams and child storages in a compound file. Names are case-insensitive.
type Storage struct {
	streams  map[string]*mscfb.File
	children map[string]*Storage
	// fileBytes is the size of the compound file, and so an upper bound on the size of a stream.
	fileBytes int64
}

// StorageReader detects the format of storage and parses it into doc. Package parser implements it.
type StorageReader func(doc *document.Document, storage *Storage) error

// Open reads the directory of a compound file, and returns its root storage.
func Open(data []byte) (*Storage, error) {
	reader, err := mscfb.New(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("read the compound file directory of the Office or Outlook file: %w", err)
	}
	root := &Storage{fileBytes: int64(len(data))}
	for _, file := range reader.File[1:] {
		parent := root
		for _, name := range file.Path {
			parent = parent.getOrCreateChild(name)
		}
		if parent.streams == nil {
			parent.streams = map[string]*mscfb.File{}
		}
		parent.streams[strings.ToLower(file.Name)] = file
	}
	return root, nil
}

func (s *Storage) getOrCreateChild(name string) *Storage {
	name = strings.ToLower(name)
	if s.children[name] == nil {
		if s.children == nil {
			s.children = map[string]*Storage{}
		}
		s.children[name] = &Storage{fileBytes: s.fileBytes}
	}
	return s.children[name]
}

// FindChild returns the child storage with the given name, or nil.
func (s *Storage) FindChild(name string) *Storage { return s.children[strings.ToLower(name)] }

// ListChildren returns the child storages whose lower-case name starts with prefix, sorted by name.
func (s *Storage) ListChildren(prefix string) (children []*Storage) {
	for _, name := range slices.Sorted(maps.Keys(s.children)) {
		if strings.HasPrefix(name, prefix) {
			children = append(children, s.children[name])
		}
	}
	return children
}

// HasStream reports whether s has a stream with the given name.
func (s *Storage) HasStream(name string) bool { return s.streams[strings.ToLower(name)] != nil }

// ReadStream returns the content of the first stream in names that exists.
func (s *Storage) ReadStream(names ...string) ([]byte, error) {
	for _, name := range names {
		file := s.streams[strings.ToLower(name)]
		if file == nil {
			continue
		}
		if file.Size < 0 || file.Size > s.fileBytes {
			return nil, fmt.Errorf("stream %q declares %d bytes, but the file has %d", name, file.Size, s.fileBytes)
		}
		data := make([]byte, file.Size)
		if _, err := io.ReadFull(io.NewSectionReader(file, 0, file.Size), data); err != nil {
			return nil, fmt.Errorf("stream %q is truncated: %w", name, err)
		}
		return data, nil
	}
	return nil, fmt.Errorf("stream %q is missing", names[0])
}
