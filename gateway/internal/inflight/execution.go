package inflight

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/job"
)

const (
	// Live output stops after maxChunks chunks. The call's outcome is not affected.
	maxChunks     = 10_000
	maxChunkBytes = 64 << 10
	maxFollowers  = 16

	stdoutTag byte = 'o'
	stderrTag byte = 'e'
)

// Execution is a call that is running on this replica.
type Execution struct {
	ctx            context.Context
	cancel         context.CancelCauseFunc
	conn           *nats.Conn
	controlSubject string
	group          string
	done           chan struct{}
	outputReady    chan struct{}

	mu                   sync.Mutex
	chunks               [][]byte
	remainingOutputBytes int
	followerInboxes      []string
	finished             bool
}

func newExecution(ctx context.Context, conn *nats.Conn, controlSubject string, maxOutputBytes int) *Execution {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	return &Execution{
		ctx: ctx, cancel: cancel, conn: conn, controlSubject: controlSubject,
		done: make(chan struct{}), outputReady: make(chan struct{}, 1), remainingOutputBytes: maxOutputBytes,
	}
}

// Context returns the execution's context, which is independent of the request's.
func (e *Execution) Context() context.Context { return e.ctx }

// Cancel cancels the execution's context.
func (e *Execution) Cancel() { e.cancel(nil) }

// WriteOutput publishes live output to the followers, and buffers it for later ones. It never blocks on a reader.
func (e *Execution) WriteOutput(stream job.Stream, data []byte) {
	tag := stdoutTag
	if stream == job.Stderr {
		tag = stderrTag
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(data) > 0 && e.remainingOutputBytes > 0 && len(e.chunks) < maxChunks && !e.finished {
		size := min(len(data), e.remainingOutputBytes, maxChunkBytes)
		chunk := append([]byte{tag}, data[:size]...)
		data = data[size:]
		e.remainingOutputBytes -= size
		e.chunks = append(e.chunks, chunk)
		e.publishChunk(chunk, e.followerInboxes...)
	}
	select {
	case e.outputReady <- struct{}{}:
	default:
	}
}

// WaitUntilFinished passes live output to onOutput, which may be nil, until the execution is
// unregistered or ctx ends. Only one goroutine may call it.
func (e *Execution) WaitUntilFinished(ctx context.Context, onOutput job.OutputFunc) (finished bool) {
	deliveredCount := 0
	for !finished {
		select {
		case <-e.outputReady:
		case <-e.done:
			finished = true
		case <-ctx.Done():
			return false
		}
		e.mu.Lock()
		newChunks := e.chunks[deliveredCount:]
		e.mu.Unlock()
		for _, chunk := range newChunks {
			deliverChunk(chunk, onOutput)
		}
		deliveredCount += len(newChunks)
	}
	return true
}

func (e *Execution) markFinished() {
	e.Cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.finished = true
	e.publishChunk(nil, e.followerInboxes...)
	close(e.done)
}

func (e *Execution) addFollower(inbox string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, chunk := range e.chunks {
		e.publishChunk(chunk, inbox)
	}
	if e.finished {
		e.publishChunk(nil, inbox)
		return
	}
	if len(e.followerInboxes) == maxFollowers {
		// Evict the oldest follower. It has probably unsubscribed, and otherwise falls back to polling.
		e.followerInboxes = e.followerInboxes[1:]
	}
	e.followerInboxes = append(e.followerInboxes, inbox)
}

func (e *Execution) publishChunk(chunk []byte, inboxes ...string) {
	for _, inbox := range inboxes {
		_ = e.conn.Publish(inbox, chunk) // If the message is lost, the follower falls back to polling.
	}
}

// deliverChunk passes the data of a tagged chunk to onOutput. It ignores an empty chunk and a nil onOutput.
func deliverChunk(chunk []byte, onOutput job.OutputFunc) {
	switch {
	case onOutput == nil || len(chunk) == 0:
	case chunk[0] == stderrTag:
		onOutput(job.Stderr, chunk[1:])
	default:
		onOutput(job.Stdout, chunk[1:])
	}
}
