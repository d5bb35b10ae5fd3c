package queue

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/glovebox/glovebox/internal/jobstore"
)

// A client polls for terminal records, because a notification is lost in a reconnect or a change of leader.
const (
	// A job is due for a poll after initialPollInterval, which doubles up to maxPollInterval.
	initialPollInterval = time.Second
	maxPollInterval     = 4 * time.Second
	pollRoundInterval   = 200 * time.Millisecond
	// maxMissesPerRound limits a client to 100 polls per second that find no record. A poll that finds one is
	// not counted, because that happens once per job.
	maxMissesPerRound = 20
	// maxOldestJobs is the number of jobs that half of that rate can poll once per maxPollInterval.
	maxOldestJobs = maxMissesPerRound / 2 * int(maxPollInterval/pollRoundInterval)
	// expiryCleanupTimeout bounds how long closing the last handle waits for an expiry in progress.
	expiryCleanupTimeout = time.Second
)

// pollResult is a job's terminal record, or the error of a poll for it.
type pollResult struct {
	record *jobstore.TerminalRecord
	err    error
}

// jobSelector returns up to limit jobs that are due at dueTime. The caller must hold tracker.mu.
type jobSelector func(dueTime time.Time, limit int) []*trackedJob

// runPollRound polls every job after a reconnect. Otherwise it gives half of maxMissesPerRound to the oldest jobs
// of each lane, which are the likeliest to have ended, and the remainder to all jobs in turn.
func (t *tracker) runPollRound(ctx context.Context) {
	if jobCount := t.markAllDueAfterReconnect(); jobCount > 0 {
		t.pollJobs(ctx, t.selectLeastRecentJobs, jobCount)
		return
	}
	missCount := t.pollJobs(ctx, t.selectOldestJobs, maxMissesPerRound/2)
	t.pollJobs(ctx, t.selectLeastRecentJobs, maxMissesPerRound-missCount)
}

// markAllDueAfterReconnect returns the number of jobs that it made due: 0 if there was no new reconnect.
func (t *tracker) markAllDueAfterReconnect() int {
	reconnectCount := t.client.Conn().Stats().Reconnects
	t.mu.Lock()
	defer t.mu.Unlock()
	if reconnectCount == t.reconnectCount {
		return 0
	}
	t.reconnectCount = reconnectCount
	for element := t.pollOrder.Front(); element != nil; element = element.Next() {
		element.Value.(*trackedJob).nextPollTime = time.Time{}
	}
	return t.pollOrder.Len()
}

// pollJobs polls the jobs that selectJobs returns, until none is due or maxMisses polls have found no record.
func (t *tracker) pollJobs(ctx context.Context, selectJobs jobSelector, maxMisses int) (missCount int) {
	// A job that becomes due before the next round is polled early instead of late.
	dueTime := t.client.store.Now().Add(pollRoundInterval)
	var misses atomic.Int64
	for ctx.Err() == nil && missCount < maxMisses {
		t.mu.Lock()
		jobs := selectJobs(dueTime, min(maxMisses-missCount, maxMissesPerRound))
		for _, j := range jobs {
			t.pollOrder.MoveToBack(j.element)
			t.schedulePollLocked(j, min(2*j.pollInterval, maxPollInterval))
		}
		t.mu.Unlock()
		if len(jobs) == 0 {
			break
		}
		var polls sync.WaitGroup
		for _, j := range jobs {
			polls.Go(func() {
				if !t.pollJob(ctx, j) {
					misses.Add(1)
				}
			})
		}
		polls.Wait()
		missCount = int(misses.Load())
	}
	return missCount
}

// schedulePollLocked makes j due after interval, or as soon as it can be expired. The caller must hold t.mu.
func (t *tracker) schedulePollLocked(j *trackedJob, interval time.Duration) {
	now := t.client.store.Now()
	j.pollInterval = interval
	j.nextPollTime = now.Add(interval)
	expiryTime := j.deadline.Add(jobstore.ExpiryGracePeriod)
	if dueTime := expiryTime.Add(pollRoundInterval); expiryTime.After(now) && dueTime.Before(j.nextPollTime) {
		j.nextPollTime = dueTime
	}
}

// isDue is false while the handle has a notification or a poll result that Wait has not received.
func (j *trackedJob) isDue(dueTime time.Time) bool {
	return j.nextPollTime.Before(dueTime) && !j.hasPendingEvent()
}

func (j *trackedJob) hasPendingEvent() bool {
	return len(j.handle.notifications) > 0 || len(j.handle.pollResults) > 0
}

// selectOldestJobs is a jobSelector that takes the first job of every lane, then the second, and so on.
func (t *tracker) selectOldestJobs(dueTime time.Time, limit int) (jobs []*trackedJob) {
	for index, hasMore := 0, true; hasMore; index++ {
		hasMore = false
		for _, l := range t.lanes {
			if index >= len(l.jobs) {
				continue
			}
			hasMore = index < maxOldestJobs
			if j := l.jobs[index]; j.isDue(dueTime) {
				if jobs = append(jobs, j); len(jobs) == limit {
					return jobs
				}
			}
		}
	}
	return jobs
}

// selectLeastRecentJobs is a jobSelector that follows t.pollOrder.
func (t *tracker) selectLeastRecentJobs(dueTime time.Time, limit int) (jobs []*trackedJob) {
	for element := t.pollOrder.Front(); element != nil && len(jobs) < limit; element = element.Next() {
		if j := element.Value.(*trackedJob); j.isDue(dueTime) {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// pollJob passes j's terminal record, or an error, to its handle. After the queue deadline it expires the job
// unless a worker is running it.
func (t *tracker) pollJob(ctx context.Context, j *trackedJob) (hasEnded bool) {
	var polled pollResult
	if store := t.client.store; store.Now().Before(j.deadline) {
		polled.record, polled.err = store.GetTerminalRecord(ctx, j.handle.key)
	} else {
		polled.record, polled.err = t.expireJob(ctx, j)
	}
	switch {
	case ctx.Err() != nil:
	case errors.Is(polled.err, ErrUnavailable) || errors.Is(polled.err, nats.ErrConnectionClosed):
		t.failAllHandles(polled.err)
	case polled.record != nil || polled.err != nil:
		j.handle.sendPollResult(polled)
	default:
		t.reclaimLoan(ctx, j)
	}
	return polled.record != nil
}

// expireJob continues for expiryCleanupTimeout after ctx ends. The notification of the expiry can end ctx before
// the job's message and input are deleted.
func (t *tracker) expireJob(ctx context.Context, j *trackedJob) (*jobstore.TerminalRecord, error) {
	expiryCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(expiryCleanupTimeout, cancel) })()
	record, _, err := t.client.getTerminalRecordOrExpire(expiryCtx, j.handle.key)
	return record, err
}

// failAllHandles reports err, which the poll for any other job would return too, to every handle.
func (t *tracker) failAllHandles(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for element := t.pollOrder.Front(); element != nil; element = element.Next() {
		if j := element.Value.(*trackedJob); !j.hasPendingEvent() {
			j.handle.sendPollResult(pollResult{err: err})
		}
	}
}
