package runner

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/internal/python"
)

const (
	// maxTemplateCount bounds a worker's on_import templates. The lean ones do not count.
	maxTemplateCount = 16
	// Templates may use 1/templateMemoryDivisor of the worker's memory, and at least minTemplateMemory.
	templateMemoryDivisor = 8
	minTemplateMemory     = 256 * job.MiB
	// estimatedTemplateMemory stands for the memory of a template that has not been measured.
	estimatedTemplateMemory = 128 * job.MiB

	cpusPerStartSlot = 4
	// After a burst of maxStartBurst new templates, one may start per minStartInterval.
	maxStartBurst    = 2 * maxTemplateCount
	minStartInterval = 20 * time.Second
	// demandWindow is the period over which jobs are counted, and for which a use protects a template from eviction.
	demandWindow = time.Minute
	// maxDemandCount bounds the module sets that are counted in one demandWindow.
	maxDemandCount = 1024
	// frequentDemandCount is the number of jobs in a demandWindow from which a module set is frequent.
	frequentDemandCount = 8
)

// templateCache holds the templates of all of a worker's profiles, and bounds their count, memory and start rate.
type templateCache struct {
	logger    *slog.Logger
	maxMemory job.Size
	// startSlots bounds the concurrent starts of on_import templates.
	startSlots   *semaphore.Weighted
	startLimiter *rate.Limiter
	failureCount atomic.Uint64

	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	// mutex also guards the mutable fields of each template and templateSet.
	mutex     sync.Mutex
	templates []*template
	// demandCounts has the number of jobs since windowStartTime for which no template was a close match.
	demandCounts    map[demandKey]int
	windowStartTime time.Time
}

type demandKey struct {
	set     *templateSet
	modules string
}

type templateStats struct {
	readyCount, startingCount int
	// memory is that of the ready templates and their pools.
	memory job.Size
}

func newTemplateCache(workerMemory job.Size, logger *slog.Logger) *templateCache {
	c := &templateCache{
		logger:       logger,
		maxMemory:    max(workerMemory/templateMemoryDivisor, minTemplateMemory),
		startSlots:   semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0)/cpusPerStartSlot, 1))),
		startLimiter: rate.NewLimiter(rate.Every(minStartInterval), maxStartBurst),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// countDemandLocked returns the demand for key in the current demandWindow, after it has added one if isNewJob.
func (c *templateCache) countDemandLocked(key demandKey, isNewJob bool) int {
	if time.Since(c.windowStartTime) >= demandWindow || len(c.demandCounts) >= maxDemandCount {
		c.windowStartTime = time.Now()
		c.demandCounts = map[demandKey]int{}
		for _, t := range c.templates {
			t.useCount = 0
		}
	}
	if isNewJob {
		c.demandCounts[key]++
	}
	return c.demandCounts[key]
}

// admitTemplateLocked reports whether a module set with demandCount may get a template, and evicts one if it must.
// A template in use yields only to a set with much more demand, so that random sets cause no churn.
func (c *templateCache) admitTemplateLocked(demandCount int) bool {
	count := 0
	for _, t := range c.templates {
		if !t.isLean() {
			count++
		}
	}
	if count == 0 || count < maxTemplateCount && c.computeMemoryLocked()+estimatedTemplateMemory <= c.maxMemory {
		return c.startLimiter.Allow()
	}
	victim := c.findLeastRecentlyUsedLocked(nil)
	if victim == nil {
		return false
	}
	isOutranked := demandCount >= frequentDemandCount && demandCount > 2*victim.useCount
	if !isOutranked && time.Since(victim.lastUseTime) < demandWindow || !c.startLimiter.Allow() {
		return false
	}
	c.removeTemplateLocked(victim)
	return true
}

func (c *templateCache) startTemplateLocked(set *templateSet, modules, minimalSet python.Modules) *template {
	t := &template{
		set: set, modules: modules, minimalSets: []python.Modules{minimalSet},
		lastUseTime: time.Now(), firstStartDone: make(chan struct{}),
	}
	t.ctx, t.cancel = context.WithCancel(c.ctx)
	c.templates = append(c.templates, t)
	c.goroutines.Go(t.runLifecycle)
	return t
}

// publishSource gives t its new source and measurements, and retires the previous source.
func (c *templateCache) publishSource(
	t *template, source *containerSource, processMemory, containerMemory job.Size,
) error {
	if memory := processMemory + containerMemory; memory > c.maxMemory && !t.isLean() {
		return fmt.Errorf("it needs %v of memory, but all templates together may use %v", memory, c.maxMemory)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	previous := t.source
	t.source = source
	t.processMemory = processMemory
	t.containerMemory = containerMemory
	if previous != nil {
		source.pool.growTargetSize(previous.pool.getTargetSize())
		previous.retire(errTemplateRotated)
	} else if t.ctx.Err() == nil {
		t.minimalMemory = t.getSize()
		t.set.mergeTemplatesLocked(t)
	}
	c.enforceMemoryLimitLocked(source)
	return nil
}

// enforceMemoryLimit evicts the least recently used templates, except that of retainedSource, until the rest fit.
func (c *templateCache) enforceMemoryLimit(retainedSource *containerSource) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.enforceMemoryLimitLocked(retainedSource)
}

func (c *templateCache) enforceMemoryLimitLocked(retainedSource *containerSource) {
	for c.computeStatsLocked().memory > c.maxMemory {
		victim := c.findLeastRecentlyUsedLocked(retainedSource)
		if victim == nil {
			return
		}
		c.removeTemplateLocked(victim)
	}
}

// findLeastRecentlyUsedLocked considers the on_import templates that have started. It may return nil.
func (c *templateCache) findLeastRecentlyUsedLocked(retainedSource *containerSource) (victim *template) {
	for _, t := range c.templates {
		isCandidate := !t.isLean() && t.source != nil && t.source != retainedSource
		if isCandidate && (victim == nil || t.lastUseTime.Before(victim.lastUseTime)) {
			victim = t
		}
	}
	return victim
}

// computeMemoryLocked includes an estimate for the templates that are starting.
func (c *templateCache) computeMemoryLocked() job.Size {
	stats := c.computeStatsLocked()
	return stats.memory + job.Size(stats.startingCount)*estimatedTemplateMemory
}

func (c *templateCache) computeStatsLocked() templateStats {
	var stats templateStats
	for _, t := range c.templates {
		if t.isReady() {
			stats.readyCount++
			stats.memory += t.processMemory + t.containerMemory*job.Size(t.source.pool.getTargetSize())
		} else {
			stats.startingCount++
		}
	}
	return stats
}

func (c *templateCache) removeTemplate(t *template) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.removeTemplateLocked(t)
}

func (c *templateCache) removeTemplateLocked(t *template) {
	t.cancel()
	c.templates = slices.DeleteFunc(c.templates, func(other *template) bool { return other == t })
}

// close returns after the containers of every template have been removed.
func (c *templateCache) close() {
	c.cancel()
	c.goroutines.Wait()
}
