package natsutil

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	initialBackoff = 5 * time.Millisecond
	maxBackoff     = 500 * time.Millisecond
)

var (
	// ErrUnavailable means that an operation kept failing until the retry timeout.
	ErrUnavailable = errors.New("NATS is unavailable")
	// ErrTransient makes Retry call the operation again, if the operation returns or wraps it.
	ErrTransient = errors.New("transient failure")
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// MarkPermanent wraps err, with the same message, so that Retry does not retry it. err must not be nil.
func MarkPermanent(err error) error { return permanentError{err} }

// Retry calls an idempotent operation, with exponential backoff, while it fails with an outage or ErrTransient.
//
// It returns ctx.Err() if ctx ends, and wraps the last error in ErrUnavailable after the retry timeout.
// ErrUnavailable is not retried, so nested calls do not multiply the timeout.
func (c *Client) Retry(ctx context.Context, operation func() error) error {
	_, err := c.RetryValue(ctx, func() (struct{}, error) { return struct{}{}, operation() })
	return err
}

// RetryValue is Retry for an operation that returns a value.
func (c *Client) RetryValue[T any](ctx context.Context, operation func() (T, error)) (T, error) {
	conn := c.Conn()
	initialConnErr := conn.LastError()
	runAttempt := func() (T, error) {
		value, err := operation()
		if err == nil {
			return value, nil
		}
		if !isRetryable(err) {
			return value, backoff.Permanent(err)
		}
		// A request on a forbidden subject times out. The server reports the violation on the connection.
		if violation := findNewViolation(conn, initialConnErr); violation != nil {
			return value, backoff.Permanent(violation)
		}
		return value, err
	}
	value, err := backoff.Retry(ctx, runAttempt,
		backoff.WithBackOff(&backoff.ExponentialBackOff{
			InitialInterval: initialBackoff, Multiplier: 2, MaxInterval: maxBackoff,
		}),
		// The library treats 0 as unlimited.
		backoff.WithMaxElapsedTime(max(c.retryTimeout, time.Nanosecond)))
	switch {
	case err == nil:
		return value, nil
	case ctx.Err() != nil:
		return value, ctx.Err()
	case errors.Is(err, backoff.ErrMaxElapsedTime):
		return value, fmt.Errorf("%w: %w", ErrUnavailable, backoff.LastError(err))
	default:
		return value, backoff.LastError(err)
	}
}

// RetryRequest is RetryValue with the request timeout applied to each attempt.
func (c *Client) RetryRequest[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	return c.RetryValue(ctx, func() (T, error) { return c.SendRequest(ctx, request) })
}

func isRetryable(err error) bool {
	if _, permanent := errors.AsType[permanentError](err); permanent || errors.Is(err, ErrUnavailable) {
		return false
	}
	return errors.Is(err, ErrTransient) || IsOutage(err)
}
