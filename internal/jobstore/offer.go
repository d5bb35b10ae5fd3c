package jobstore

import (
	"context"
	"encoding/json/v2"
	"strings"
	"time"
	"uuid"

	"github.com/nats-io/nats.go"
)

// A JetStream consumer delivers a profile's jobs in order. So that a tenant's job can overtake another tenant's
// backlog, a caller offers its unfinished jobs, and a worker borrows one and reads it from the stream.
// Offers and loans are hints that are never stored: without them, the consumer still delivers every job.

const (
	// OfferInterval is how often a caller repeats an offer.
	OfferInterval = time.Second
	// OfferTTL is how long a worker keeps an offer.
	OfferTTL = 3 * OfferInterval
	// loanTimeout bounds the wait for a lender's reply, during which a slot is idle.
	loanTimeout = 500 * time.Millisecond
	// maxOfferBytes bounds the body of an offer, a loan request or a loan.
	maxOfferBytes = 1024
)

// These tokens are not the encoding of any ID. Their subjects are among those that a caller and a worker may
// already use: a caller publishes running.* and subscribes to output.*, and a worker does the reverse.
const (
	offersToken         = "%offers"
	lenderTokenPrefix   = "%lender-"
	borrowerTokenPrefix = "%worker-"
)

// Offer announces that a caller has unfinished jobs of one profile and tenant.
type Offer struct {
	Profile string `json:"profile"`
	Tenant  string `json:"tenant"`
}

// LoanRequest asks for the oldest job of an offer that is not on loan.
type LoanRequest struct {
	Offer
	// AfterSequence is the last stream sequence that the profile's consumer is known to have delivered.
	AfterSequence uint64 `json:"after"`
}

// loan is the reply to a LoanRequest. Sequence is 0 if the lender has no such job.
type loan struct {
	Sequence uint64 `json:"sequence"`
}

// OffersSubject returns the subject on which every worker receives offers.
func (n Names) OffersSubject() string { return n.FormatRunningSubject(offersToken) }

// NewLenderSubject returns a unique subject on which a caller receives loan requests.
func (n Names) NewLenderSubject() string {
	return n.FormatOutputSubject(lenderTokenPrefix + uuid.New().String())
}

// PublishOffer sends offer to every worker.
func (s *Store) PublishOffer(offer Offer, lenderSubject string) error {
	return s.publishJSON(s.Names.OffersSubject(), lenderSubject, offer)
}

// ParseOffer returns the offer in msg, whose reply subject is the lender's.
func (s *Store) ParseOffer(msg *nats.Msg) (offer Offer, isValid bool) {
	isValid = decodeOfferJSON(msg, &offer) && offer.Tenant != "" && ValidateTenant(offer.Tenant) == nil &&
		strings.HasPrefix(msg.Reply, s.Names.FormatOutputSubject(lenderTokenPrefix))
	return offer, isValid
}

// RequestLoan returns the stream sequence of the job that the lender lends, or 0 if it lends none or does not reply.
func (s *Store) RequestLoan(ctx context.Context, lenderSubject string, request LoanRequest) (sequence uint64) {
	replies, err := s.Conn().SubscribeSync(s.Names.FormatRunningSubject(borrowerTokenPrefix + uuid.New().String()))
	if err != nil {
		return 0
	}
	defer func() { _ = replies.Unsubscribe() }()
	if s.publishJSON(lenderSubject, replies.Subject, request) != nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, loanTimeout)
	defer cancel()
	var granted loan
	if reply, err := replies.NextMsgWithContext(ctx); err != nil || !decodeOfferJSON(reply, &granted) {
		return 0
	}
	return granted.Sequence
}

// ServeLoans replies to each request on lenderSubject with the sequence that lendJob returns.
func (s *Store) ServeLoans(lenderSubject string, lendJob func(LoanRequest) uint64) (*nats.Subscription, error) {
	borrowerPrefix := s.Names.FormatRunningSubject(borrowerTokenPrefix)
	return s.Conn().Subscribe(lenderSubject, func(msg *nats.Msg) {
		var request LoanRequest
		if strings.HasPrefix(msg.Reply, borrowerPrefix) && decodeOfferJSON(msg, &request) {
			_ = s.publishJSON(msg.Reply, "", loan{lendJob(request)}) // A loan that nobody runs is lent again.
		}
	})
}

func (s *Store) publishJSON(subject, replySubject string, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.Conn().PublishMsg(&nats.Msg{Subject: subject, Reply: replySubject, Data: body})
}

func decodeOfferJSON(msg *nats.Msg, value any) bool {
	return len(msg.Data) <= maxOfferBytes && json.Unmarshal(msg.Data, value) == nil
}
