// Package measure measures latency and throughput for the benchmarks. It trusts its callers.
package measure

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Operation runs the iteration with the given index, and returns an error if its result is incorrect.
type Operation func(index int) error

// Samples is a list of durations in ascending order.
type Samples []time.Duration

// NewSamples returns a sorted copy of durations.
func NewSamples(durations []time.Duration) Samples { return slices.Sorted(slices.Values(durations)) }

// Percentile returns the sample at the given fraction of s, from 0 to 1.
func (s Samples) Percentile(fraction float64) time.Duration {
	return s[min(int(fraction*float64(len(s))), len(s)-1)]
}

// Median returns the 50th percentile.
func (s Samples) Median() time.Duration { return s.Percentile(0.5) }

// FormatMedianAndRange formats s in milliseconds with two significant digits, as in "120 (110 to 140)".
func (s Samples) FormatMedianAndRange() string {
	formatDuration := func(duration time.Duration) string {
		return FormatTwoDigits(float64(duration) / float64(time.Millisecond))
	}
	return fmt.Sprintf("%s (%s to %s)", formatDuration(s.Median()), formatDuration(s[0]), formatDuration(s[len(s)-1]))
}

// FormatTwoDigits formats value with at most two significant digits and no exponent.
func FormatTwoDigits(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 1, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// SampleLatency times count sequential calls of operation, and sleeps for delay before each.
func SampleLatency(count int, delay time.Duration, operation Operation) (Samples, error) {
	durations := make([]time.Duration, count)
	for index := range count {
		time.Sleep(delay)
		startTime := time.Now()
		if err := operation(index); err != nil {
			return nil, err
		}
		durations[index] = time.Since(startTime)
	}
	return NewSamples(durations), nil
}

// SampleThroughput calls operation from concurrency goroutines until duration
// has passed. It returns the number of calls and the time until the last returned.
func SampleThroughput(
	duration time.Duration, concurrency int, operation Operation,
) (callCount int, elapsed time.Duration, err error) {
	var startedCalls atomic.Int64
	group, ctx := errgroup.WithContext(context.Background())
	startTime := time.Now()
	for range concurrency {
		group.Go(func() error {
			for ctx.Err() == nil && time.Since(startTime) < duration {
				if err := operation(int(startedCalls.Add(1))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err = group.Wait()
	return int(startedCalls.Load()), time.Since(startTime), err
}

// RunConcurrently calls operation for each index below count, at most concurrency at a time, until one call fails.
func RunConcurrently(count, concurrency int, operation Operation) error {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(concurrency)
	for index := 0; index < count && ctx.Err() == nil; index++ {
		group.Go(func() error { return operation(index) })
	}
	return group.Wait()
}

// FormatMilliseconds formats duration in milliseconds, with fewer decimals for larger values.
func FormatMilliseconds(duration time.Duration) string {
	milliseconds := float64(duration) / float64(time.Millisecond)
	switch {
	case milliseconds >= 100:
		return fmt.Sprintf("%.0f", milliseconds)
	case milliseconds >= 10:
		return fmt.Sprintf("%.1f", milliseconds)
	default:
		return fmt.Sprintf("%.2f", milliseconds)
	}
}
