package natsutil_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/natsutil"
	"github.com/glovebox/glovebox/internal/testutil"
)

func TestRetry_RetriesOnlyTransientErrors(t *testing.T) {
	client := newClient(t, &server.Options{})
	for name, test := range map[string]struct {
		err       error
		retryable bool
	}{
		"outage":          {nats.ErrNoResponders, true},
		"transient":       {fmt.Errorf("read: %w", natsutil.ErrTransient), true},
		"other error":     {errors.New("invalid request"), false},
		"permanent":       {natsutil.MarkPermanent(nats.ErrTimeout), false},
		"nested timeout":  {fmt.Errorf("%w: %w", natsutil.ErrUnavailable, nats.ErrTimeout), false},
		"connection lost": {nats.ErrConnectionClosed, false},
	} {
		t.Run(name, func(t *testing.T) {
			attemptCount := 0
			err := client.Retry(t.Context(), func() error {
				attemptCount++
				if attemptCount < 3 {
					return test.err
				}
				return nil
			})
			if test.retryable {
				testutil.RequireNoError(t, err)
				testutil.AssertEqual(t, attemptCount, 3)
				return
			}
			testutil.RequireErrorIs(t, err, test.err)
			testutil.AssertEqual(t, err.Error(), test.err.Error())
			testutil.AssertEqual(t, attemptCount, 1)
		})
	}
}

func TestRetry_TimeoutReturnsErrUnavailable(t *testing.T) {
	client := newClient(t, &server.Options{})
	for _, timeout := range []time.Duration{0, 50 * time.Millisecond} {
		attemptCount := 0
		err := client.WithRetryTimeout(timeout).Retry(t.Context(), func() error {
			attemptCount++
			return nats.ErrTimeout
		})
		testutil.RequireErrorIs(t, err, natsutil.ErrUnavailable)
		testutil.RequireErrorIs(t, err, nats.ErrTimeout)
		if timeout == 0 {
			testutil.AssertEqual(t, attemptCount, 1)
		}
	}
}

func TestRetry_CanceledContextReturnsContextError(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	err := newClient(t, &server.Options{}).Retry(ctx, func() error {
		cancel(errors.New("custom cause"))
		return nats.ErrTimeout
	})
	testutil.RequireErrorIs(t, err, context.Canceled)
}

func TestRetryRequest_ReportsPermissionViolation(t *testing.T) {
	permissions := &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"forbidden"}}}
	client := newClient(t, &server.Options{
		NoAuthUser: "caller", Users: []*server.User{{Username: "caller", Permissions: permissions}},
	})
	sendForbiddenRequest := func(ctx context.Context) (*nats.Msg, error) {
		return client.Conn().RequestWithContext(ctx, "forbidden", nil)
	}
	_, err := client.WithRequestTimeout(50*time.Millisecond).RetryRequest(t.Context(), sendForbiddenRequest)
	testutil.RequireErrorIs(t, err, nats.ErrPermissionViolation)
}
