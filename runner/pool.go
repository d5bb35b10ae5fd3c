package runner

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/glovebox/glovebox/job"
)

// shrinkInterval is the time without an acquisition after which a pool's targetSize is halved.
const shrinkInterval = 30 * time.Second

// pool creates containers before jobs need them. Each miss increments targetSize,
// up to maxIdle, and inactivity reduces it to 0.
type pool struct {
	maxIdle          int
	createContainer  func(context.Context) (*verifiedContainer, error)
	discardContainer func(*verifiedContainer)

	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup

	mutex      sync.Mutex
	targetSize int
	// pendingCount is the number of createContainer calls in progress.
	pendingCount   int
	idleContainers []*verifiedContainer
	waiters        []chan createResult
	// recentlyUsed is true if the pool was used in the current shrinkInterval.
	recentlyUsed bool
}

type createResult struct {
	container *verifiedContainer
	err       error
}

// newPool returns a pool that stops providing containers when ctx is done. The caller must call close.
func newPool(
	ctx context.Context,
	maxIdle int,
	createContainer func(context.Context) (*verifiedContainer, error),
	discardContainer func(*verifiedContainer),
) *pool {
	p := &pool{maxIdle: maxIdle, createContainer: createContainer, discardContainer: discardContainer}
	p.ctx, p.cancel = context.WithCancel(ctx)
	p.goroutines.Go(p.runShrinkLoop)
	return p
}

// acquireContainer returns an idle container, in which case isHit is true, or waits for a new one.
func (p *pool) acquireContainer(ctx context.Context) (container *verifiedContainer, isHit bool, err error) {
	p.mutex.Lock()
	p.recentlyUsed = true
	if len(p.idleContainers) > 0 && p.ctx.Err() == nil {
		container = p.idleContainers[0]
		p.idleContainers = p.idleContainers[1:]
		p.fillToTargetLocked()
		p.mutex.Unlock()
		return container, true, nil
	}
	p.targetSize = min(p.targetSize+1, p.maxIdle)
	container, err = p.unlockAndWaitForContainer(ctx)
	return container, false, err
}

// prewarmContainer creates one container, keeps it for the next acquisition, and returns its memory usage.
func (p *pool) prewarmContainer(ctx context.Context) (job.Size, error) {
	p.mutex.Lock()
	p.recentlyUsed = true
	container, err := p.unlockAndWaitForContainer(ctx)
	if err != nil {
		return 0, err
	}
	usage, _ := container.ReadUsage() // If the container is lost, the job that acquires it is retried.
	p.mutex.Lock()
	p.targetSize = min(max(p.targetSize, 1), p.maxIdle)
	p.unlockAndReturnContainer(container)
	return job.Size(usage.PeakMemory), nil
}

func (p *pool) getTargetSize() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.targetSize
}

// growTargetSize raises targetSize to at least size, and fills the pool in the background.
func (p *pool) growTargetSize(size int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.targetSize = min(max(p.targetSize, size), p.maxIdle)
	p.fillToTargetLocked()
}

// unlockAndReturnContainer takes back an unused container. It must be called with mutex held, and releases it.
func (p *pool) unlockAndReturnContainer(container *verifiedContainer) {
	p.deliverResultLocked(createResult{container: container})
	retainCount := len(p.idleContainers)
	if p.ctx.Err() != nil { // close may have returned already.
		retainCount = 0
	}
	p.unlockAndDiscardSurplus(retainCount)
}

// unlockAndWaitForContainer must be called with mutex held, and releases it.
func (p *pool) unlockAndWaitForContainer(ctx context.Context) (*verifiedContainer, error) {
	waiter := make(chan createResult, 1)
	p.waiters = append(p.waiters, waiter)
	p.createForWaitersLocked()
	p.mutex.Unlock()
	select {
	case result := <-waiter:
		return result.container, result.err
	case <-ctx.Done():
	case <-p.ctx.Done():
	}
	p.mutex.Lock()
	if i := slices.Index(p.waiters, waiter); i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
		p.mutex.Unlock()
	} else if result := <-waiter; result.container != nil {
		p.unlockAndReturnContainer(result.container)
	} else {
		p.mutex.Unlock()
	}
	return nil, cmp.Or(context.Cause(ctx), context.Cause(p.ctx))
}

// fillToTargetLocked starts creating enough containers for all waiters and targetSize.
func (p *pool) fillToTargetLocked() {
	for p.ctx.Err() == nil && len(p.idleContainers)+p.pendingCount < p.targetSize+len(p.waiters) {
		p.pendingCount++
		p.goroutines.Go(p.createAndDeliverContainer)
	}
}

// createForWaitersLocked ensures that one creation is in progress per waiter. It
// starts none for targetSize, because those would compete with them for CPU.
func (p *pool) createForWaitersLocked() {
	for p.ctx.Err() == nil && p.pendingCount < len(p.waiters) {
		p.pendingCount++
		p.goroutines.Go(p.createAndDeliverContainer)
	}
}

func (p *pool) createAndDeliverContainer() {
	container, err := p.createContainer(p.ctx)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.pendingCount--
	if err != nil {
		p.targetSize = 0 // The pool retries only on the next acquisition.
	}
	p.deliverResultLocked(createResult{container, err})
	p.fillToTargetLocked()
}

// deliverResultLocked passes result to the oldest waiter, or else adds its container to idleContainers.
func (p *pool) deliverResultLocked(result createResult) {
	if len(p.waiters) > 0 {
		p.waiters[0] <- result
		p.waiters = p.waiters[1:]
	} else if result.container != nil {
		p.idleContainers = append(p.idleContainers, result.container)
	}
}

func (p *pool) runShrinkLoop() {
	ticker := time.NewTicker(shrinkInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-ticker.C:
		}
		p.mutex.Lock()
		retainCount := len(p.idleContainers)
		if !p.recentlyUsed {
			p.targetSize /= 2
			retainCount = p.targetSize
		}
		p.recentlyUsed = false
		p.unlockAndDiscardSurplus(retainCount)
	}
}

func (p *pool) discardIdleContainers() {
	p.mutex.Lock()
	p.unlockAndDiscardSurplus(0)
}

// unlockAndDiscardSurplus discards all but the newest retainCount idle containers.
// It must be called with mutex held, and releases it.
func (p *pool) unlockAndDiscardSurplus(retainCount int) {
	surplusCount := max(len(p.idleContainers)-retainCount, 0)
	surplus := p.idleContainers[:surplusCount]
	p.idleContainers = p.idleContainers[surplusCount:]
	p.mutex.Unlock()
	for _, container := range surplus {
		p.discardContainer(container)
	}
}

func (p *pool) close() {
	p.mutex.Lock() // No goroutine starts after this.
	p.cancel()
	p.mutex.Unlock()
	p.goroutines.Wait()
	p.discardIdleContainers()
}
