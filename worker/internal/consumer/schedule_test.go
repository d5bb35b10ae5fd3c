package consumer

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"
)

// simulation drives a consumer's scheduler with a simulated clock. Each tenant has a profile with an endless backlog.
type simulation struct {
	consumer     *Consumer
	now          time.Time
	jobDurations map[string]time.Duration
	runningJobs  []simulatedJob
}

type simulatedJob struct {
	tenant  string
	endTime time.Time
}

func newSimulation(slotCount int) *simulation {
	return &simulation{
		consumer: &Consumer{slotCount: slotCount, shares: tenantShares{byTenant: map[string]tenantShare{}}},
		now:      time.Now(), jobDurations: map[string]time.Duration{},
	}
}

func (s *simulation) addTenant(tenant string, jobDuration time.Duration) {
	s.consumer.states = append(s.consumer.states, &profileState{tenant: tenant, backlog: 1})
	s.jobDurations[tenant] = jobDuration
}

// advanceClock returns each tenant's fraction of the slot time of the jobs that start within duration.
func (s *simulation) advanceClock(duration time.Duration) map[string]float64 {
	c := s.consumer
	fractions := map[string]float64{}
	for endTime := s.now.Add(duration); s.now.Before(endTime); {
		for len(s.runningJobs) < c.slotCount {
			l, _ := c.chooseLane(s.now)
			c.shares.addRunningJobs(l.tenant, 1, s.now)
			s.runningJobs = append(s.runningJobs, simulatedJob{l.tenant, s.now.Add(s.jobDurations[l.tenant])})
			fractions[l.tenant] += s.jobDurations[l.tenant].Seconds() / duration.Seconds() / float64(c.slotCount)
		}
		slices.SortFunc(s.runningJobs, func(a, b simulatedJob) int { return a.endTime.Compare(b.endTime) })
		s.now = s.runningJobs[0].endTime
		c.shares.addRunningJobs(s.runningJobs[0].tenant, -1, s.now)
		s.runningJobs = s.runningJobs[1:]
	}
	return fractions
}

func TestChooseLane_SharesSlotTimeRegardlessOfJobDurationAndHistory(t *testing.T) {
	for _, slotCount := range []int{1, 2, 3} {
		t.Run(fmt.Sprint(slotCount, " slots"), func(t *testing.T) {
			s := newSimulation(slotCount)
			s.addTenant("long", time.Minute)
			s.advanceClock(time.Hour)
			s.addTenant("short", 10*time.Millisecond)
			fractions := s.advanceClock(20 * time.Minute)
			if math.Abs(fractions["long"]-fractions["short"]) > 0.12 {
				t.Errorf("expected equal fractions of the slot time, got %v", fractions)
			}
		})
	}
}

func TestChooseLane_IdleSlotClearsShares(t *testing.T) {
	s := newSimulation(1)
	s.addTenant("tenant", time.Minute)
	s.advanceClock(time.Minute)
	s.consumer.states = nil
	if _, found := s.consumer.chooseLane(s.now); found || len(s.consumer.shares.byTenant) > 0 {
		t.Errorf("expected no lane and no share, got found=%v and shares %v", found, s.consumer.shares.byTenant)
	}
}
