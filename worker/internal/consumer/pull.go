package consumer

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
)

const (
	// longPollExpiry is the server-side expiry of a long-poll pull request.
	longPollExpiry = 2 * time.Second
	// pullReplyTimeout is how late a reply may be before its pull request counts as lost.
	pullReplyTimeout = time.Second
	// pullRetryDelay is the minimum delay after a pull request fails.
	pullRetryDelay = pullReplyTimeout / 10
	// emptyRecheckInterval is how often a busy worker pulls from a profile that had no backlog.
	emptyRecheckInterval = 50 * time.Millisecond
	// nakLatency is how long a pull waits for a job that the worker has just returned. The server processes a negative
	// acknowledgement asynchronously, so a no-wait pull could miss the job and lose its turn.
	nakLatency = 20 * time.Millisecond
)

// Status codes with which JetStream ends a pull request that found no job.
const (
	statusNoMessages     = "404"
	statusRequestTimeout = "408"
)

var (
	noWaitRequest   = []byte(`{"batch":1,"no_wait":true}`)
	longPollRequest = formatExpiringRequest(longPollExpiry)
)

func formatExpiringRequest(expiry time.Duration) []byte {
	return fmt.Appendf(nil, `{"batch":1,"expires":%d}`, expiry)
}

// profileState tracks the backlog and the pending pull requests of one profile.
type profileState struct {
	profile, pullSubject string
	// backlog estimates the number of queued jobs for which no pull request has been sent.
	backlog       uint64
	lastReplyTime time.Time
	// reservedSlots counts the no-wait pulls that have no reply yet.
	reservedSlots       int
	reservationDeadline time.Time
	// longPollDeadline is zero when no long poll is pending.
	longPollDeadline time.Time
	// retryTime is the earliest time for the next pull after a failed one.
	retryTime time.Time
	// nakTime is when the worker last returned a job for immediate redelivery.
	nakTime time.Time
	// tenant is that of the last delivered job, and predicts the next one's.
	tenant string
	// lastTurn is the value of Consumer.turnCount when the profile last got a slot for a pull.
	lastTurn uint64
	// deliveredSequence is a stream sequence that the consumer has reached. Handlers access it too.
	deliveredSequence atomic.Uint64
}

func newProfileState(names jobstore.Names, profile string) *profileState {
	return &profileState{profile: profile, pullSubject: "$JS.API.CONSUMER.MSG.NEXT." + names.JobsStream() + "." + profile}
}

func (s *profileState) hasPendingPull() bool {
	return s.reservedSlots > 0 || !s.longPollDeadline.IsZero()
}

// mayHaveBacklog reports whether a no-wait pull is due: the profile has a backlog, or had none some time ago.
func (s *profileState) mayHaveBacklog(now time.Time) bool {
	recheckDue := !s.hasPendingPull() && now.Sub(s.lastReplyTime) > emptyRecheckInterval
	return (s.backlog > 0 || recheckDue) && now.After(s.retryTime)
}

// sendNoWaitPull reserves a slot until the pull has a reply.
func (c *Consumer) sendNoWaitPull(state *profileState, now time.Time) {
	request := noWaitRequest
	if remaining := state.nakTime.Add(nakLatency).Sub(now); remaining > time.Millisecond {
		request = formatExpiringRequest(remaining)
	}
	c.sendPull(state, c.noWaitReplies, request)
	state.reservedSlots++
	state.reservationDeadline = now.Add(pullReplyTimeout)
	state.backlog = max(state.backlog, 1) - 1
}

func (c *Consumer) sendLongPolls(now time.Time) {
	for _, state := range c.states {
		if !state.hasPendingPull() && now.After(state.retryTime) {
			c.sendPull(state, c.longPollReplies, longPollRequest)
			state.longPollDeadline = now.Add(longPollExpiry + pullReplyTimeout)
		}
	}
}

func (c *Consumer) sendPull(state *profileState, replies *nats.Subscription, request []byte) {
	replySubject := strings.TrimSuffix(replies.Subject, "*") + state.profile
	// If the publish fails, clearTimedOutPulls treats the request as lost.
	_ = c.store.Conn().PublishRequest(state.pullSubject, replySubject, request)
}

// handlePullReply updates the profile's state. If msg is a job, it assigns a slot to it or requests its redelivery.
func (c *Consumer) handlePullReply(msg *nats.Msg) {
	metadata, err := msg.Metadata()
	isJob := err == nil
	// A job has its original subject. A status message has the pull request's reply subject.
	profile, _ := c.store.Names.ParseJobSubject(msg.Subject)
	if !isJob {
		_, profile, _ = strings.CutLast(msg.Subject, ".")
	}
	state := c.statesByProfile[profile]
	if state == nil {
		return
	}
	if msg.Sub == c.longPollReplies {
		state.longPollDeadline = time.Time{}
	} else {
		state.reservedSlots = max(state.reservedSlots, 1) - 1
	}
	state.lastReplyTime = time.Now()
	if !isJob {
		state.backlog = 0
		if status := msg.Header.Get("Status"); status != statusNoMessages && status != statusRequestTimeout {
			state.retryTime = state.lastReplyTime.Add(pullRetryDelay)
		}
		return
	}
	state.backlog = metadata.NumPending - min(metadata.NumPending, uint64(state.reservedSlots))
	if metadata.NumDelivered == 1 {
		state.deliveredSequence.Store(metadata.Sequence.Stream)
	}
	delivery := newDelivery(c.store, msg, metadata.Sequence.Stream, metadata.Timestamp)
	delivery.deliveryCount = metadata.NumDelivered
	wasMispredicted := delivery.tenant != state.tenant
	state.tenant = delivery.tenant
	// The job of an unexpected tenant does not take the last slot out of turn. It returns to the front of the queue,
	// so the next prediction is right.
	freeSlots := c.countFreeSlots()
	if freeSlots <= 0 || freeSlots == 1 && wasMispredicted && c.isOutranked(delivery.tenant, state.lastReplyTime) {
		state.backlog++
		state.nakTime = state.lastReplyTime
		_ = msg.Nak() // If the Nak is lost, the job is redelivered after ackWait.
		return
	}
	c.assignSlot(assignment{tenant: delivery.tenant, delivery: delivery}, state.lastReplyTime)
}

func (c *Consumer) clearTimedOutPulls(now time.Time) {
	for _, state := range c.states {
		if now.After(state.reservationDeadline) {
			state.reservedSlots = 0
		}
		if now.After(state.longPollDeadline) {
			state.longPollDeadline = time.Time{}
		}
	}
}
