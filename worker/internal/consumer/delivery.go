package consumer

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/job"
)

const (
	// retryDelayStep is the increase of the redelivery delay with each attempt.
	retryDelayStep = 200 * time.Millisecond
	// cancelCheckThreshold is the queue wait above which LoadJob checks whether the job has been canceled.
	cancelCheckThreshold = 100 * time.Millisecond
)

// ErrAlreadyEnded means that the job already had a terminal record, and has been removed from the queue.
var ErrAlreadyEnded = errors.New("the job has already ended")

// RejectionError means that a delivered job must end without running. Pass its Result to StoreResult.
type RejectionError struct{ Result job.Result }

func (e *RejectionError) Error() string { return e.Result.Message }

// Delivery is one delivery of a job to a worker. The worker calls AcquireLease, then LoadJob, then StoreResult
// or RequeueJob.
type Delivery struct {
	// ID is empty if the subject does not contain a valid ID.
	ID      string
	Profile string
	// QueueWait is the time from the submit to this delivery.
	QueueWait time.Duration
	// Attempt counts from 1. LoadJob sets it.
	Attempt int

	store       *jobstore.Store
	msg         *nats.Msg
	key, tenant string
	// sequence is the job's position in the jobs stream.
	sequence uint64
	// deliveryCount is the consumer's count of the job's deliveries. It is 0 if loan is set.
	deliveryCount uint64
	// loan is nil unless the job is borrowed.
	loan *loan
	// previousAttempt is the number of the last recorded attempt of a tenant's job, or 0.
	previousAttempt int
	sender          *outputSender
	// digest is the caller's claim until LoadJob replaces it. It is final once hashing is done.
	digest  string
	hashing sync.WaitGroup
}

func newDelivery(store *jobstore.Store, msg *nats.Msg, sequence uint64, submitTime time.Time) *Delivery {
	profile, key := store.Names.ParseJobSubject(msg.Subject)
	return &Delivery{
		ID: jobstore.DecodeKey(key), Profile: profile, Attempt: 1,
		QueueWait: max(0, store.Now().Sub(submitTime)),
		store:     store, msg: msg, key: key, tenant: jobstore.GetTenant(msg.Header), sequence: sequence,
		digest: msg.Header.Get(jobstore.HeaderDigest),
	}
}

// LoadJob counts an attempt, and then decodes, validates and hashes the job.
// The error is ErrAlreadyEnded, a *RejectionError, or a failure after which to call RequeueJob.
func (d *Delivery) LoadJob(ctx context.Context) (job.Validated, error) {
	if d.deliveryCount != 1 || d.previousAttempt > 0 || d.QueueWait > cancelCheckThreshold {
		if err := d.checkNotEnded(ctx); err != nil {
			return job.Validated{}, err
		}
	}
	if err := d.countAttempt(ctx); err != nil {
		return job.Validated{}, fmt.Errorf("count the attempt: %w", err)
	}
	if d.Attempt > MaxAttempts {
		return job.Validated{}, d.newRejectionError(job.InternalError, fmt.Sprintf(
			"The job did not finish in %d attempts: its worker crashed, stalled or was stopped.", MaxAttempts))
	}
	var queueTimeout time.Duration
	validated, err := d.store.LoadJob(ctx, d.msg.Subject, d.msg.Header, d.msg.Data)
	if err == nil {
		d.computeDigest(validated)
		queueTimeout, err = jobstore.ParseQueueTimeout(d.msg.Header)
	}
	if invalid, ok := errors.AsType[*job.InvalidError](err); ok {
		return job.Validated{}, d.newRejectionError(job.InvalidArgs, invalid.Error())
	}
	if err == nil && d.QueueWait > queueTimeout {
		return job.Validated{}, d.newRejectionError(job.Canceled, jobstore.FormatExpiredMessage(d.Profile, queueTimeout))
	}
	return validated, err
}

// computeDigest sets d.digest. A large job is hashed while it runs, unless loading it has already done that.
func (d *Delivery) computeDigest(validated job.Validated) {
	if validated.Job().InputBytes() > jobstore.ConcurrentDigestBytes {
		d.hashing.Go(func() { d.digest = validated.Digest() })
	} else {
		d.digest = validated.Digest()
	}
}

func (d *Delivery) newRejectionError(status job.Status, message string) error {
	return &RejectionError{job.NewNotRunResult(d.ID, status, message)}
}

// checkNotEnded acknowledges the job and returns ErrAlreadyEnded if the job has a terminal record.
func (d *Delivery) checkNotEnded(ctx context.Context) error {
	record, err := d.store.GetTerminalRecord(ctx, d.key)
	if record == nil {
		return err
	}
	if err := d.acknowledgeJob(ctx); err != nil {
		return err
	}
	return ErrAlreadyEnded
}

// OpenLiveOutput returns the function that publishes the job's output, or nil if the caller did not request it.
func (d *Delivery) OpenLiveOutput() job.OutputFunc {
	if !d.hasLiveOutput() {
		return nil
	}
	if d.sender == nil {
		subject := d.store.Names.FormatOutputSubject(d.key)
		d.sender = newOutputSender(d.store.Conn(), subject, d.getDeliveryID())
	}
	return d.sender.writeOutput
}

func (d *Delivery) hasLiveOutput() bool { return d.msg.Header.Get(jobstore.HeaderLive) == "true" }

func (d *Delivery) closeOutput() {
	if d.sender != nil {
		d.sender.close()
	}
}

// getDeliveryID returns an ID that is unique to this run of the job.
func (d *Delivery) getDeliveryID() string {
	if d.loan != nil {
		return d.formatLoanID(d.Attempt)
	}
	return d.formatDeliveryID(d.deliveryCount)
}

func (d *Delivery) formatDeliveryID(deliveryNumber uint64) string {
	return strconv.FormatUint(d.sequence, 10) + "." + strconv.FormatUint(deliveryNumber, 10)
}

func (d *Delivery) formatLoanID(attempt int) string {
	return fmt.Sprintf("%d.loan%d", d.sequence, attempt)
}

func (d *Delivery) formatObjectName(deliveryID string) string { return d.key + "." + deliveryID }

// StoreResult stores result, unless the job already has a terminal record, and then removes the job from the queue.
// After an error the job is still queued.
func (d *Delivery) StoreResult(ctx context.Context, result job.Result) error {
	d.closeOutput()
	d.hashing.Wait()
	result.ID = d.ID
	msg := jobstore.NewMessage(d.store.Names.FormatResultSubject(d.key), d.digest)
	jobstore.InjectTrace(ctx, msg.Header)
	d.store.SetResultTTL(msg, d.msg.Header)
	acceptsPacked := d.msg.Header.Get(jobstore.HeaderAccept) == jobstore.EncodingPacked
	err := d.store.AttachResult(ctx, msg, result, d.formatObjectName(d.getDeliveryID()), acceptsPacked)
	var firstRecord *jobstore.TerminalRecord
	if err == nil {
		firstRecord, err = d.store.PutTerminalRecord(ctx, d.key, msg)
	}
	if err != nil {
		return fmt.Errorf("store the result: %w", err)
	}
	if uploadedName := msg.Header.Get(jobstore.HeaderObject); uploadedName != "" {
		d.deleteUnreferencedOutputs(ctx, uploadedName, firstRecord.Header.Get(jobstore.HeaderObject))
	}
	return d.acknowledgeJob(ctx)
}

// deleteUnreferencedOutputs deletes uploadedName and the objects of earlier runs, except referencedName.
func (d *Delivery) deleteUnreferencedOutputs(ctx context.Context, uploadedName, referencedName string) {
	objectNames := []string{uploadedName}
	for deliveryNumber := uint64(1); deliveryNumber < d.deliveryCount; deliveryNumber++ {
		objectNames = append(objectNames, d.formatObjectName(d.formatDeliveryID(deliveryNumber)))
	}
	for attempt := range min(d.previousAttempt, MaxAttempts) {
		objectNames = append(objectNames, d.formatObjectName(d.formatLoanID(attempt+1)))
	}
	for _, objectName := range objectNames {
		if objectName != referencedName {
			_ = d.store.Outputs.Delete(ctx, objectName) // If Delete fails, the object expires with the bucket's TTL.
		}
	}
}

// acknowledgeJob deletes the input object and acknowledges the job, or deletes it if it is borrowed.
// If either is lost, the next worker finds the terminal record and acknowledges again.
func (d *Delivery) acknowledgeJob(ctx context.Context) error {
	if err := d.store.Inputs.Delete(ctx, d.msg.Header.Get(jobstore.HeaderObject)); err != nil {
		return fmt.Errorf("delete the input: %w", err)
	}
	if d.loan != nil {
		_ = d.store.NATS.Retry(ctx, func() error { return d.store.DeleteJobMessage(ctx, d.sequence) })
		return nil
	}
	return d.msg.Ack()
}

// RequeueJob requests redelivery of the job, after a delay that grows with d.Attempt.
// A borrowed job is lent again, or delivered, once its lease is released.
func (d *Delivery) RequeueJob() error {
	d.closeOutput()
	d.hashing.Wait()
	if d.loan != nil {
		return nil
	}
	return d.msg.NakWithDelay(time.Duration(d.Attempt-1) * retryDelayStep)
}
