package runner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/profiles"
	"github.com/glovebox/glovebox/runner/internal/python"
)

const (
	fakeImportTime = 2 * time.Second
	fakeLeanMemory = 10 * job.MiB
)

// fakeTemplate implements TemplateFactory. The names of its modules determine its behavior: "missing" fails
// to import, "threaded" starts a thread, a name that starts with "tiny" needs 1 MiB, and any other 50 MiB.
type fakeTemplate struct {
	TemplateFactory
	modules   python.Modules
	readyTime time.Time

	// status overrides the normal one. While it is set, requests block.
	status         atomic.Pointer[func() TemplateStatus]
	isKilled       atomic.Bool
	containerCount atomic.Int64
	isClosed       atomic.Bool
}

func (f *fakeTemplate) ReadTemplateStatus() TemplateStatus {
	switch readStatus := f.status.Load(); {
	case f.isKilled.Load():
		return TemplateStatus{State: TemplateExited}
	case readStatus != nil:
		return (*readStatus)()
	case time.Now().Before(f.readyTime):
		return TemplateStatus{State: TemplateRunnable}
	default:
		return TemplateStatus{State: TemplateSleeping}
	}
}

func (f *fakeTemplate) setState(state TemplateState) {
	f.status.Store(new(func() TemplateStatus { return TemplateStatus{State: state} }))
}

func (f *fakeTemplate) MeasureTemplate() (memory job.Size, threadCount int) {
	memory = fakeLeanMemory
	for _, module := range f.modules {
		memory += job.MiB
		if !strings.HasPrefix(module, "tiny") {
			memory += 49 * job.MiB
		}
	}
	return memory, 1 + f.modules.CountShared(python.Modules{"threaded"})
}

func (f *fakeTemplate) ReadDiagnostics() string { return "diagnostics" }
func (f *fakeTemplate) KillTemplate()           { f.isKilled.Store(true) }

func (f *fakeTemplate) Close() error {
	for f.containerCount.Load() > 0 {
		time.Sleep(100 * time.Millisecond)
	}
	f.isClosed.Store(true)
	return nil
}

func (f *fakeTemplate) serveRequest(ctx context.Context) error {
	if slices.Contains(f.modules, "missing") {
		return errors.New("No module named 'missing'")
	}
	for ctx.Err() == nil && !f.isKilled.Load() {
		if f.status.Load() == nil && !time.Now().Before(f.readyTime) {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
	return ErrContainerLost
}

// templateFixture is a profileRuntime whose templates are fakes.
type templateFixture struct {
	*profileRuntime
	t     *testing.T
	cache *templateCache

	mutex   sync.Mutex
	started []*fakeTemplate
	log     strings.Builder
}

// runTemplateTest runs testFunc with a fake clock and a ready lean template, and then checks that nothing has leaked.
func runTemplateTest(t *testing.T, maxMemory job.Size, testFunc func(*testing.T, *templateFixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &templateFixture{t: t, profileRuntime: &profileRuntime{profile: &profiles.Profile{}}}
		f.cache = newTemplateCache(maxMemory*templateMemoryDivisor, slog.New(slog.NewTextHandler(f, nil)))
		f.templates = &templateSet{cache: f.cache, isForked: true, openSource: f.openSource}
		f.baseSource = testutil.Must(f.openSource(t.Context(), python.Modules{"base"}))
		f.started = nil
		defer func() {
			f.baseSource.pool.close()
			f.cache.close()
			for _, fake := range f.started {
				testutil.AssertEqual(t, fake.isClosed.Load(), true)
			}
		}()
		testutil.RequireNoError(t, f.prewarmContainer(t.Context()))
		time.Sleep(time.Second) // The pool fills.
		testFunc(t, f)
	})
}

func (f *templateFixture) Write(data []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.log.Write(data)
}

func (f *templateFixture) readLog() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.log.String()
}

func (f *templateFixture) openSource(ctx context.Context, modules python.Modules) (*containerSource, error) {
	fake := &fakeTemplate{modules: modules, readyTime: time.Now().Add(fakeImportTime)}
	f.mutex.Lock()
	f.started = append(f.started, fake)
	f.mutex.Unlock()
	s := &containerSource{runtime: f.profileRuntime, factory: fake, modules: modules}
	s.ctx, s.retire = context.WithCancelCause(ctx)
	s.watchdog = &templateWatchdog{factory: fake, onFailure: s.retire, probe: func(ctx context.Context) error {
		s.watchdog.startRequest()
		err := fake.serveRequest(ctx)
		s.watchdog.finishRequest(err)
		return err
	}}
	s.pool = newPool(s.ctx, 2, func(ctx context.Context) (*verifiedContainer, error) {
		if err := s.watchdog.probe(ctx); err != nil {
			return nil, err
		}
		fake.containerCount.Add(1)
		return &verifiedContainer{Container: &fakeContainer{}, source: s}, nil
	}, removeFakeContainer)
	return s, nil
}

func getFakeTemplate(container *verifiedContainer) *fakeTemplate {
	return container.source.factory.(*fakeTemplate)
}

func removeFakeContainer(container *verifiedContainer) {
	getFakeTemplate(container).containerCount.Add(-1)
}

// listStarted returns the templates that have been started, of which the first is the lean one.
func (f *templateFixture) listStarted() []*fakeTemplate {
	synctest.Wait()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.started)
}

// listRunning returns the module sets of the on_import templates that have not been closed.
func (f *templateFixture) listRunning() (moduleSets []string) {
	for _, fake := range f.listStarted() {
		if !fake.isClosed.Load() && len(fake.modules) > 0 {
			moduleSets = append(moduleSets, fake.modules.String())
		}
	}
	return moduleSets
}

func (f *templateFixture) acquire(moduleNames string) *verifiedContainer {
	container, _, err := f.acquireContainer(f.t.Context(), strings.Fields(moduleNames), job.Limits{}, nil)
	testutil.RequireNoError(f.t, err)
	return container
}

// runJob simulates a job that needs moduleNames, and returns the template that served it.
func (f *templateFixture) runJob(moduleNames string) *fakeTemplate {
	container := f.acquire(moduleNames)
	defer removeFakeContainer(container)
	f.templates.recordDemand(strings.Fields(moduleNames))()
	return getFakeTemplate(container)
}

// warmUp runs one job for each of moduleSets, and waits until its template is ready.
func (f *templateFixture) warmUp(moduleSets ...string) {
	for _, moduleNames := range moduleSets {
		f.runJob(moduleNames)
		time.Sleep(fakeImportTime + time.Second)
	}
}

// assertServedBy checks the modules of the template that serves a job, and that the job does not wait.
func (f *templateFixture) assertServedBy(moduleNames, expectedModules string) {
	f.t.Helper()
	startTime := time.Now()
	testutil.AssertEqual(f.t, f.runJob(moduleNames).modules.String(), expectedModules)
	testutil.AssertEqual(f.t, time.Since(startTime), 0)
}
