package queue

import (
	"context"
	"slices"

	"github.com/glovebox/glovebox/internal/jobstore"
)

// lender is the state with which a tracker offers its tenants' jobs to workers. tracker.mu guards it.
type lender struct {
	// subject receives loan requests.
	subject string
	// offeredLanes holds the lanes whose offer the workers have, so that a new job needs no message.
	offeredLanes map[laneKey]bool
	// stopLending is nil until a job has a tenant.
	stopLending func()
}

// offerLane sends the offer of a lane that has a new job to lend, unless the workers already have it.
func (t *tracker) offerLane(key laneKey) {
	if key.tenant == "" {
		return
	}
	t.mu.Lock()
	if t.stopLending == nil {
		t.startLendingLocked()
	}
	wasOffered := t.offeredLanes[key]
	t.offeredLanes[key] = true
	t.mu.Unlock()
	if !wasOffered {
		t.publishOffer(key)
	}
}

func (t *tracker) startLendingLocked() {
	subscription, err := t.client.store.ServeLoans(t.subject, t.lendJob)
	if err != nil {
		return // The connection is closed.
	}
	stopRepeating := startPeriodicTask(jobstore.OfferInterval, t.repeatOffers)
	t.stopLending = func() {
		stopRepeating()
		_ = subscription.Unsubscribe() // Unsubscribe fails only on a closed connection.
	}
}

// closeLender stops offering and lending jobs for good. Repeated calls have no effect.
func (t *tracker) closeLender() {
	t.mu.Lock()
	stopLending := t.stopLending
	t.stopLending = func() {}
	t.mu.Unlock()
	if stopLending != nil {
		stopLending()
	}
}

func (t *tracker) publishOffer(key laneKey) {
	// If the publish fails, repeatOffers sends the offer again.
	_ = t.client.store.PublishOffer(jobstore.Offer{Profile: key.profile, Tenant: key.tenant}, t.subject)
}

// repeatOffers sends the offer of each lane that has a job to lend. The other offers expire.
func (t *tracker) repeatOffers(context.Context) {
	var keys []laneKey
	t.mu.Lock()
	clear(t.offeredLanes)
	for key, l := range t.lanes {
		if key.tenant != "" && slices.ContainsFunc(l.jobs, (*trackedJob).isLendable) {
			t.offeredLanes[key] = true
			keys = append(keys, key)
		}
	}
	t.mu.Unlock()
	for _, key := range keys {
		t.publishOffer(key)
	}
}

func (j *trackedJob) isLendable() bool { return !j.isLent && !j.hasPendingEvent() }

// lendJob marks the oldest job that matches request as lent and returns its sequence, or returns 0.
func (t *tracker) lendJob(request jobstore.LoanRequest) (sequence uint64) {
	key := laneKey{request.Profile, request.Tenant}
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.lanes[key]; l != nil && key.tenant != "" {
		for _, j := range l.jobs[l.findIndex(request.AfterSequence+1):] {
			if j.isLendable() {
				j.isLent = true
				t.schedulePollLocked(j, initialPollInterval)
				return j.sequence
			}
		}
	}
	delete(t.offeredLanes, key) // The worker drops the offer.
	return 0
}

// reclaimLoan makes j lendable again if it is lent and no worker is running it.
func (t *tracker) reclaimLoan(ctx context.Context, j *trackedJob) {
	t.mu.Lock()
	isLent := j.isLent
	t.mu.Unlock()
	if !isLent || t.client.store.SendWorkerRequest(ctx, j.handle.key, "") {
		return
	}
	t.mu.Lock()
	j.isLent = false
	t.mu.Unlock()
	t.offerLane(j.laneKey)
}
