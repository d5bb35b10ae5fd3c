package reply

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/glovebox/glovebox/internal/largebuffer"
)

// FileOpener returns a reader of the named file of an outcome. Its error matches fs.ErrNotExist if there is none.
type FileOpener func(ctx context.Context, name string) (io.ReadSeeker, error)

// Lazy is a Response whose files may have no Content: OpenFile reads one from storage.
// It counts against the replica's memory limit until Close.
type Lazy struct {
	Response
	openFile FileOpener
	release  func()
}

// NewLazy returns a response that reads its files with openFile, and calls release when it is closed.
// A nil openFile means that the files have their Content.
func NewLazy(response Response, openFile FileOpener, release func()) Lazy {
	return Lazy{Response: response, openFile: openFile, release: release}
}

// Close releases the response's memory reservation. Repeated calls have no effect.
func (l Lazy) Close() {
	if l.release != nil {
		l.release()
	}
}

// OpenFile returns a reader of one of l.Files. The error matches fs.ErrNotExist if name is not among them.
func (l Lazy) OpenFile(ctx context.Context, name string) (io.ReadSeeker, error) {
	if l.openFile != nil {
		return l.openFile(ctx, name)
	}
	index := slices.IndexFunc(l.Files, func(file File) bool { return file.Name == name })
	if index < 0 {
		return nil, fs.ErrNotExist
	}
	return bytes.NewReader(l.Files[index].Content), nil
}

// ReadFile returns the content of file, which is one of l.Files.
func (l Lazy) ReadFile(ctx context.Context, file File) ([]byte, error) {
	if l.openFile == nil {
		return file.Content, nil
	}
	reader, err := l.openFile(ctx, file.Name)
	if err != nil {
		return nil, fmt.Errorf("open a file of the outcome: %w", err)
	}
	content := largebuffer.Make(file.Size)[:file.Size]
	if _, err := io.ReadFull(reader, content); err != nil {
		return nil, fmt.Errorf("read a file of the outcome: %w", err)
	}
	return content, nil
}

// LoadFiles returns the response with the Content of every file.
func (l Lazy) LoadFiles(ctx context.Context) (_ Response, err error) {
	response := l.Response
	response.Files = slices.Clone(l.Files)
	for i, file := range l.Files {
		if response.Files[i].Content, err = l.ReadFile(ctx, file); err != nil {
			return Response{}, err
		}
	}
	return response, nil
}
