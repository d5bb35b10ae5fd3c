package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/gateway/internal/digest"
	"github.com/glovebox/glovebox/gateway/internal/storage"
	"github.com/glovebox/glovebox/internal/natsutil"
)

const (
	fetchBatchSize = 1000
	// scanIdleTimeout ends a scan that receives no record. It is longer than a leader election.
	scanIdleTimeout = 20 * time.Second
	// consumerInactiveThreshold removes the consumer of an interrupted scan. A slow scan creates another.
	consumerInactiveThreshold = time.Minute
)

// scanner reads a range of the audit stream. The stream's leader determines the end of the range, because
// a consumer can be on a replica that lags, and a fetch that times out reports no error.
type scanner struct {
	client        *natsutil.Client
	stream        jetstream.Stream
	filterSubject string
	since         time.Time
	// readSequence is the stream sequence of the last message read, and endSequence that of the last to read.
	readSequence, endSequence uint64

	// consumer is nil before the first fetch and after a failed one.
	consumer jetstream.Consumer
	// receivedCount is the number of messages received from consumer.
	receivedCount uint64
}

// scanStream visits the records that match query.Tenant, query.User and query.Since, exist when it
// starts and have not expired. If it cannot read one of them, it returns an error.
func (l *Log) scanStream(ctx context.Context, query Query, visit func(Record) error) error {
	s := &scanner{
		client:        l.client.WithRetryTimeout(scanIdleTimeout).WithRequestTimeout(natsutil.DefaultRequestTimeout),
		stream:        l.stream,
		filterSubject: l.subjectPrefix + newFilterToken(query.Tenant) + "." + newFilterToken(query.User),
		since:         query.Since,
	}
	defer s.deleteConsumer(context.WithoutCancel(ctx))
	if err := s.client.Retry(ctx, func() error { return s.findEnd(ctx) }); err != nil {
		return fmt.Errorf("read the audit log: %w", err)
	}
	for s.readSequence < s.endSequence {
		payloads, err := s.client.RetryValue(ctx, func() ([][]byte, error) { return s.readBatch(ctx) })
		if err != nil {
			return fmt.Errorf("read the audit log after sequence %d of %d: %w", s.readSequence, s.endSequence, err)
		}
		for _, payload := range payloads {
			record, err := storage.DecodeRecord[Record](payload)
			if err != nil {
				return err
			}
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// newFilterToken returns the subject token of name, or a wildcard if name is empty.
func newFilterToken(name string) string {
	if name == "" {
		return "*"
	}
	return digest.NewSubjectToken(name)
}

// findEnd sets endSequence, unless the range is empty.
func (s *scanner) findEnd(ctx context.Context) error {
	last, err := s.client.GetLastMessage(ctx, s.stream, s.filterSubject)
	if last != nil && !last.Time.Before(s.since) {
		s.endSequence = last.Sequence
	}
	return err
}

// readBatch returns the next payloads. It advances readSequence or returns an error.
func (s *scanner) readBatch(ctx context.Context) ([][]byte, error) {
	if s.consumer == nil {
		if err := s.createConsumer(ctx); err != nil {
			return nil, err
		}
	}
	initialSequence := s.readSequence
	payloads, fetchErr := s.fetchMessages()
	if s.readSequence > initialSequence {
		if fetchErr != nil {
			s.deleteConsumer(ctx)
		}
		return payloads, nil
	}
	s.deleteConsumer(ctx)
	_, err := s.client.SendRequest(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return s.stream.GetMsg(ctx, s.endSequence)
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		s.readSequence = s.endSequence // Records expire oldest first, so the rest of the range has expired.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return nil, errors.Join(fmt.Errorf("%w: the consumer delivered no record", natsutil.ErrTransient), fetchErr)
}

// fetchMessages sends one pull request, and returns the payloads that precede any lost message.
func (s *scanner) fetchMessages() (payloads [][]byte, err error) {
	batch, err := s.consumer.FetchNoWait(fetchBatchSize)
	if err != nil {
		return nil, err
	}
	for message := range batch.Messages() {
		metadata, err := message.Metadata()
		if err != nil {
			return payloads, err
		}
		if s.receivedCount++; metadata.Sequence.Consumer != s.receivedCount {
			return payloads, fmt.Errorf("expected delivery %d, got %d", s.receivedCount, metadata.Sequence.Consumer)
		}
		// A replica that lags can start before the requested position.
		sequence := metadata.Sequence.Stream
		if sequence > s.readSequence && sequence <= s.endSequence && !metadata.Timestamp.Before(s.since) {
			payloads = append(payloads, message.Data())
		}
		s.readSequence = max(s.readSequence, sequence)
	}
	return payloads, batch.Error()
}

// createConsumer creates a consumer that starts after readSequence.
func (s *scanner) createConsumer(ctx context.Context) (err error) {
	config := jetstream.ConsumerConfig{
		FilterSubject:     s.filterSubject,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: consumerInactiveThreshold,
	}
	switch {
	case s.readSequence > 0:
		config.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		config.OptStartSeq = s.readSequence + 1
	case !s.since.IsZero():
		config.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		config.OptStartTime = &s.since
	}
	s.receivedCount = 0
	s.consumer, err = s.client.SendRequest(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		return s.stream.CreateConsumer(ctx, config)
	})
	return err
}

// deleteConsumer ignores a failure, because the consumer then expires after consumerInactiveThreshold.
func (s *scanner) deleteConsumer(ctx context.Context) {
	if s.consumer == nil {
		return
	}
	_, _ = s.client.SendRequest(ctx, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.stream.DeleteConsumer(ctx, s.consumer.CachedInfo().Name)
	})
	s.consumer = nil
}
