package runner

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxCheckInterval is the maximum interval between two calls of checkLimits.
	maxCheckInterval = 100 * time.Millisecond
	// stopGracePeriod is the time that a guest has to respond to a Stop frame before it is disconnected.
	stopGracePeriod = 3 * time.Second
	// maxExitReportDelay is the time that an uncompromised guest may need to report an exit on a loaded host.
	maxExitReportDelay = 500 * time.Millisecond
	// maxThrashingChecks is the number of consecutive checks for which a step may thrash.
	maxThrashingChecks = 2
)

// stopReason is the reason why the worker stopped a step.
type stopReason int

const (
	notStopped stopReason = iota
	stopTimeout
	stopCPUTimeLimit
	stopOOMKill
	stopThrashing
	stopOutputLimit
	stopCanceled
)

// watchdog enforces a step's limits from the host, independently of the guest.
type watchdog struct {
	step *step
	// unregisterCancel unregisters the callback that stops the step when its context is done.
	unregisterCancel func() bool
	// pendingStops tracks the goroutines that send Stop frames.
	pendingStops sync.WaitGroup
	// inOutputCallback is true while step.onOutput blocks the reading of frames.
	inOutputCallback atomic.Bool

	mutex sync.Mutex
	// disconnectTimer disconnects a guest that exceeds stopGracePeriod. It is nil until the step is stopped.
	disconnectTimer *time.Timer
	// checkTimer schedules checkLimits. It is nil unless the step's process is running.
	checkTimer    *time.Timer
	startTime     time.Time
	lastCheckTime time.Time
	// observedTime is how long the worker was running and able to read an Exit frame without receiving one.
	observedTime time.Duration
	// elapsedTime is the time from startTime to the Exit frame or the loss of the guest.
	elapsedTime time.Duration
	// majorFaults is the cgroup's count at the latest check.
	majorFaults         int64
	thrashingCheckCount int

	stopReason stopReason
}

// startMonitoring starts the periodic checks of a step whose Start frame was sent at startTime.
func (w *watchdog) startMonitoring(ctx context.Context, s *step, startTime time.Time) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.step = s
	w.startTime = startTime
	w.lastCheckTime = time.Now()
	w.checkTimer = time.AfterFunc(w.computeCheckInterval(0), w.checkLimits)
	w.unregisterCancel = context.AfterFunc(ctx, func() { w.stopStep(stopCanceled) })
}

// computeCheckInterval returns an interval in which the step cannot exceed its CPU time limit by much.
func (w *watchdog) computeCheckInterval(usedCPUTime time.Duration) time.Duration {
	remainingCPUTime := time.Duration(w.step.limits.CPUTime) - usedCPUTime
	timeUntilLimit := time.Duration(float64(remainingCPUTime) / w.step.limits.CPUs)
	return min(max(timeUntilLimit, time.Millisecond), maxCheckInterval)
}

func (w *watchdog) checkLimits() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.checkTimer == nil {
		return
	}
	s := w.step
	if !w.inOutputCallback.Load() {
		// A gap longer than maxCheckInterval means that the worker was suspended.
		w.observedTime += min(time.Since(w.lastCheckTime), maxCheckInterval)
	}
	w.lastCheckTime = time.Now()
	current, err := s.container.readCounters()
	usedCPUTime := s.computeCPUTime(current)
	switch {
	case err == nil && current.OOMKills > 0:
		w.stopStepLocked(stopOOMKill) // The surviving processes could block indefinitely on the killed one.
	case w.detectThrashing():
		w.stopStepLocked(stopThrashing)
	case err == nil && usedCPUTime > time.Duration(s.limits.CPUTime):
		w.stopStepLocked(stopCPUTimeLimit)
	case w.observedTime-maxExitReportDelay > time.Duration(s.limits.Timeout):
		w.stopStepLocked(stopTimeout) // An uncompromised guest has already stopped the step.
	}
	if w.stopReason == notStopped {
		w.checkTimer.Reset(w.computeCheckInterval(usedCPUTime))
	} else {
		w.checkTimer.Reset(maxCheckInterval)
	}
}

// detectThrashing reports whether the step has so little memory left that it keeps evicting and reloading its
// own code. Each eviction counts as progress for the kernel, so no OOM kill would end that before the timeout.
func (w *watchdog) detectThrashing() bool {
	majorFaults, isFull, err := w.step.container.Cgroup().ReadMemoryPressure()
	if err == nil && isFull && majorFaults > w.majorFaults {
		w.thrashingCheckCount++
	} else {
		w.thrashingCheckCount = 0
	}
	w.majorFaults = majorFaults
	return w.thrashingCheckCount > maxThrashingChecks
}

// clampWallTime bounds the wall time that the guest reported by the worker's own
// measurements. Those alone would charge the job for the worker's delay in reading.
func (w *watchdog) clampWallTime(reported time.Duration) time.Duration {
	return min(max(reported, w.observedTime-maxExitReportDelay, 0), w.elapsedTime)
}

func (w *watchdog) stopStep(reason stopReason) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.stopStepLocked(reason)
}

func (w *watchdog) stopStepLocked(reason stopReason) {
	if w.checkTimer == nil || w.stopReason != notStopped {
		return
	}
	w.stopReason = reason
	w.disconnectTimer = time.AfterFunc(stopGracePeriod, w.step.container.Disconnect)
	w.pendingStops.Go(w.step.sendStop)
}

// stopMonitoring waits for pendingStops, so that no Stop frame of this step is sent during the next.
func (w *watchdog) stopMonitoring() {
	w.unregisterCancel()
	w.mutex.Lock()
	w.checkTimer.Stop()
	w.checkTimer = nil
	w.elapsedTime = time.Since(w.startTime)
	w.mutex.Unlock()
	w.pendingStops.Wait()
	if w.disconnectTimer != nil {
		w.disconnectTimer.Stop()
	}
}
