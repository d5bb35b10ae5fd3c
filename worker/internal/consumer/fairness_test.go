package consumer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
	"github.com/glovebox/glovebox/worker/workertest"
)

func TestFairness_OtherTenantGetsNextFreeSlot(t *testing.T) {
	const backlogSize = 200
	for name, test := range map[string]struct {
		backlogTenant, profile string
		workerCount, slotCount int
	}{
		"one slot":          {"bulk", "python", 1, 1},
		"several workers":   {"bulk", "python", 3, 2},
		"other profile":     {"bulk", "bash", 1, 2},
		"anonymous backlog": {"", "python", 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			d, runner := startDeployment(t), newGatedRunner()
			for range test.workerCount {
				d.startWorker(test.slotCount, runner)
			}
			runningIDs := d.startBacklog(runner, test.backlogTenant, backlogSize, test.workerCount*test.slotCount)
			caller := d.connectCaller()
			for index, id := range runningIDs {
				h := d.startJob(caller, test.profile, "single", index)
				d.flushOffers()
				expectedID := fmt.Sprint("single-", index)
				testutil.RequireEqual(t, runner.releaseJob(t, id), expectedID)
				testutil.AssertContains(t, runner.releaseJob(t, expectedID), test.backlogTenant+"-")
				workertest.WaitForHandle(t, h, job.OK)
			}
		})
	}
}

func TestFairness_LongJobsTakeHalfOfSlots(t *testing.T) {
	const workerCount, jobCount = 2, 60
	for name, test := range map[string]struct {
		longTenant, longProfile string
		// longOffset is the number of short jobs that are submitted before the first long one.
		longOffset int
	}{
		"long first":     {"long", "python", -jobCount},
		"interleaved":    {"long", "python", 0},
		"short first":    {"long", "python", jobCount},
		"other profile":  {"long", "bash", 0},
		"anonymous long": {"", "python", -jobCount},
	} {
		t.Run(name, func(t *testing.T) {
			d, runner := startDeployment(t), newGatedRunner()
			for range workerCount {
				d.startWorker(2, runner)
			}
			fillerIDs := d.startBacklog(runner, "filler", 2*workerCount, 2*workerCount)
			callers := []*queue.Client{d.connectCaller(), d.connectCaller()}
			for step := -jobCount; step < 2*jobCount; step++ {
				if index := step - test.longOffset; index >= 0 && index < jobCount {
					d.startJob(callers[index%2], test.longProfile, test.longTenant, index)
				}
				if step >= 0 && step < jobCount {
					d.startJob(callers[step%2], "python", "short", step)
				}
			}
			d.flushOffers()
			for _, id := range fillerIDs {
				close(runner.getGate(id))
			}
			// Long jobs never end, so short ones continue only in slots that long ones are not given.
			longCount := 0
			for shortCount := 0; shortCount < jobCount-2*workerCount && longCount <= workerCount; {
				if id := testutil.Receive(t, runner.started); strings.HasPrefix(id, "short") {
					shortCount++
					close(runner.getGate(id))
				} else {
					longCount++
				}
			}
			testutil.AssertEqual(t, longCount, workerCount)
		})
	}
}

func TestFairness_LoneTenantFillsSlotsWithoutLoans(t *testing.T) {
	const jobCount, slotCount = 100, 4
	d, runner := startDeployment(t), newGatedRunner()
	client := d.startWorker(slotCount, runner)
	runningIDs := d.startBacklog(runner, "lone", jobCount, slotCount)
	countLoanRequests := workertest.CountMessages(t, client, "glovebox.output.*")
	for range jobCount - slotCount {
		runningIDs = append(runningIDs[1:], runner.releaseJob(t, runningIDs[0]))
	}
	testutil.AssertEqual(t, countLoanRequests(), 0)
}
