// Package inflight tracks the calls that are executing on this replica, and
// implements the protocol with which other replicas cancel them, follow their
// live output and detect that the replica is down.
//
// It trusts every publisher on the control subjects. It bounds the output that it buffers.
package inflight

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
)

// The messages on an execution's control subject. The replies to controlFollow are output chunks, each with a stream
// tag as its first byte, and then one empty message. The reply to controlPing is empty if the execution has ended.
const (
	controlCancel = "cancel"
	controlFollow = "follow"
	controlPing   = "ping"
)

const defaultPingTimeout = 100 * time.Millisecond

// ErrShuttingDown is returned by Register after Close, and is the cause of a cancellation by Close.
var ErrShuttingDown = errors.New("the gateway is shutting down")

// Registry holds one replica's executions.
type Registry struct {
	// PingTimeout bounds the request of IsReplicaDown and IsExecuting.
	PingTimeout time.Duration

	conn                   *nats.Conn
	baseSubject, replicaID string
	subscription           *nats.Subscription
	followerBytes          *semaphore.Weighted

	mu         sync.Mutex
	executions map[string]*Execution
	closed     bool
	active     sync.WaitGroup
}

// NewRegistry subscribes to a new replica's control subjects, baseSubject.REPLICA.*.
func NewRegistry(conn *nats.Conn, baseSubject string) (*Registry, error) {
	r := &Registry{
		PingTimeout:   defaultPingTimeout,
		conn:          conn,
		baseSubject:   baseSubject,
		replicaID:     rand.Text(),
		executions:    map[string]*Execution{},
		followerBytes: semaphore.NewWeighted(sharedBufferBytes),
	}
	subject := r.FormatControlSubject(r.replicaID + ".*")
	var err error
	if r.subscription, err = conn.Subscribe(subject, r.handleControlMessage); err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	return r, nil
}

// ReplicaID returns this replica's random id.
func (r *Registry) ReplicaID() string { return r.replicaID }

// FormatControlSubject returns the control subject of executionName, which has the form REPLICA.ID.
func (r *Registry) FormatControlSubject(executionName string) string {
	return r.baseSubject + "." + executionName
}

// Register adds an execution that buffers up to maxOutputBytes of live output. Its context
// has the values of ctx but not its cancellation. group is for CancelGroup. The caller must call Unregister.
func (r *Registry) Register(ctx context.Context, controlSubject, group string, maxOutputBytes int) (*Execution, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, ErrShuttingDown
	}
	execution := newExecution(ctx, r.conn, controlSubject, maxOutputBytes)
	execution.group = group
	r.executions[controlSubject] = execution
	r.active.Add(1)
	return execution, nil
}

// Unregister removes execution, and notifies its waiter and its followers that it has ended.
func (r *Registry) Unregister(execution *Execution) {
	defer r.active.Done()
	r.mu.Lock()
	delete(r.executions, execution.controlSubject)
	r.mu.Unlock()
	execution.markFinished()
}

// IsClosed reports whether Close has been called.
func (r *Registry) IsClosed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.closed
}

// Close rejects new executions and waits until all are unregistered. It cancels them when ctx ends.
func (r *Registry) Close(ctx context.Context) error {
	r.mu.Lock()
	alreadyClosed := r.closed
	r.closed = true
	r.mu.Unlock()

	stop := context.AfterFunc(ctx, r.cancelExecutions)
	defer stop()
	r.active.Wait()
	if alreadyClosed || r.conn.IsClosed() {
		return nil
	}
	return r.subscription.Unsubscribe()
}

func (r *Registry) cancelExecutions() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, execution := range r.executions {
		execution.cancel(ErrShuttingDown)
	}
}

// CancelGroup cancels this replica's executions of group, with cause.
func (r *Registry) CancelGroup(group string, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, execution := range r.executions {
		if execution.group == group {
			execution.cancel(cause)
		}
	}
}

func (r *Registry) getExecution(controlSubject string) *Execution {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.executions[controlSubject]
}

func (r *Registry) handleControlMessage(message *nats.Msg) {
	execution := r.getExecution(message.Subject)
	switch command := string(message.Data); {
	case execution == nil:
		_ = message.Respond(nil) // If the reply is lost, the follower falls back to polling.
	case command == controlPing:
		_ = message.Respond(message.Data)
	case command == controlCancel:
		execution.Cancel()
	case command == controlFollow:
		execution.addFollower(message.Reply)
	}
}
