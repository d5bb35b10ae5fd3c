package natsserver

import (
	"context"
	"time"
)

const (
	monitorInterval = 500 * time.Millisecond
	// minRestartInterval limits the restarts while a write error persists.
	minRestartInterval = 3 * time.Second
)

// monitorStorage refills the reserve, and restarts the server after a write error, until ctx ends. A stream that has
// had a write error rejects all writes until then. No acknowledged write is lost, because each one has been synced.
func (s *Server) monitorStorage(ctx context.Context) {
	reserve := reserveFile{s.directory}
	var lastRestartTime time.Time
	for ticks := time.Tick(monitorInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		_ = reserve.refill() // The next iteration tries again.
		running := s.running.Load()
		isBroken := running.log.hasWriteError.Load() || !running.JetStreamEnabled()
		if isBroken && time.Since(lastRestartTime) > minRestartInterval && reserve.releaseWorkingSpace(true) {
			s.restart(running)
			lastRestartTime = time.Now()
		}
	}
}

// restart replaces broken with a new server on the same port. The clients reconnect by themselves.
func (s *Server) restart(broken *instance) {
	broken.log.Warnf("restarting to recover from a write error")
	_ = Shutdown(broken.Server) // The write error has been logged.
	if err := s.startInstance(); err != nil {
		broken.log.Errorf("restart failed: %s", err.Error())
	}
}
