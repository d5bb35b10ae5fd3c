// Package ratelimit enforces each user's call rate, and each tenant's number of unfinished
// jobs and storage quota, across replicas. It trusts NATS and the replicas' clocks.
package ratelimit

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxPeriod is the maximum of Rate.Per.
const MaxPeriod = 24 * time.Hour

var periodsByUnit = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour,
}

// Rate is a number of events per period of at most 24 hours. As a limit, it is
// a token bucket that allows a burst of Count calls and refills at a constant rate.
type Rate struct {
	Count int
	Per   time.Duration
}

// String formats r as "60 per 1m0s".
func (r Rate) String() string { return fmt.Sprintf("%d per %v", r.Count, r.Per) }

// UnmarshalText parses "60/m", "60/minute" or "100/10s".
func (r *Rate) UnmarshalText(text []byte) error {
	countText, periodText, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(string(text), " ", "")), "/")
	count, countErr := strconv.Atoi(countText)
	period, periodErr := parsePeriod(periodText)
	if countErr != nil || periodErr != nil {
		return fmt.Errorf("%.40q is not a rate such as 60/minute or 100/10s", text)
	}
	*r = Rate{Count: count, Per: period}
	return ValidateRate(*r)
}

func parsePeriod(text string) (time.Duration, error) {
	if period, isUnit := periodsByUnit[text]; isUnit {
		return period, nil
	}
	return time.ParseDuration(text)
}

// ValidateRate checks that Count is positive and that Per is in (0, MaxPeriod].
func ValidateRate(rate Rate) error {
	if rate.Count <= 0 || rate.Per <= 0 || rate.Per > MaxPeriod {
		return fmt.Errorf("rate must have a positive count and a positive period of at most %v, got %v", MaxPeriod, rate)
	}
	return nil
}
