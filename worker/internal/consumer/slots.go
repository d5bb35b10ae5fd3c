package consumer

import (
	"context"
	"sync"
	"time"
)

// assignment is the work of one slot: a job from a consumer, or else an offer to borrow from.
type assignment struct {
	tenant   string
	delivery *Delivery
	offer    *offer
}

// handlerPool runs assignments. Its goroutines are reused, because a new one would have to grow its stack for each job.
type handlerPool struct {
	runAssignment func(assignment)
	assignments   chan assignment
	handlers      sync.WaitGroup
	size          int
}

// assignSlot occupies a free slot with a, until a handler sends a.tenant to c.slotReleased.
func (c *Consumer) assignSlot(a assignment, now time.Time) {
	c.runningCount++
	c.shares.addRunningJobs(a.tenant, 1, now)
	c.pool.assignments <- a
	if c.pool.size < c.runningCount {
		c.pool.size++
		c.pool.handlers.Go(func() {
			for a := range c.pool.assignments {
				c.pool.runAssignment(a)
			}
		})
	}
}

func (c *Consumer) releaseSlot(tenant string) {
	c.runningCount--
	c.shares.addRunningJobs(tenant, -1, time.Now())
}

// claimJob returns the job of a, or nil if there is none that this worker may run.
func (c *Consumer) claimJob(ctx context.Context, a assignment) *Delivery {
	if a.offer != nil {
		return c.borrowJob(ctx, a.offer)
	}
	if a.delivery.yieldToBorrower(ctx) {
		return nil
	}
	return a.delivery
}

// countFreeSlots returns the number of slots that are neither running a job nor reserved, or 0 while paused.
func (c *Consumer) countFreeSlots() int {
	if c.paused {
		return 0
	}
	freeSlots := c.slotCount - c.runningCount
	for _, state := range c.states {
		freeSlots -= state.reservedSlots
	}
	return freeSlots
}

// fillFreeSlots assigns each free slot to a loan or a no-wait pull. If a slot remains, it starts the long polls.
func (c *Consumer) fillFreeSlots(now time.Time) {
	if c.countFreeSlots() <= 0 || !c.store.Conn().IsConnected() {
		return
	}
	for c.countFreeSlots() > 0 {
		switch l, found := c.chooseLane(now); {
		case !found:
			c.sendLongPolls(now)
			return
		case l.offer != nil:
			c.assignSlot(assignment{tenant: l.tenant, offer: l.offer}, now)
		default:
			c.sendNoWaitPull(l.state, now)
		}
	}
}
