package jobstore

import (
	"fmt"
	"strings"
	"time"
)

// Defaults for a new queue.
const (
	DefaultPrefix    = "glovebox"
	DefaultResultTTL = 24 * time.Hour
	DefaultMaxQueued = 1_000_000
)

const (
	maxPrefixBytes = 32
	maxReplicas    = 5
	minResultTTL   = time.Second
)

// Settings has the fields of queue.Settings, which documents them and converts to this type.
type Settings struct {
	Prefix    string
	Replicas  int
	ResultTTL time.Duration
	MaxQueued int64
	Ephemeral bool
}

func (s Settings) validate() error {
	switch {
	case len(s.Prefix) > maxPrefixBytes || strings.ContainsFunc(s.Prefix, isInvalidPrefixRune):
		return fmt.Errorf("prefix must be at most %d lower-case letters, digits, - and _, got %q",
			maxPrefixBytes, s.Prefix)
	case s.Replicas < 0 || s.Replicas > maxReplicas:
		return fmt.Errorf("replicas must be between 1 and %d, got %d", maxReplicas, s.Replicas)
	case s.ResultTTL != 0 && s.ResultTTL < minResultTTL:
		return fmt.Errorf("result TTL must be at least %v, got %v", minResultTTL, s.ResultTTL)
	case s.MaxQueued < 0:
		return fmt.Errorf("max queued must not be negative, got %d", s.MaxQueued)
	}
	return nil
}

func isInvalidPrefixRune(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_'
}
