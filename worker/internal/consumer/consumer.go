// Package consumer is the worker's side of the job queue: it registers profiles, pulls jobs, holds their leases,
// publishes live output and stores results.
//
// It trusts the NATS account that it is given, and decodes every job as untrusted input.
package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"
	"uuid"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
)

// flushTimeout bounds the flush that precedes the final negative acknowledgements.
const flushTimeout = 2 * time.Second

// Consumer pulls jobs of several profiles for one worker's slots.
//
// Each profile has its own JetStream consumer, and a pull request addresses only one. A profile with a backlog
// therefore gets no-wait pulls, round-robin with the other profiles, and each of those reserves a slot. The
// remaining slots are shared by one long poll per profile, which lets a new job start with no round trip.
// If a long poll delivers a job when no slot is free, the job is negatively acknowledged at once.
//
// A free slot goes to the tenant with the smallest share of this worker. If that tenant's job is not next in its
// JetStream consumer, the worker borrows it from a caller's offer.
type Consumer struct {
	store     *jobstore.Store
	profiles  []*profiles.Profile
	slotCount int

	noWaitReplies, longPollReplies *nats.Subscription

	inbox         chan *nats.Msg
	offerMessages chan *nats.Msg
	// slotReleased receives the tenant of each assignment that has ended.
	slotReleased  chan string
	pool          handlerPool
	pauseRequests chan bool
	stopped       chan struct{}

	// Only the goroutine in Run accesses the following fields.
	states          []*profileState
	statesByProfile map[string]*profileState
	offers          map[offerKey]*offer
	shares          tenantShares
	// turnCount counts the slots that have been given to a lane.
	turnCount    uint64
	runningCount int
	paused       bool
}

// OpenStore creates or opens the queue that settings describe. The caller owns conn.
func OpenStore(ctx context.Context, conn *nats.Conn, settings queue.Settings) (*jobstore.Store, error) {
	return jobstore.Open(ctx, conn, jobstore.Settings(settings), func(name string) (string, error) {
		builtin, err := profiles.Builtin().Get(name)
		if err != nil {
			return "", err
		}
		return builtin.Name, nil
	})
}

// New registers servedProfiles, so that callers can submit jobs for them. No job is pulled until Run is called.
func New(
	ctx context.Context, store *jobstore.Store, servedProfiles []*profiles.Profile, slotCount int,
) (*Consumer, error) {
	if len(servedProfiles) == 0 || slotCount < 1 {
		return nil, fmt.Errorf("a worker needs at least one profile and one slot, got %d profiles and %d slots",
			len(servedProfiles), slotCount)
	}
	c := &Consumer{
		store: store, profiles: servedProfiles, slotCount: slotCount,
		// The capacity covers a reply to every pending pull, and as many late replies to pulls that timed out.
		inbox:           make(chan *nats.Msg, 2*(slotCount+len(servedProfiles))+64),
		slotReleased:    make(chan string, slotCount),
		offerMessages:   make(chan *nats.Msg, maxOffers),
		pool:            handlerPool{assignments: make(chan assignment, slotCount)},
		pauseRequests:   make(chan bool),
		stopped:         make(chan struct{}),
		statesByProfile: map[string]*profileState{},
		offers:          map[offerKey]*offer{},
		shares:          tenantShares{byTenant: map[string]tenantShare{}},
	}
	for _, profile := range servedProfiles {
		if c.statesByProfile[profile.Name] == nil {
			state := newProfileState(store.Names, profile.Name)
			c.states = append(c.states, state)
			c.statesByProfile[profile.Name] = state
		}
	}
	if err := store.NATS.Retry(ctx, func() error { return c.registerProfiles(ctx, true) }); err != nil {
		return nil, err
	}
	return c, nil
}

// SetPaused pauses or resumes the pulling of jobs. It blocks until Run has started.
func (c *Consumer) SetPaused(paused bool) {
	select {
	case c.pauseRequests <- paused:
	case <-c.stopped:
	}
}

// Run calls handleDelivery for each job on another goroutine, with at most slotCount concurrent calls.
// When ctx ends, it waits for those calls to return.
func (c *Consumer) Run(ctx context.Context, handleDelivery func(*Delivery)) (err error) {
	c.pool.runAssignment = func(a assignment) {
		if delivery := c.claimJob(ctx, a); delivery != nil {
			handleDelivery(delivery)
		}
		c.slotReleased <- a.tenant
	}
	defer c.pool.handlers.Wait()
	defer close(c.pool.assignments)
	defer close(c.stopped)
	if c.noWaitReplies, err = c.subscribeToReplies(); err != nil {
		return err
	}
	if c.longPollReplies, err = c.subscribeToReplies(); err != nil {
		return err
	}
	defer c.nakBufferedMessages()
	offers, err := c.store.Conn().ChanSubscribe(c.store.Names.OffersSubject(), c.offerMessages)
	if err != nil {
		return fmt.Errorf("subscribe to offers: %w", err)
	}
	defer func() { _ = offers.Unsubscribe() }()
	ticker := time.NewTicker(pullReplyTimeout / 4)
	defer ticker.Stop()
	for ctx.Err() == nil {
		c.handleBufferedOffers()
		c.fillFreeSlots(time.Now())
		select {
		case msg := <-c.inbox:
			// select can choose this case although ctx is done.
			c.paused = c.paused || ctx.Err() != nil
			c.handlePullReply(msg)
		case msg := <-c.offerMessages:
			c.handleOffer(msg)
		case tenant := <-c.slotReleased:
			c.releaseSlot(tenant)
		case c.paused = <-c.pauseRequests:
		case now := <-ticker.C:
			if conn := c.store.Conn(); conn.IsClosed() {
				return fmt.Errorf("pull jobs: %w", errors.Join(nats.ErrConnectionClosed, conn.LastError()))
			}
			c.clearTimedOutPulls(now)
			c.deleteExpiredOffers(now)
		case <-ctx.Done():
		}
	}
	return nil
}

// subscribeToReplies subscribes c.inbox to a unique subject whose last token, a wildcard, is the profile name.
func (c *Consumer) subscribeToReplies() (*nats.Subscription, error) {
	subject := c.store.Names.FormatDeliverSubject(uuid.New().String() + ".*")
	subscription, err := c.store.Conn().ChanSubscribe(subject, c.inbox)
	if err != nil {
		return nil, fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	return subscription, nil
}

// nakBufferedMessages cancels the pending pulls, and negatively acknowledges the jobs that were already in flight.
// A failure only delays a job until ackWait.
func (c *Consumer) nakBufferedMessages() {
	_ = c.noWaitReplies.Drain()
	_ = c.longPollReplies.Drain()
	if conn := c.store.Conn(); conn.IsConnected() {
		_ = conn.FlushTimeout(flushTimeout)
	}
	for range len(c.inbox) {
		_ = (<-c.inbox).Nak()
	}
}
