package runner

import (
	"context"
	"slices"
	"time"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/internal/python"
)

const (
	// A superset replaces a template if it needs at most this much more memory. Without a fork, each
	// container imports the additional modules, so the tolerance is lower.
	forkedMergeTolerancePercent   = 25
	unforkedMergeTolerancePercent = 5
	// A superset with at most maxSupersetRatio times a set's modules serves that set until it is frequent.
	maxSupersetRatio = 2
	// failureExpiry is how long a module set that failed to start is not tried again.
	failureExpiry = 30 * time.Minute
)

// templateSet selects and requests the templates of one Python profile.
type templateSet struct {
	cache       *templateCache
	profileName string
	// isForked is true if waiting processes are forked from a template's process.
	isForked bool
	// openSource returns a source with modules, which has no container yet and is retired when ctx is done.
	openSource func(ctx context.Context, modules python.Modules) (*containerSource, error)

	// cache.mutex guards the remaining fields.

	// lean is nil until it is first needed, and unless isForked.
	lean *template
	// failures is indexed by Modules.String.
	failures map[string]templateFailure
}

type templateFailure struct {
	modules python.Modules
	time    time.Time
}

// waitForLeanTemplate returns the result of the lean template's first start, which
// the first call begins. It requires isForked.
func (s *templateSet) waitForLeanTemplate(ctx context.Context) error {
	s.cache.mutex.Lock()
	if s.lean == nil {
		s.lean = s.cache.startTemplateLocked(s, nil, nil)
	}
	lean := s.lean
	s.cache.mutex.Unlock()
	select {
	case <-lean.firstStartDone:
		return lean.firstStartErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// selectSource returns the source of the best ready template for a job that needs required, or nil.
func (s *templateSet) selectSource(required python.Modules) *containerSource {
	s.cache.mutex.Lock()
	defer s.cache.mutex.Unlock()
	var best *template
	for _, t := range s.cache.templates {
		if t.set == s && t.isReady() && s.canServe(t, required) && (best == nil || t.isBetterThan(best, required)) {
			best = t
		}
	}
	if best == nil {
		return nil
	}
	best.lastUseTime = time.Now()
	best.useCount++
	return best.source
}

// canServe is true if t has something for a job that needs required, and costs it little. A fork shares
// the template's memory. Without one, every module counts against the job's memory limit.
func (s *templateSet) canServe(t *template, required python.Modules) bool {
	if s.isForked {
		return t.isLean() || t.modules.CountShared(required) > 0
	}
	return t.hasMinimalSetIn(required)
}

func (t *template) hasMinimalSetIn(modules python.Modules) bool {
	return slices.ContainsFunc(t.minimalSets, modules.ContainsAll)
}

// isBetterThan prefers the template that covers more of required, and then the smaller one.
func (t *template) isBetterThan(other *template, required python.Modules) bool {
	missing, otherMissing := required.Difference(t.modules), required.Difference(other.modules)
	switch {
	case slices.Equal(missing, otherMissing):
		return t.getSize() < other.getSize()
	case otherMissing.ContainsAll(missing):
		return true
	case missing.ContainsAll(otherMissing):
		return false
	default:
		return t.estimateCoverage(required) > other.estimateCoverage(required)
	}
}

// getSize returns the memory of one interpreter with the template's modules, or 0 if the kernel does not report it.
func (t *template) getSize() job.Size {
	if t.set.isForked {
		return t.processMemory
	}
	return t.containerMemory
}

// estimateCoverage returns the share of the template's size that required would use. Size stands for import time.
func (t *template) estimateCoverage(required python.Modules) job.Size {
	return t.getSize() * job.Size(t.modules.CountShared(required)) / job.Size(max(len(t.modules), 1))
}

// recordDemand counts a job that needs required. The caller must call finishJob when that job has ended.
// The template starts then, or with a second such job, so that a single job does not compete with it for a CPU.
func (s *templateSet) recordDemand(required python.Modules) (finishJob func()) {
	if len(required) > 0 && s.requestTemplate(required, false) {
		return func() { s.requestTemplate(required, true) }
	}
	return func() {}
}

// requestTemplate starts a template for required if it is due. isDeferred is true if it is due after the job.
func (s *templateSet) requestTemplate(required python.Modules, isJobFinished bool) (isDeferred bool) {
	s.cache.mutex.Lock()
	defer s.cache.mutex.Unlock()
	minDemandCount := 0
	modules := required
	for _, t := range s.cache.templates {
		switch isSuperset := t.modules.ContainsAll(required); {
		case t.set != s:
		case isSuperset && (t.hasMinimalSetIn(required) || t.source == nil):
			return false
		case isSuperset && s.isForked && len(t.modules) <= maxSupersetRatio*len(required):
			minDemandCount = frequentDemandCount // A larger fork costs far less than a start.
		case t.hasMinimalSetIn(required): // Its other modules cost little, and let the new template replace it.
			modules = modules.Union(t.modules)
		}
	}
	demandCount := s.cache.countDemandLocked(demandKey{s, required.String()}, !isJobFinished)
	if demandCount == 1 && !isJobFinished {
		return true
	}
	if demandCount >= minDemandCount && !s.isFailingLocked(modules) && s.cache.admitTemplateLocked(demandCount) {
		s.cache.startTemplateLocked(s, modules, required)
	}
	return false
}

// mergeTemplatesLocked drops each of started and the other templates that has a superset of similar size.
func (s *templateSet) mergeTemplatesLocked(started *template) {
	tolerancePercent := job.Size(unforkedMergeTolerancePercent)
	if s.isForked {
		tolerancePercent = forkedMergeTolerancePercent
	}
	for _, other := range slices.Clone(s.cache.templates) {
		if other == started || other.set != s || !other.isReady() {
			continue
		}
		subset, superset := other, started
		if !superset.modules.ContainsAll(subset.modules) {
			subset, superset = superset, subset
		}
		isSimilar := 100*superset.getSize() < (100+tolerancePercent)*subset.minimalMemory
		if subset.isLean() || !isSimilar || !superset.modules.ContainsAll(subset.modules) {
			continue
		}
		superset.minimalSets = append(superset.minimalSets, subset.minimalSets...)
		superset.minimalMemory = min(superset.minimalMemory, subset.minimalMemory)
		if subset.lastUseTime.After(superset.lastUseTime) {
			superset.lastUseTime = subset.lastUseTime
		}
		s.cache.removeTemplateLocked(subset)
		if subset == started {
			return
		}
	}
}

func (s *templateSet) recordFailure(modules python.Modules) {
	s.cache.mutex.Lock()
	defer s.cache.mutex.Unlock()
	if s.failures == nil || len(s.failures) >= maxDemandCount {
		s.failures = map[string]templateFailure{}
	}
	s.failures[modules.String()] = templateFailure{modules, time.Now()}
}

func (s *templateSet) hasFailedBefore(modules python.Modules) bool {
	s.cache.mutex.Lock()
	defer s.cache.mutex.Unlock()
	_, found := s.failures[modules.String()]
	return found
}

// isFailing is true if a subset of modules failed to start within failureExpiry.
func (s *templateSet) isFailing(modules python.Modules) bool {
	s.cache.mutex.Lock()
	defer s.cache.mutex.Unlock()
	return s.isFailingLocked(modules)
}

func (s *templateSet) isFailingLocked(modules python.Modules) bool {
	for _, failure := range s.failures {
		if time.Since(failure.time) < failureExpiry && modules.ContainsAll(failure.modules) {
			return true
		}
	}
	return false
}
