package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/glovebox/glovebox/internal/largebuffer"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
)

const (
	// transferTimeout bounds each exchange with a guest while no step runs.
	transferTimeout = 2 * time.Minute
	// maxGuestPathBytes is Linux's PATH_MAX.
	maxGuestPathBytes = 4096
)

// runTransfer calls exchangeFrames. It disconnects the guest after transferTimeout,
// or stopGracePeriod after ctx is done.
func (c *verifiedContainer) runTransfer(ctx context.Context, exchangeFrames func() error) error {
	timer := time.AfterFunc(transferTimeout, c.Disconnect)
	defer timer.Stop()
	defer context.AfterFunc(ctx, func() { timer.Reset(stopGracePeriod) })()
	return exchangeFrames()
}

func writeData(conn *frame.Conn, content []byte) {
	for chunk := range slices.Chunk(content, frame.ChunkSize) {
		conn.Write(frame.KindData, chunk)
	}
}

func writeFiles(conn *frame.Conn, files job.Files) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		conn.WriteMessage(frame.KindFile, &frame.File{Name: name, Size: int64(len(files[name]))})
		writeData(conn, files[name])
	}
}

// replyHandler bounds and consumes the frames that precede a Done frame. Its zero value accepts none.
type replyHandler struct {
	maxBytes     int64
	maxFileCount int
	addFile      func(header frame.File, content []byte)
	addWarning   func(text string)
}

// receiveReply sends the buffered request, and reads the untrusted guest's reply up to its Done frame.
func receiveReply(conn *frame.Conn, handler replyHandler) (isComplete bool, err error) {
	_ = conn.Flush() // If the guest has exited, the reads below return the cause.
	for {
		kind, payload, err := conn.Read()
		switch {
		case err != nil:
			return false, err
		case kind == frame.KindDone:
			done, err := frame.Decode[frame.Done](payload)
			return !done.Incomplete, err
		case kind == frame.KindSkipped && handler.addWarning != nil:
			handler.addWarning(string(payload))
			continue
		case kind != frame.KindFile:
			return false, decodeUnexpectedFrame(kind, payload)
		}
		header, err := frame.Decode[frame.File](payload)
		if err != nil || header.Size < 0 || header.Size > handler.maxBytes || handler.maxFileCount == 0 ||
			len(header.Name) > maxGuestPathBytes {
			return false, errInvalidFrame
		}
		handler.maxBytes -= header.Size
		handler.maxFileCount--
		content, err := readFileContent(conn, header.Size)
		if err != nil {
			return false, err
		}
		handler.addFile(header, content)
	}
}

func readFileContent(conn *frame.Conn, size int64) ([]byte, error) {
	content := largebuffer.Make(int(size))
	for int64(len(content)) < size {
		kind, chunk, err := conn.Read()
		if err != nil {
			return nil, err
		}
		if kind != frame.KindData || int64(len(content)+len(chunk)) > size {
			return nil, errInvalidFrame
		}
		content = append(content, chunk...)
	}
	return content, nil
}

// decodeUnexpectedFrame returns the error that a RuntimeError frame reports, and errInvalidFrame for any other.
func decodeUnexpectedFrame(kind frame.Kind, payload []byte) error {
	failure, err := frame.Decode[frame.RuntimeError](payload)
	errno := syscall.Errno(failure.Errno)
	switch {
	case err != nil || kind != frame.KindRuntimeError:
		return errInvalidFrame
	case failure.FrameKind == frame.KindFile:
		return fmt.Errorf("guest failed to write a file: %w", errno)
	case failure.FrameKind == frame.KindStart && errno == syscall.ETIMEDOUT:
		return fmt.Errorf("the worker or its caller stopped reading the program's output: %w", errno)
	default:
		return fmt.Errorf("guest failed while handling frame %v: %w", failure.FrameKind, errno)
	}
}
