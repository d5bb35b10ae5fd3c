package consumer_test

import (
	"context"
	"testing"

	"go.uber.org/goleak"

	"github.com/glovebox/glovebox/internal/jobstore"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/internal/consumer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func openStore(t *testing.T, client *queue.Client) *jobstore.Store {
	t.Helper()
	store, err := consumer.OpenStore(t.Context(), client.Conn(), queue.Settings{})
	testutil.RequireNoError(t, err)
	return store
}

// receiveDelivery pulls one job of the python profile, and returns it unacknowledged.
func receiveDelivery(t *testing.T, store *jobstore.Store) (received *consumer.Delivery) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c, err := consumer.New(ctx, store, []*profiles.Profile{{Name: "python"}}, 1)
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, c.Run(ctx, func(delivery *consumer.Delivery) {
		received = delivery
		cancel()
	}))
	return received
}

// startAttempt pulls one job and loads it, which counts as an attempt.
func startAttempt(t *testing.T, store *jobstore.Store) *consumer.Delivery {
	t.Helper()
	delivery := receiveDelivery(t, store)
	_, err := delivery.LoadJob(t.Context())
	testutil.RequireNoError(t, err)
	return delivery
}

// requeueImmediately causes a redelivery with no result, as a worker crash does, but with no delay.
func requeueImmediately(t *testing.T, delivery *consumer.Delivery) {
	t.Helper()
	delivery.Attempt = 1
	testutil.RequireNoError(t, delivery.RequeueJob())
}

// waitForSweep repeats SweepExpiredJobs until it expires exactly one job.
func waitForSweep(t *testing.T, store *jobstore.Store) {
	t.Helper()
	testutil.WaitUntil(t, "a sweep expires the job", func() bool {
		expiredCount, err := consumer.SweepExpiredJobs(t.Context(), store)
		testutil.RequireNoError(t, err)
		return expiredCount == 1
	})
}
