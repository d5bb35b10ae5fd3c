package consumer

import (
	"context"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
)

// MaxAttempts is the number of times that a job is started before it ends as internal_error.
const MaxAttempts = 5

// unrecordedDeliveries is the number of initial deliveries that count as attempts without an attempt record.
// Later attempts are recorded, because NumDelivered also counts deliveries to a worker with no free slot.
// A loan is always recorded.
const unrecordedDeliveries = 2

// attemptRecord describes the newest attempt record of a key.
type attemptRecord struct {
	// number is 0 if there is no record, or if it belongs to an earlier job with the same ID.
	number int
	// sequence is the record's position in the results stream, or 0 if there is none.
	sequence uint64
}

// countAttempt sets d.Attempt. If the job has an attempt record or was delivered more than unrecordedDeliveries
// times, it also stores a record.
func (d *Delivery) countAttempt(ctx context.Context) error {
	if d.loan != nil {
		return nil // claimLoan has counted it.
	}
	if d.deliveryCount <= unrecordedDeliveries && d.previousAttempt == 0 {
		d.Attempt = int(d.deliveryCount)
		return nil
	}
	return d.store.NATS.Retry(ctx, func() error {
		previous, err := d.getLastAttempt(ctx)
		if err != nil {
			return err
		}
		d.Attempt = previous.number + 1
		if previous.number == 0 {
			d.Attempt += unrecordedDeliveries
		}
		return d.recordAttempt(ctx)
	})
}

// getLastAttempt makes one request.
func (d *Delivery) getLastAttempt(ctx context.Context) (attemptRecord, error) {
	msg, err := d.store.NATS.GetLastMessage(ctx, d.store.Results, d.store.Names.FormatAttemptSubject(d.key, "*"))
	if msg == nil {
		return attemptRecord{}, err
	}
	record := attemptRecord{sequence: msg.Sequence}
	jobSequence, _, hasDeliveryID := strings.Cut(msg.Header.Get(jobstore.HeaderDelivery), ".")
	if !hasDeliveryID || jobSequence == strconv.FormatUint(d.sequence, 10) {
		_, number, _ := strings.CutLast(msg.Subject, ".")
		record.number, _ = strconv.Atoi(number)
	}
	return record, nil
}

// recordAttempt stores the record of d.Attempt. It makes one request.
func (d *Delivery) recordAttempt(ctx context.Context, options ...jetstream.PublishOpt) error {
	msg := jobstore.NewMessage(d.store.Names.FormatAttemptSubject(d.key, strconv.Itoa(d.Attempt)), d.digest)
	msg.Header.Set(jobstore.HeaderDelivery, d.getDeliveryID())
	_, err := d.store.NATS.PublishMessage(ctx, msg, options...)
	return err
}
