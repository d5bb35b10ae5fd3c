package consumer

import (
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/job"
)

const (
	maxChunkBytes = 64 * job.KiB
	// maxBufferedChunks bounds the send buffer. Live output is best effort and never blocks the job: when the
	// buffer is full it stops, and the caller gets the remainder from the stored result.
	maxBufferedChunks = 256
)

type outputChunk struct {
	stream job.Stream
	data   []byte
}

// outputSender publishes a running job's output from a separate goroutine.
type outputSender struct {
	conn                *nats.Conn
	subject, deliveryID string
	wakeup              chan struct{}
	publisher           sync.WaitGroup

	mu      sync.Mutex
	buffer  []outputChunk
	stopped bool
}

func newOutputSender(conn *nats.Conn, subject, deliveryID string) *outputSender {
	sender := &outputSender{conn: conn, subject: subject, deliveryID: deliveryID, wakeup: make(chan struct{}, 1)}
	sender.publisher.Go(sender.publishChunks)
	return sender
}

// writeOutput buffers a copy of data. It coalesces small writes that arrive faster than they are published.
func (s *outputSender) writeOutput(stream job.Stream, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return
	}
	chunkLimit := int(min(int64(maxChunkBytes), s.conn.MaxPayload()/2))
	for part := range slices.Chunk(data, chunkLimit) {
		last := len(s.buffer) - 1
		switch {
		case last >= 0 && s.buffer[last].stream == stream && len(s.buffer[last].data)+len(part) <= chunkLimit:
			s.buffer[last].data = append(s.buffer[last].data, part...)
		case len(s.buffer) < maxBufferedChunks:
			s.buffer = append(s.buffer, outputChunk{stream, slices.Clone(part)})
		default:
			s.stopPublisherLocked()
			return
		}
	}
	s.wakePublisher()
}

func (s *outputSender) wakePublisher() {
	select {
	case s.wakeup <- struct{}{}:
	default:
	}
}

// stopPublisherLocked makes publishChunks drain the buffer and return. The caller must hold s.mu.
func (s *outputSender) stopPublisherLocked() {
	if !s.stopped {
		s.stopped = true
		s.wakePublisher()
		close(s.wakeup)
	}
}

// close blocks until the buffer has been written to the connection, so that the chunks precede the result.
func (s *outputSender) close() {
	s.mu.Lock()
	s.stopPublisherLocked()
	s.mu.Unlock()
	s.publisher.Wait()
}

func (s *outputSender) publishChunks() {
	offsets := map[job.Stream]int{}
	for range s.wakeup {
		s.mu.Lock()
		chunks := s.buffer
		s.buffer = nil
		s.mu.Unlock()
		for _, chunk := range chunks {
			// The receiver detects a lost chunk as a gap in the offsets.
			_ = s.conn.PublishMsg(&nats.Msg{Subject: s.subject, Data: chunk.data, Header: nats.Header{
				jobstore.HeaderStream:   {string(chunk.stream)},
				jobstore.HeaderOffset:   {strconv.Itoa(offsets[chunk.stream])},
				jobstore.HeaderDelivery: {s.deliveryID},
			}})
			offsets[chunk.stream] += len(chunk.data)
		}
	}
}
