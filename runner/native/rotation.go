package native

import (
	"sync"
	"time"
)

// supervisorLifetime is how long a supervisor without a template accepts new containers, so that
// an unused profile has no process. Package runner rotates the supervisors that have one.
const supervisorLifetime = 5 * time.Minute

// supervisor starts guests. *supervisorProcess implements it.
type supervisor interface {
	startGuest(childFDs []int) (pidfd int, err error)
	hasExited() bool
	readDiagnostics() string
	stopProcess() error
}

// rotator provides a factory's current supervisor, and replaces it when it exits or
// after lifetime. A replaced supervisor runs until its last container is removed.
type rotator struct {
	startSupervisor func() (supervisor, error)
	// lifetime is 0 if supervisors do not expire.
	lifetime time.Duration

	mutex sync.Mutex
	// current accepts new containers. It may be nil.
	current *generation
	// goroutines has one goroutine per generation, which stops its supervisor.
	goroutines sync.WaitGroup
}

// generation is one supervisor.
type generation struct {
	supervisor
	// references counts the generation's containers, plus one while it is rotator.current.
	references sync.WaitGroup
}

// acquireGeneration returns the generation for a new container. The caller must call releaseReference.
func (r *rotator) acquireGeneration() (*generation, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.current == nil || r.current.hasExited() {
		r.deactivateGenerationLocked(r.current)
		newSupervisor, err := r.startSupervisor()
		if err != nil {
			return nil, err
		}
		r.activateSupervisorLocked(newSupervisor)
	}
	r.current.references.Add(1)
	return r.current, nil
}

func (g *generation) releaseReference() { g.references.Done() }

func (r *rotator) activateSupervisorLocked(newSupervisor supervisor) {
	g := &generation{supervisor: newSupervisor}
	g.references.Add(1)
	r.current = g
	r.goroutines.Go(func() {
		if r.lifetime > 0 {
			defer time.AfterFunc(r.lifetime, func() {
				r.mutex.Lock()
				defer r.mutex.Unlock()
				r.deactivateGenerationLocked(g)
			}).Stop()
		}
		g.references.Wait()
		_ = g.stopProcess() // If the supervisor failed, its containers have returned the error.
	})
}

// deactivateGenerationLocked does nothing unless g is the current generation.
func (r *rotator) deactivateGenerationLocked(g *generation) {
	if g != nil && g == r.current {
		r.current = nil
		g.releaseReference()
	}
}

// stopSupervisors waits until every container is removed and every supervisor has exited.
func (r *rotator) stopSupervisors() {
	r.mutex.Lock()
	r.deactivateGenerationLocked(r.current)
	r.mutex.Unlock()
	r.goroutines.Wait()
}
