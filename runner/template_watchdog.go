package runner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// The watchdog measures time by counting its checks, so that a paused worker or host causes no timeout.
const (
	templateCheckInterval = 500 * time.Millisecond
	// stoppedTimeout is how long a template may be stopped by a signal or a debugger.
	stoppedTimeout = 2 * templateCheckInterval
	// forkStallTimeout is how long a template may sleep, or use the CPU, without completing a pending request.
	forkStallTimeout = 5 * time.Second
	// importStallTimeout is how long a template may sleep while it imports its modules.
	importStallTimeout = 10 * time.Second
	// importCPUTimeout is the CPU time that a template may use to import its modules.
	importCPUTimeout = time.Minute
	// probeInterval is the time without a request after which a template with running children is sent one.
	probeInterval = 5 * time.Second
)

var (
	errTemplateExited  = errors.New("the template exited")
	errTemplateStopped = errors.New("the template was stopped by a signal or a debugger")
	errTemplateHung    = errors.New("the template is hung")
)

// templateWatchdog kills a template that is stopped or hung, and with it its containers. Such a template neither
// forks nor reaps its children. Time in which a template waits for a CPU does not count against it.
type templateWatchdog struct {
	factory TemplateFactory
	// timeoutFactor multiplies the timeouts of a hung template.
	timeoutFactor time.Duration
	// probe sends the template a request.
	probe func(context.Context) error
	// onFailure receives the cause. It may be called more than once.
	onFailure func(error)

	// A request is the creation of a container.
	pendingRequestCount, completedRequestCount atomic.Int64
	runningStepCount                           atomic.Int64
	hasFailed                                  atomic.Bool
}

// templateProgress is what the watchdog has seen since the template last completed a request.
type templateProgress struct {
	completedRequestCount int64
	// initialCPUTime is the template's CPU time when the period began, and latestCPUTime that of the latest check.
	initialCPUTime, latestCPUTime time.Duration
	// These are the durations of the latest run of consecutive checks that found the template in each state.
	stoppedTime, stalledTime, unrequestedTime time.Duration
}

func (w *templateWatchdog) startRequest() { w.pendingRequestCount.Add(1) }

func (w *templateWatchdog) finishRequest(err error) {
	if err == nil {
		w.completedRequestCount.Add(1)
	}
	w.pendingRequestCount.Add(-1)
}

// monitorTemplate returns when ctx is done or the template has failed.
func (w *templateWatchdog) monitorTemplate(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	ticker := time.NewTicker(templateCheckInterval)
	defer ticker.Stop()
	var progress templateProgress
	for !w.hasFailed.Load() {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := w.checkProgress(&progress); err != nil {
			w.failTemplate(err)
		} else if progress.unrequestedTime >= probeInterval {
			progress.unrequestedTime = 0
			probes.Go(func() { _ = w.probe(ctx) }) // Later checks find out whether it completes.
		}
	}
}

// checkProgress updates progress, and returns an error if the template has failed.
func (w *templateWatchdog) checkProgress(progress *templateProgress) error {
	status := w.factory.ReadTemplateStatus()
	hasRequest := w.pendingRequestCount.Load() > 0
	if count := w.completedRequestCount.Load(); count != progress.completedRequestCount {
		*progress = templateProgress{completedRequestCount: count, initialCPUTime: status.CPUTime}
	}
	if !hasRequest {
		progress.initialCPUTime = status.CPUTime
	}
	isInactive := status.State != TemplateRunnable && status.CPUTime == progress.latestCPUTime
	progress.latestCPUTime = status.CPUTime
	extendDuration(&progress.stoppedTime, isInactive && status.State == TemplateStopped)
	extendDuration(&progress.stalledTime, isInactive && hasRequest)
	extendDuration(&progress.unrequestedTime, !hasRequest && w.runningStepCount.Load() > 0)

	stallTimeout := forkStallTimeout * w.timeoutFactor
	cpuTimeout := stallTimeout
	if progress.completedRequestCount == 0 {
		stallTimeout = importStallTimeout * w.timeoutFactor
		cpuTimeout = importCPUTimeout * w.timeoutFactor
	}
	switch {
	case status.State == TemplateExited:
		return errTemplateExited
	case progress.stoppedTime >= stoppedTimeout:
		return errTemplateStopped
	case progress.stalledTime >= stallTimeout:
		return fmt.Errorf("%w: it slept for %v while a container waited for it", errTemplateHung, stallTimeout)
	case status.CPUTime-progress.initialCPUTime >= cpuTimeout:
		return fmt.Errorf("%w: it used %v of CPU time while a container waited for it", errTemplateHung, cpuTimeout)
	default:
		return nil
	}
}

// extendDuration adds one templateCheckInterval to duration if condition is true, and otherwise resets it.
func extendDuration(duration *time.Duration, condition bool) {
	*duration += templateCheckInterval
	if !condition {
		*duration = 0
	}
}

// hasExited is true if the template has exited or has been killed. It does not wait for the next check.
func (w *templateWatchdog) hasExited() bool {
	if !w.hasFailed.Load() && w.factory.ReadTemplateStatus().State == TemplateExited {
		w.failTemplate(errTemplateExited)
	}
	return w.hasFailed.Load()
}

// failTemplate calls onFailure before the kill, so that a job that loses its container is retried on another source.
func (w *templateWatchdog) failTemplate(err error) {
	if errors.Is(err, errTemplateExited) {
		err = fmt.Errorf("%w: %.*s", err, maxSetupErrorRunes, w.factory.ReadDiagnostics())
	}
	w.onFailure(err)
	w.hasFailed.Store(true)
	w.factory.KillTemplate()
}
