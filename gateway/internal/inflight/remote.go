package inflight

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/job"
)

// pollInterval delays a follower only if it receives no final message from the executing replica.
const pollInterval = time.Second

// IsReplicaDown reports whether NATS confirms that the control subjects of a replica have no subscriber.
func (r *Registry) IsReplicaDown(ctx context.Context, replicaID string) bool {
	if replicaID == r.replicaID {
		return false
	}
	_, err := r.sendPing(ctx, r.FormatControlSubject(replicaID+"."+controlPing))
	return errors.Is(err, nats.ErrNoResponders)
}

// IsExecuting returns false only if the execution has ended, or if its replica is down.
func (r *Registry) IsExecuting(ctx context.Context, controlSubject string) bool {
	if strings.HasPrefix(controlSubject, r.FormatControlSubject(r.replicaID)) {
		return r.getExecution(controlSubject) != nil
	}
	response, err := r.sendPing(ctx, controlSubject)
	if err != nil {
		return !errors.Is(err, nats.ErrNoResponders)
	}
	return len(response.Data) > 0
}

func (r *Registry) sendPing(ctx context.Context, controlSubject string) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, r.PingTimeout)
	defer cancel()
	return r.conn.RequestWithContext(ctx, controlSubject, []byte(controlPing))
}

// PublishCancel requests the cancellation of an execution on any replica.
func (r *Registry) PublishCancel(controlSubject string) error {
	if err := r.conn.Publish(controlSubject, []byte(controlCancel)); err != nil {
		return fmt.Errorf("publish a cancellation to %s: %w", controlSubject, err)
	}
	return nil
}

// FollowExecution passes the live output of an execution on any replica, from its
// start, to onOutput, which may be nil. It calls hasEnded after the execution's final
// message and at each pollInterval, until that returns true, timeout elapses or ctx ends.
func (r *Registry) FollowExecution(
	ctx context.Context, controlSubject string, timeout time.Duration,
	onOutput job.OutputFunc, hasEnded func() (bool, error),
) error {
	buffer := &followerBuffer{sharedBytes: r.followerBytes, ready: make(chan struct{}, 1), isClosed: onOutput == nil}
	defer buffer.close()
	subscription, err := r.conn.Subscribe(r.conn.NewInbox(), buffer.addMessage)
	if err != nil {
		return fmt.Errorf("subscribe to the output of %s: %w", controlSubject, err)
	}
	defer subscription.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	if err := r.conn.PublishRequest(controlSubject, subscription.Subject, []byte(controlFollow)); err != nil {
		return fmt.Errorf("request the output of %s: %w", controlSubject, err)
	}
	forwardChunk := func(chunk []byte) { deliverChunk(chunk, onOutput) }
	timedOut := time.After(timeout)
	pollTicks := time.Tick(pollInterval)
	for ended := false; !ended; {
		select {
		case <-buffer.ready:
			if hasEndMark := buffer.drainChunks(forwardChunk); !hasEndMark {
				continue
			}
		case <-pollTicks:
		case <-timedOut:
			return nil
		case <-ctx.Done():
			return nil
		}
		if ended, err = hasEnded(); err != nil {
			return err
		}
	}
	buffer.drainChunks(forwardChunk)
	return nil
}
