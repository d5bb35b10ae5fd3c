package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/worker"
	"github.com/glovebox/glovebox/worker/workertest"
)

const (
	profileCount = 10
	slotCount    = 2
)

func newProfiles() (servedProfiles []*profiles.Profile) {
	for i := range profileCount {
		servedProfiles = append(servedProfiles, &profiles.Profile{Name: fmt.Sprint("p", i)})
	}
	return servedProfiles
}

func newProfileJob(profileIndex int, id string) job.Job {
	j := workertest.NewJob(id, id)
	j.Profile = fmt.Sprint("p", profileIndex)
	return j
}

func TestRun_PullsBacklogRoundRobinIntoFreeSlots(t *testing.T) {
	client := workertest.StartQueue(t)
	runner := workertest.NewBlockingRunner()
	config := worker.Config{Conn: client.Conn(), Runner: runner, Profiles: newProfiles(), Slots: slotCount}
	testutil.RequireNoError(t, workertest.StartWorker(t, config).Stop()) // This registers the profiles.
	const (
		bulkJobCount   = 100
		singleJobCount = profileCount - 1
	)
	for i := range bulkJobCount {
		workertest.SubmitJob(t, client, newProfileJob(0, fmt.Sprint("bulk-", i)))
	}
	for profileIndex := 1; profileIndex < profileCount; profileIndex++ {
		workertest.SubmitJob(t, client, newProfileJob(profileIndex, fmt.Sprint("single-", profileIndex)))
	}
	workertest.StartWorker(t, config)
	startedIDs := []string{testutil.Receive(t, runner.Started), testutil.Receive(t, runner.Started)}

	status, err := client.Status(t.Context())
	testutil.RequireNoError(t, err)
	var queuedCount, runningCount int
	for _, profile := range status.Profiles {
		queuedCount += int(profile.Queued)
		runningCount += profile.Running
	}
	testutil.AssertEqual(t, runningCount, slotCount)
	testutil.AssertEqual(t, queuedCount, bulkJobCount+singleJobCount-slotCount)
	testutil.AssertEqual(t, status.Jobs, bulkJobCount+singleJobCount)
	testutil.RequireEqual(t, len(status.Workers), 1)
	testutil.AssertEqual(t, status.Workers[0].Running, slotCount)

	for len(startedIDs) < 12 {
		runner.Release <- struct{}{}
		startedIDs = append(startedIDs, testutil.Receive(t, runner.Started))
	}
	if strings.Count(strings.Join(startedIDs, " "), "single") != singleJobCount {
		t.Errorf("expected all %d single jobs among the first 12 to start, got %v", singleJobCount, startedIDs)
	}
}

func TestRun_MixedProfilesNeverExceedSlotCount(t *testing.T) {
	client := workertest.StartQueue(t)
	for range 3 {
		var runningCount atomic.Int64
		runner := workertest.RunnerFunc(func(ctx context.Context, j job.Job, _ job.OutputFunc) (job.Result, error) {
			defer runningCount.Add(-1)
			if actual := runningCount.Add(1); actual > slotCount {
				t.Errorf("expected at most %d concurrent jobs, got %d", slotCount, actual)
			}
			time.Sleep(time.Millisecond)
			return workertest.EchoJob(ctx, j, nil)
		})
		workertest.StartWorker(t, worker.Config{
			Conn: client.Conn(), Runner: runner, Profiles: newProfiles(), Slots: slotCount,
		})
	}
	var callers errgroup.Group
	callers.SetLimit(16)
	for i := range 600 {
		callers.Go(func() error {
			j := newProfileJob(i*i%profileCount, fmt.Sprint(i))
			result, err := client.Run(t.Context(), j)
			if string(result.Stdout) != j.ID {
				return errors.Join(err, fmt.Errorf("expected stdout %q, got result %+v", j.ID, result))
			}
			return nil
		})
	}
	testutil.RequireNoError(t, callers.Wait())
	workertest.WaitForEmptyQueue(t, client)
}
