package consumer

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
)

// maxOffers bounds the offers that a worker holds, and those that wait in its channel.
const maxOffers = 4096

// offerKey identifies the offer of one caller.
type offerKey struct {
	jobstore.Offer
	lenderSubject string
}

// offer is one message in which a caller offered jobs. A repeated offer replaces it.
type offer struct {
	offerKey
	state       *profileState
	receiveTime time.Time
	// lastTurn is the value of Consumer.turnCount when the offer last got a slot.
	lastTurn uint64
	// isExhausted is set by a handler that could not borrow a job.
	isExhausted atomic.Bool
}

// lane is a source of jobs for a free slot: an offer, or else the JetStream consumer of state.
type lane struct {
	state *profileState
	offer *offer
	// tenant owns the lane's next job. For a consumer, that is a prediction.
	tenant   string
	lastTurn *uint64
}

// handleOffer stores the offer in msg, if it is valid and the worker serves its profile.
func (c *Consumer) handleOffer(msg *nats.Msg) {
	parsed, isValid := c.store.ParseOffer(msg)
	state := c.statesByProfile[parsed.Profile]
	if !isValid || state == nil {
		return
	}
	o := &offer{offerKey: offerKey{parsed, msg.Reply}, state: state, receiveTime: time.Now()}
	if previous := c.offers[o.offerKey]; previous != nil {
		o.lastTurn = previous.lastTurn
	} else if len(c.offers) >= maxOffers {
		return
	}
	c.offers[o.offerKey] = o
}

func (c *Consumer) handleBufferedOffers() {
	for range len(c.offerMessages) {
		c.handleOffer(<-c.offerMessages)
	}
}

func (c *Consumer) deleteExpiredOffers(now time.Time) {
	maps.DeleteFunc(c.offers, func(_ offerKey, o *offer) bool { return now.Sub(o.receiveTime) > jobstore.OfferTTL })
}

// listLanes yields the lanes that may have a job.
func (c *Consumer) listLanes(now time.Time) iter.Seq[lane] {
	return func(yield func(lane) bool) {
		hasBacklog := false
		for _, state := range c.states {
			if !state.mayHaveBacklog(now) {
				continue
			}
			hasBacklog = true
			if !yield(lane{state, nil, state.tenant, &state.lastTurn}) {
				return
			}
		}
		for _, o := range c.offers {
			if o.isWorthRequesting(hasBacklog, now) && !yield(lane{o.state, o, o.Tenant, &o.lastTurn}) {
				return
			}
		}
	}
}

// isWorthRequesting is false where a pull, which is cheaper than a loan, would get the tenant's job as soon.
// hasBacklog means that a pull for some profile could take the slot instead.
func (o *offer) isWorthRequesting(hasBacklog bool, now time.Time) bool {
	state := o.state
	switch {
	case o.isExhausted.Load():
		return false
	case state.mayHaveBacklog(now):
		return o.Tenant != state.tenant
	case hasBacklog:
		return o.Tenant != state.tenant || state.reservedSlots == 0
	default:
		// Jobs may have accumulated since the profile was last seen empty, unless a pull is waiting for them.
		return o.Tenant != state.tenant && !state.hasPendingPull() && o.receiveTime.After(state.lastReplyTime)
	}
}

// isWaiting is false for a consumer that is only due for a recheck.
func (l lane) isWaiting() bool { return l.offer != nil || l.state.backlog > 0 }

// chooseLane returns the lane for the next free slot. Lanes of equal rank alternate.
func (c *Consumer) chooseLane(now time.Time) (best lane, found bool) {
	c.shares.chargeRunningJobs(now)
	var bestShare tenantShare
	minSlotTime, hasWaitingLane := time.Duration(math.MaxInt64), false
	for l := range c.listLanes(now) {
		share := c.getShare(l.tenant)
		if !found || cmp.Or(compareShares(share, bestShare), cmp.Compare(*l.lastTurn, *best.lastTurn)) < 0 {
			best, bestShare, found = l, share, true
		}
		if l.isWaiting() {
			minSlotTime, hasWaitingLane = min(minSlotTime, share.slotTime), true
		}
	}
	if hasWaitingLane || !found { // A slot that stays free clears every tenant's slot time.
		c.shares.subtractSlotTime(minSlotTime)
	}
	if found {
		c.turnCount++
		*best.lastTurn = c.turnCount
	}
	return best, found
}

// isOutranked reports whether a waiting tenant comes before tenant.
func (c *Consumer) isOutranked(tenant string, now time.Time) bool {
	c.shares.chargeRunningJobs(now)
	share := c.getShare(tenant)
	for l := range c.listLanes(now) {
		if l.isWaiting() && compareShares(c.getShare(l.tenant), share) < 0 {
			return true
		}
	}
	return false
}

// getShare returns tenant's share, in which the slots that are reserved for its pulls count as running jobs.
func (c *Consumer) getShare(tenant string) tenantShare {
	share := c.shares.byTenant[tenant]
	for _, state := range c.states {
		if state.tenant == tenant {
			share.runningCount += state.reservedSlots
		}
	}
	return share
}

// compareShares puts the tenant with fewer running jobs first, and then the one with less slot time.
func compareShares(a, b tenantShare) int {
	return cmp.Or(cmp.Compare(a.runningCount, b.runningCount), cmp.Compare(a.slotTime, b.slotTime))
}
