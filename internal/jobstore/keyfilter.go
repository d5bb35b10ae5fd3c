package jobstore

import (
	"hash/maphash"
	"sync/atomic"
)

// keyFilterWords gives a filter 2^23 bits, so that 90% of keys are still recognized as new after 800,000 jobs.
const keyFilterWords = 1 << 17

// keyFilter is a Bloom filter, with one hash function, of the keys that have been submitted.
type keyFilter struct {
	seed  maphash.Seed
	words []atomic.Uint64
}

func newKeyFilter() *keyFilter {
	return &keyFilter{seed: maphash.MakeSeed(), words: make([]atomic.Uint64, keyFilterWords)}
}

// RecordKey must be called before each submit. If it returns true, no earlier job had key, and the caller need not
// look for a terminal record. That is known only after EnableLocalShortcuts(true).
func (s *Store) RecordKey(key string) (isCertainlyNew bool) {
	filter := s.submittedKeys
	if filter == nil {
		return false
	}
	hash := maphash.String(filter.seed, key)
	bit := uint64(1) << (hash % 64)
	return filter.words[hash/64%keyFilterWords].Or(bit)&bit == 0
}
