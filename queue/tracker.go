package queue

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/glovebox/glovebox/internal/jobstore"
)

// laneKey identifies the jobs that start in the order of their submits. tenant is "" for jobs that are not offered.
type laneKey struct{ profile, tenant string }

// queueEntry locates a job in the jobs stream.
type queueEntry struct {
	laneKey
	sequence uint64
	// deadline is the job's queue deadline, in server time.
	deadline time.Time
}

// newQueueEntry returns the entry of queued. It has a tenant only if queued was submitted for tenant.
func (c *Client) newQueueEntry(queued *jetstream.RawStreamMsg, tenant string) queueEntry {
	profile, _ := c.store.Names.ParseJobSubject(queued.Subject)
	if jobstore.GetTenant(queued.Header) != tenant {
		tenant = ""
	}
	return queueEntry{laneKey{profile, tenant}, queued.Sequence, jobstore.GetQueueDeadline(queued)}
}

// trackedJob is the job of an unfinished handle. tracker.mu guards the fields that change.
type trackedJob struct {
	handle *Handle
	queueEntry
	// element is the job's position in tracker.pollOrder, or nil once the job is removed.
	element      *list.Element
	nextPollTime time.Time
	pollInterval time.Duration
	// isLent means that a worker has borrowed the job, and has not failed a liveness probe since.
	isLent bool
}

// lane holds tracked jobs in the order of their sequences.
type lane struct {
	jobs []*trackedJob
}

// findIndex returns the index of the first job whose sequence is at least sequence.
func (l *lane) findIndex(sequence uint64) int {
	index, _ := slices.BinarySearchFunc(l.jobs, sequence, func(j *trackedJob, sequence uint64) int {
		return cmp.Compare(j.sequence, sequence)
	})
	return index
}

// tracker holds the jobs of one client's unfinished handles, offers them to workers, and polls for those whose
// notification was lost. It polls only while it has a job.
type tracker struct {
	client *Client

	mu    sync.Mutex
	lanes map[laneKey]*lane
	// pollOrder holds every *trackedJob, starting with the one that was polled least recently.
	pollOrder   list.List
	stopPolling func()
	// reconnectCount is the connection's count when all jobs were last polled.
	reconnectCount uint64
	lender
}

func newTracker(client *Client) *tracker {
	return &tracker{
		client: client, lanes: map[laneKey]*lane{},
		subject: client.store.Names.NewLenderSubject(), offeredLanes: map[laneKey]bool{},
	}
}

func (t *tracker) addJob(h *Handle, entry queueEntry) *trackedJob {
	j := &trackedJob{handle: h, queueEntry: entry}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pollOrder.Len() == 0 {
		t.stopPolling = startPeriodicTask(pollRoundInterval, t.runPollRound)
	}
	j.element = t.pollOrder.PushBack(j)
	t.schedulePollLocked(j, initialPollInterval)
	l := t.lanes[j.laneKey]
	if l == nil {
		l = &lane{}
		t.lanes[j.laneKey] = l
	}
	l.jobs = slices.Insert(l.jobs, l.findIndex(j.sequence), j)
	return j
}

// removeJob stops tracking j, which may be nil or already removed. After the last job it waits for a running
// poll, so a poll must not call it.
func (t *tracker) removeJob(j *trackedJob) {
	t.mu.Lock()
	if j == nil || j.element == nil {
		t.mu.Unlock()
		return
	}
	t.pollOrder.Remove(j.element)
	j.element = nil
	l := t.lanes[j.laneKey]
	index := l.findIndex(j.sequence)
	index += slices.Index(l.jobs[index:], j) // Several handles can follow one job.
	if l.jobs = slices.Delete(l.jobs, index, index+1); len(l.jobs) == 0 {
		delete(t.lanes, j.laneKey)
	}
	stopPolling, isLastJob := t.stopPolling, t.pollOrder.Len() == 0
	t.mu.Unlock()
	if isLastJob {
		stopPolling()
	}
}

// startPeriodicTask calls task, interval after the previous call has returned, until stop is called.
// stop cancels a running call and waits for it. No goroutine exists before the first call, so a short job needs none.
func startPeriodicTask(interval time.Duration, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	timer := time.AfterFunc(interval, func() {
		defer close(stopped)
		for ctx.Err() == nil {
			task(ctx)
			select {
			case <-time.After(interval):
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		if !timer.Stop() {
			<-stopped
		}
	}
}
