package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
)

const (
	// ackWait is the lease duration: a job with no heartbeat for this long is redelivered.
	ackWait           = 6 * time.Second
	heartbeatInterval = ackWait / 4
	// monitorDelay postpones the subscription and the heartbeats, so that most jobs finish without either.
	monitorDelay = 25 * time.Millisecond
	// firstLookupDelay further postpones the first poll for a terminal record, which costs a round trip.
	firstLookupDelay = 75 * time.Millisecond
)

// ErrCanceled is the cause of a lease's context when the job was canceled or got a terminal record from elsewhere.
var ErrCanceled = errors.New("the job was canceled")

// AcquireLease prevents redelivery of the job until release is called. The returned context has the caller's
// trace context, and ends with the cause ErrCanceled if the job is canceled.
func (d *Delivery) AcquireLease(ctx context.Context) (_ context.Context, release func()) {
	monitorCtx, stopMonitor := context.WithCancel(context.WithoutCancel(ctx))
	jobCtx, cancelJob := context.WithCancelCause(jobstore.ExtractTrace(ctx, d.msg.Header))
	monitorStopped := make(chan struct{})
	var subscription *nats.Subscription
	if d.loan != nil {
		subscription = d.loan.subscription
		context.AfterFunc(d.loan.cancelRequested, func() { cancelJob(ErrCanceled) })
	} else if d.hasLiveOutput() { // The caller may cancel in response to the first output chunk.
		subscription = d.subscribeToRequests(cancelJob)
	}
	monitorTimer := time.AfterFunc(monitorDelay, func() {
		defer close(monitorStopped)
		if subscription == nil {
			subscription = d.subscribeToRequests(cancelJob)
		}
		d.monitorLease(monitorCtx, cancelJob)
	})
	return jobCtx, func() {
		stopMonitor()
		if !monitorTimer.Stop() {
			<-monitorStopped
		}
		if subscription != nil {
			_ = subscription.Unsubscribe() // Unsubscribe fails only on a closed connection.
		}
		d.closeOutput()
		cancelJob(nil)
	}
}

// subscribeToRequests replies to liveness probes for the job, and calls cancelJob on a cancel request.
// It returns nil on a closed connection.
func (d *Delivery) subscribeToRequests(cancelJob context.CancelCauseFunc) *nats.Subscription {
	subscription, _ := d.store.Conn().Subscribe(d.store.Names.FormatRunningSubject(d.key), func(request *nats.Msg) {
		_ = request.Respond(nil) // Some requests have no reply subject.
		if string(request.Data) == jobstore.CancelRequest {
			cancelJob(ErrCanceled)
		}
	})
	return subscription
}

// monitorLease sends heartbeats until ctx ends. It also polls for a terminal record, which a client can store
// without sending a cancel request.
func (d *Delivery) monitorLease(ctx context.Context, cancelJob context.CancelCauseFunc) {
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	select {
	case <-time.After(firstLookupDelay):
	case <-ctx.Done():
		return
	}
	for {
		lookupCtx, cancelLookup := context.WithTimeout(ctx, heartbeatInterval)
		record, _ := d.store.GetTerminalRecordOnce(lookupCtx, d.key) // The next iteration retries a failed lookup.
		cancelLookup()
		if record != nil {
			cancelJob(ErrCanceled)
		}
		select {
		case <-heartbeat.C:
			if d.loan == nil {
				_ = d.msg.InProgress() // If heartbeats are lost, the job runs twice and still has one result.
			}
		case <-ctx.Done():
			return
		}
	}
}
