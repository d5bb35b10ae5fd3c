// Package frame is the protocol between the host and the guest, which serves
// one container. The host stops trusting the guest once it has sent it a job,
// so every frame has a bounded size.
//
// A frame is a kind byte, a big-endian 32-bit length and a payload.
//
//	host                      guest
//	Hello, Setup      ──►
//	                  ◄──     Hello, Ready                  (the host then verifies the container)
//	File, Data...     ──►                                   (once for each input file)
//	Checkpoint        ──►                                   (before the first of several cases)
//	                  ◄──     File, Data..., Done
//	Prepare, Data...  ──►                                   (from here on, once for each step)
//	                  ◄──     Done                          (the host then reads the cgroup's counters)
//	Start             ──►
//	                  ◄──     Stdout, Stderr
//	Stop              ──►
//	                  ◄──     Exit                          (the host reads the counters again)
//	Collect           ──►
//	                  ◄──     File, Data..., Skipped, Done
//	Reset             ──►                                   (between two cases)
//	                  ◄──     Done
//
// The guest may send SetupError instead of Ready, and RuntimeError instead of any
// later frame. It exits when the connection closes.
//
// The native engine's supervisor reads Hello and a SupervisorConfig from stdin,
// and sends its own Hello on its request socket.
package frame

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

// Kind identifies the type of a frame's payload.
type Kind byte

// The frame kinds. A kind that shares its name with a Message type carries that message.
const (
	KindSetup Kind = iota + 1
	KindReady
	KindFile
	KindData // a chunk of the preceding File's content or Prepare's stdin
	KindStart
	KindPrepare
	KindCollect
	KindStdout
	KindStderr
	KindStop // kills the running step
	KindExit
	KindSkipped // text that names an omitted output file and the reason
	KindDone
	KindSetupError // text that gives the reason why setup failed
	KindRuntimeError
	KindHello
	KindCheckpoint
	KindReset // returns the container to its Checkpoint
)

const (
	// MaxPayload is the maximum payload size. It fits the largest Start.Argv.
	MaxPayload = 1 << 20
	// ChunkSize is the maximum amount of file or stream data that a sender puts in one frame.
	ChunkSize  = 256 << 10
	headerSize = 5
)

// Conn reads and writes frames. One goroutine may read while another writes.
type Conn struct {
	reader  *bufio.Reader
	writer  *bufio.Writer
	payload []byte
}

// NewConn buffers rw in both directions; nothing is sent until Flush.
func NewConn(rw io.ReadWriter) *Conn {
	return &Conn{reader: bufio.NewReader(rw), writer: bufio.NewWriter(rw)}
}

// Read returns the next frame. The payload is valid until the next Read.
func (c *Conn) Read() (Kind, []byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(c.reader, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > MaxPayload {
		return 0, nil, fmt.Errorf("read frame: payload size exceeds the limit of %d bytes", MaxPayload)
	}
	if int(size) > cap(c.payload) {
		c.payload = make([]byte, size, max(int(size), 2*cap(c.payload)))
	}
	c.payload = c.payload[:size]
	if _, err := io.ReadFull(c.reader, c.payload); err != nil {
		return 0, nil, err
	}
	return Kind(header[0]), c.payload, nil
}

// HasBufferedInput reports whether bytes have been received that Read has not returned.
func (c *Conn) HasBufferedInput() bool { return c.reader.Buffered() > 0 }

// Write buffers a frame. Flush returns any write error.
func (c *Conn) Write(kind Kind, payload []byte) {
	header := append(c.writer.AvailableBuffer(), byte(kind))
	_, _ = c.writer.Write(binary.BigEndian.AppendUint32(header, uint32(len(payload))))
	_, _ = c.writer.Write(payload)
}

// WriteMessage buffers a frame whose payload is the encoded message.
func (c *Conn) WriteMessage(kind Kind, message Message) {
	var encoder codec
	message.visitFields(&encoder)
	c.Write(kind, encoder.data)
}

// Flush sends the buffered frames.
func (c *Conn) Flush() error { return c.writer.Flush() }
