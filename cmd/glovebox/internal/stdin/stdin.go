// Package stdin reads the command's stdin without consuming it, so that the bytes which a
// job does not read remain for the next reader, such as a shell's "while read" loop. It does
// not trust the size of the input.
package stdin

import (
	"context"
	"io"
	"os"
	"time"
)

// pollInterval is the delay between the checks of WaitForState.
const pollInterval = 5 * time.Millisecond

// State describes how much of the input is available without consuming any.
type State int

// The states of a Source.
const (
	// Idle is an open pipe or socket with no data.
	Idle State = iota
	// Partial is an open pipe that has data and free capacity.
	Partial
	// Overflowing means that the input exceeds what can be buffered, so the state may never become Complete.
	Overflowing
	// Complete means that ReadAll needs to consume nothing, or that consuming cannot be avoided.
	Complete
)

// ReadFunc reads reader to EOF, and fails if the input is too large.
type ReadFunc func(reader io.Reader) ([]byte, error)

// Source is the input of one job.
type Source interface {
	// State does not block.
	State() State
	// Peek returns at most maxBytes from the start of an input that is not Complete. It consumes nothing.
	Peek(maxBytes int) ([]byte, error)
	// ReadAll blocks until EOF and returns the whole input. It consumes the input unless the state is Complete.
	ReadAll() ([]byte, error)
	// Consume discards the first byteCount bytes that ReadAll returned, unless ReadAll has consumed them.
	Consume(byteCount int64) error
}

// Open returns the Source for file. A regular file is Overflowing if it has more than maxBytes left.
func Open(file *os.File, maxBytes int64, read ReadFunc) Source {
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		if offset, err := file.Seek(0, io.SeekCurrent); err == nil {
			return &fileSource{file: file, offset: offset, isTooLarge: info.Size()-offset > maxBytes, read: read}
		}
	case info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0:
		return openStream(file, info.Mode()&os.ModeSocket != 0, read)
	}
	return NewConsumingSource(file, read)
}

// WaitForState polls source until isExpected accepts its state or ctx is done, and returns the last state.
func WaitForState(ctx context.Context, source Source, isExpected func(State) bool) State {
	for {
		state := source.State()
		if isExpected(state) || ctx.Err() != nil {
			return state
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

// NewConsumingSource returns a Source that is always Complete, and whose ReadAll consumes reader.
func NewConsumingSource(reader io.Reader, read ReadFunc) Source { return consumingSource{reader, read} }

type consumingSource struct {
	reader io.Reader
	read   ReadFunc
}

// State implements Source.
func (consumingSource) State() State { return Complete }

// Peek implements Source.
func (consumingSource) Peek(int) ([]byte, error) { return nil, nil }

// ReadAll implements Source.
func (s consumingSource) ReadAll() ([]byte, error) { return s.read(s.reader) }

// Consume implements Source.
func (consumingSource) Consume(int64) error { return nil }
