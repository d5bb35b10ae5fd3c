package jobstore

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/jellydator/ttlcache/v3"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/job"
)

const (
	// maxCachedResultBytes bounds the memory of a resultCache.
	maxCachedResultBytes = 32 * job.MiB
	// The approximate memory of a cache entry, and of one element of a list in it, without their content.
	resultEntryBytes, resultElementBytes = 1024, 96
)

// resultCache is an LRU cache of opened results, by job key. The zero value is an empty cache.
type resultCache struct {
	once    sync.Once
	entries *ttlcache.Cache[string, cachedResult]
}

// cachedResult is an opened result, with the stream sequence and the time of its message.
type cachedResult struct {
	result   *StoredResult
	sequence uint64
	time     time.Time
}

func (c *resultCache) getEntries() *ttlcache.Cache[string, cachedResult] {
	c.once.Do(func() {
		c.entries = ttlcache.New(ttlcache.WithMaxCost(uint64(maxCachedResultBytes),
			func(item ttlcache.CostItem[string, cachedResult]) uint64 {
				return uint64(item.Value.result.countMemoryBytes())
			}))
	})
	return c.entries
}

func (c *resultCache) addResult(cached cachedResult) {
	result := cached.result
	// A small result with no files costs less to read again than to check. An oversized one would empty the cache.
	isSmall := len(result.files) == 0 && job.Size(result.storageBytes) <= packedThreshold
	if !isSmall && result.countMemoryBytes() <= maxCachedResultBytes {
		c.getEntries().Set(EncodeKey(result.id), cached, ttlcache.NoTTL)
	}
}

// countMemoryBytes returns the approximate memory that r keeps reachable.
func (r *StoredResult) countMemoryBytes() job.Size {
	elementCount := len(r.fields) + len(r.head.Tests) + len(r.head.Warnings)
	total := r.headBytes + int64(resultEntryBytes+resultElementBytes*elementCount)
	if r.object == nil {
		return job.Size(total + r.storageBytes)
	}
	return job.Size(total + r.object.CountMemoryBytes())
}

// OpenWorkerResult opens the result that a worker stored for job id, or returns nil if there is none.
// Repeating the call transfers and decodes no part of the result.
func (s *Store) OpenWorkerResult(ctx context.Context, id string) (*StoredResult, error) {
	key := EncodeKey(id)
	subject := s.Names.FormatResultSubject(key)
	entries := s.openResults.getEntries()
	if item := entries.Get(key); item != nil {
		isCurrent, err := s.NATS.RetryRequest(ctx, func(ctx context.Context) (bool, error) {
			return s.isCurrentResult(ctx, subject, item.Value())
		})
		if err != nil {
			return nil, convertResultError(id, err)
		}
		if isCurrent {
			return item.Value().result, nil
		}
		entries.Delete(key)
	}
	msg, err := s.NATS.RetryValue(ctx, func() (*jetstream.RawStreamMsg, error) {
		return s.NATS.GetLastMessage(ctx, s.Results, subject)
	})
	if msg == nil {
		return nil, err
	}
	result, err := s.loadHead(ctx, id, &TerminalRecord{Header: msg.Header, Body: msg.Data})
	if err == nil {
		s.openResults.addResult(cachedResult{result: result, sequence: msg.Sequence, time: msg.Time})
	}
	return result, err
}

// OpenRecord opens the result that record represents. If record came from a notification,
// whose headers identify the stored message, it also caches the result for OpenWorkerResult.
func (s *Store) OpenRecord(ctx context.Context, id string, record *TerminalRecord) (*StoredResult, error) {
	result, err := s.loadHead(ctx, id, record)
	if err != nil || record.Canceled {
		return result, err
	}
	sequence, sequenceErr := strconv.ParseUint(record.Header.Get(jetstream.SequenceHeader), 10, 64)
	storedTime, timeErr := time.Parse(time.RFC3339Nano, record.Header.Get(jetstream.TimeStampHeaer))
	if sequenceErr == nil && timeErr == nil {
		s.openResults.addResult(cachedResult{result: result, sequence: sequence, time: storedTime})
	}
	return result, nil
}

// isCurrentResult reports whether cached is still the last message on subject. A result can expire or be deleted,
// and its ID can then be reused. NATS cannot get a message without its body, so this asks whether the subject
// has a message, and then whether it has a later one.
func (s *Store) isCurrentResult(ctx context.Context, subject string, cached cachedResult) (bool, error) {
	info, err := s.Results.Info(ctx, jetstream.WithSubjectFilter(subject))
	if err != nil {
		return false, err
	}
	// The sequences of a stream that was created again are unrelated to cached.sequence.
	if info.State.Subjects[subject] == 0 || info.Created.After(cached.time) {
		return false, nil
	}
	_, err = s.Results.GetMsg(ctx, cached.sequence+1, jetstream.WithGetMsgSubject(subject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return true, nil
	}
	return false, err
}
