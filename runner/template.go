package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/internal/python"
)

const (
	// rotationInterval is how long a template's process accepts new jobs. It limits how many
	// jobs share one address space layout and hash seed.
	rotationInterval = 5 * time.Minute
	// rotationLeadTime is how early the next process starts. It takes over as soon as it is ready.
	rotationLeadTime = 30 * time.Second
	// idleTimeout is the time without a job after which a template is dropped instead of rotated.
	idleTimeout = rotationInterval - rotationLeadTime

	// maxStartAttempts is the number of consecutive failed starts after which an on_import template is dropped.
	maxStartAttempts = 2
	// minHealthyTime is how long a process must have been ready for its failure not to lengthen the backoff.
	minHealthyTime  = time.Minute
	maxRestartDelay = 15 * time.Minute
	// maxTimeoutDoublings bounds the watchdog's timeouts, which double with each consecutive failure.
	maxTimeoutDoublings = 3
	// maxStartSlotTime is how long one start can delay the next.
	maxStartSlotTime = 10 * time.Second
)

var (
	errTemplateRotated = errors.New("the template was rotated")
	errTemplateUnused  = errors.New("the template is unused")
)

// template keeps one set of modules preloaded, in a succession of sources. If the engine forks, each source has a
// process that has imported the modules. Otherwise each of its containers imports them while it waits in the pool.
type template struct {
	set *templateSet
	// modules is empty for the lean template, which is never dropped.
	modules python.Modules

	ctx    context.Context
	cancel context.CancelFunc
	// firstStartDone is closed once the template has started, or has failed maxStartAttempts times with firstStartErr.
	firstStartDone chan struct{}
	firstStartErr  error

	// templateCache.mutex guards the remaining fields.

	// source is nil until the first start has succeeded. It may have been retired.
	source *containerSource
	// The template is not much larger than one of any set in minimalSets. The least of those needs minimalMemory.
	minimalSets   []python.Modules
	minimalMemory job.Size
	// processMemory is that of the template's process, and containerMemory that of each idle container.
	processMemory, containerMemory job.Size
	lastUseTime                    time.Time
	// useCount is the number of uses in the current demandWindow.
	useCount int
}

func (t *template) isLean() bool { return len(t.modules) == 0 }

func (t *template) isReady() bool { return t.source != nil && t.source.ctx.Err() == nil }

// runLifecycle starts, rotates and restarts the template until it is dropped.
func (t *template) runLifecycle() {
	cache := t.set.cache
	defer cache.removeTemplate(t)
	finishFirstStart := sync.OnceFunc(func() { close(t.firstStartDone) })
	defer finishFirstStart()
	logger := cache.logger.With("profile", t.set.profileName, "modules", t.modules.String())
	failureCount, startFailureCount := 0, 0
	for isFirstStart := true; ; {
		source, err := t.startSource(1 << min(failureCount, maxTimeoutDoublings))
		if isFirstStart && (err == nil || startFailureCount == maxStartAttempts-1 || t.ctx.Err() != nil) {
			isFirstStart = false
			t.firstStartErr = err
			finishFirstStart()
		}
		if err == nil {
			startFailureCount = 0
			readyTime := time.Now()
			err = t.waitForRotation(source)
			if time.Since(readyTime) >= minHealthyTime {
				failureCount = 0
			}
		} else {
			startFailureCount++
		}
		switch {
		case t.ctx.Err() != nil, errors.Is(err, errTemplateUnused):
			return
		case err == nil:
			continue
		case startFailureCount == 0:
			logger.Warn("template failed; replacing it", "error", err)
		case startFailureCount == 1 && !t.set.hasFailedBefore(t.modules):
			logger.Warn("template failed to start; jobs run without it", "error", err)
		}
		cache.failureCount.Add(1)
		if !t.isLean() && startFailureCount == maxStartAttempts {
			t.set.recordFailure(t.modules)
			return
		}
		failureCount++
		select {
		case <-t.ctx.Done():
		case <-time.After(computeRestartDelay(failureCount)):
		}
		if t.ctx.Err() != nil || failureCount > 1 && t.isUnused() {
			return
		}
	}
}

// computeRestartDelay returns 0, 1, 3, 7 seconds and so on for a failureCount of 1, 2, 3, 4.
func computeRestartDelay(failureCount int) time.Duration {
	const maxExponent = 16
	return min(time.Second<<min(failureCount-1, maxExponent)-time.Second, maxRestartDelay)
}

// startSource opens a source, and replaces t.source with it once it has an idle container.
func (t *template) startSource(timeoutFactor time.Duration) (*containerSource, error) {
	cache := t.set.cache
	if !t.isLean() {
		if err := cache.startSlots.Acquire(t.ctx, 1); err != nil {
			return nil, err
		}
		releaseSlot := sync.OnceFunc(func() { cache.startSlots.Release(1) })
		defer releaseSlot()
		defer time.AfterFunc(maxStartSlotTime, releaseSlot).Stop()
	}
	source, err := t.set.openSource(t.ctx, t.modules)
	if err != nil {
		return nil, err
	}
	cache.goroutines.Go(func() { superviseSource(source, timeoutFactor) })
	if err := t.prepareSource(source); err != nil {
		source.retire(err)
		return nil, context.Cause(source.ctx) // The watchdog's cause, if it has one.
	}
	return source, nil
}

func (t *template) prepareSource(source *containerSource) error {
	containerMemory, err := source.pool.prewarmContainer(source.ctx)
	if err != nil {
		return err
	}
	var processMemory job.Size
	if source.watchdog != nil {
		var threadCount int
		if processMemory, threadCount = source.watchdog.factory.MeasureTemplate(); threadCount > 1 && !t.isLean() {
			return fmt.Errorf("its modules started threads, which a fork does not copy: expected 1, got %d", threadCount)
		}
	}
	return t.set.cache.publishSource(t, source, processMemory, containerMemory)
}

// superviseSource closes source once it is retired. Its watchdog runs until its last container is removed.
func superviseSource(source *containerSource, timeoutFactor time.Duration) {
	var monitoring sync.WaitGroup
	defer monitoring.Wait()
	if source.watchdog != nil {
		ctx, stopMonitoring := context.WithCancel(context.Background())
		defer stopMonitoring()
		defer source.factory.Close()
		source.watchdog.timeoutFactor = timeoutFactor
		monitoring.Go(func() { source.watchdog.monitorTemplate(ctx) })
	}
	<-source.ctx.Done()
	source.pool.close()
}

// waitForRotation returns nil when the successor of source is due, errTemplateUnused, or the cause of its failure.
func (t *template) waitForRotation(source *containerSource) error {
	for {
		select {
		case <-source.ctx.Done():
			return context.Cause(source.ctx)
		case <-time.After(rotationInterval - rotationLeadTime):
		}
		if t.isUnused() {
			return errTemplateUnused
		}
		if source.watchdog != nil { // Without a fork, containers share nothing that needs rotation.
			expiry := time.AfterFunc(rotationLeadTime, func() { source.retire(errTemplateRotated) })
			context.AfterFunc(source.ctx, func() { expiry.Stop() })
			return nil
		}
	}
}

func (t *template) isUnused() bool {
	t.set.cache.mutex.Lock()
	defer t.set.cache.mutex.Unlock()
	return !t.isLean() && time.Since(t.lastUseTime) >= idleTimeout
}
