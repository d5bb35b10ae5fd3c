package consumer

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/natsutil"
)

// A borrowed job stays in the stream, so its profile's consumer can deliver it too. Only one worker runs it:
//
//   - A borrower subscribes to the job's requests, stores an attempt record conditionally, which excludes other
//     borrowers, and then checks that the consumer has not delivered the job.
//   - A worker that receives a tenant's job from the consumer reads the attempt record.
//
// So at least one of the two sees the other. A worker that finds a record runs the job only if no worker replies
// to a liveness probe.

const (
	// maxLoansPerSlot bounds the loans of unavailable jobs after which the slot is scheduled again.
	maxLoansPerSlot = 8
	// The redelivery delay of a job that is running elsewhere grows by yieldDelayStep, up to ackWait.
	yieldDelayStep = 250 * time.Millisecond
)

// errJobUnavailable means that a lent job has left the queue, or that another worker has it.
var errJobUnavailable = errors.New("the lent job is not available")

// loan is the state of a borrowed job that precedes its lease.
type loan struct {
	subscription *nats.Subscription
	// cancelRequested ends when subscription receives a cancel request.
	cancelRequested context.Context
}

// borrowJob returns the oldest available job of o, or nil. It marks o as exhausted if the lender has no job,
// or if a request fails. It runs on a handler's goroutine.
func (c *Consumer) borrowJob(ctx context.Context, o *offer) *Delivery {
	for range maxLoansPerSlot {
		request := jobstore.LoanRequest{Offer: o.Offer, AfterSequence: o.state.deliveredSequence.Load()}
		sequence := c.store.RequestLoan(ctx, o.lenderSubject, request)
		if sequence == 0 {
			o.isExhausted.Store(true)
			break
		}
		delivery, err := c.readLentJob(ctx, o, sequence)
		if err == nil {
			err = delivery.claimLoan(ctx, o.state)
		}
		if err == nil {
			return delivery
		}
		if !errors.Is(err, errJobUnavailable) {
			o.isExhausted.Store(true)
			break
		}
	}
	return nil
}

func (c *Consumer) readLentJob(ctx context.Context, o *offer, sequence uint64) (*Delivery, error) {
	queued, err := c.store.NATS.SendRequest(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return c.store.Jobs.GetMsg(ctx, sequence)
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, errJobUnavailable
	} else if err != nil {
		return nil, err
	}
	msg := &nats.Msg{Subject: queued.Subject, Header: queued.Header, Data: queued.Data}
	delivery := newDelivery(c.store, msg, sequence, queued.Time)
	if delivery.Profile != o.Profile || delivery.tenant != o.Tenant {
		return nil, errors.New("the lent job does not match its offer")
	}
	return delivery, nil
}

// claimLoan makes this worker the only one that runs d. If it succeeds, d's lease owns d.loan.subscription.
func (d *Delivery) claimLoan(ctx context.Context, state *profileState) (err error) {
	previous, err := d.getLastAttempt(ctx)
	if err != nil {
		return err
	}
	if previous.number > 0 && d.store.SendWorkerRequest(ctx, d.key, "") {
		return errJobUnavailable
	}
	d.previousAttempt, d.Attempt = previous.number, previous.number+1
	cancelRequested, requestCancel := context.WithCancelCause(context.Background())
	d.loan = &loan{subscription: d.subscribeToRequests(requestCancel), cancelRequested: cancelRequested}
	defer func() {
		if err != nil {
			_ = d.loan.subscription.Unsubscribe() // Unsubscribe fails only on a closed connection.
		}
	}()
	attemptFilter := d.store.Names.FormatAttemptSubject(d.key, "*")
	err = d.recordAttempt(ctx, jetstream.WithExpectLastSequenceForSubject(previous.sequence, attemptFilter))
	if natsutil.IsSequenceConflict(err) {
		return errJobUnavailable
	} else if err != nil {
		return err
	}
	return d.checkNotDelivered(ctx, state)
}

// checkNotDelivered updates state.deliveredSequence, and fails with errJobUnavailable if that has reached d.
func (d *Delivery) checkNotDelivered(ctx context.Context, state *profileState) error {
	consumers, err := d.store.ListConsumers(ctx) // A worker is not permitted to request the info of one consumer.
	if err != nil {
		return err
	}
	index := slices.IndexFunc(consumers, func(info *jetstream.ConsumerInfo) bool { return info.Name == d.Profile })
	if index < 0 {
		return jetstream.ErrConsumerNotFound
	}
	deliveredSequence := consumers[index].Delivered.Stream
	state.deliveredSequence.Store(deliveredSequence)
	if deliveredSequence >= d.sequence {
		return errJobUnavailable
	}
	return nil
}

// yieldToBorrower reports whether a job from the consumer may be running on a worker that borrowed it, and then
// requests its redelivery. It must precede AcquireLease, whose subscription would reply to the probe.
func (d *Delivery) yieldToBorrower(ctx context.Context) (hasYielded bool) {
	if d.tenant == "" {
		return false
	}
	previous, err := d.getLastAttempt(ctx)
	d.previousAttempt = previous.number
	if err == nil && (previous.number == 0 || !d.store.SendWorkerRequest(ctx, d.key, "") && ctx.Err() == nil) {
		return false
	}
	// If the Nak is lost, the job is redelivered after ackWait.
	_ = d.msg.NakWithDelay(min(time.Duration(d.deliveryCount)*yieldDelayStep, ackWait))
	return true
}
