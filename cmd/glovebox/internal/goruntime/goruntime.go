// Package goruntime configures the Go runtime of the glovebox command. It trusts the environment.
package goruntime

import (
	"os"
	"runtime/debug"
	"time"

	"github.com/glovebox/glovebox/internal/largebuffer"
)

const (
	// startupGCDelay is how long garbage collection stays disabled after the process starts.
	// Collections during start-up free almost no memory, and slow down short commands.
	startupGCDelay = 150 * time.Millisecond
	// defaultGCPercent applies unless GOGC is set. The live heap is a few MiB,
	// and largebuffer.ManageMemoryLimit bounds the garbage when it is larger.
	defaultGCPercent = 300
)

// Tune must be called once, when the process starts.
func Tune() {
	gcPercent := debug.SetGCPercent(-1)
	if os.Getenv("GOGC") == "" {
		gcPercent = defaultGCPercent
	}
	time.AfterFunc(startupGCDelay, func() { debug.SetGCPercent(gcPercent) })
	if os.Getenv("GOGC") != "off" {
		largebuffer.ManageMemoryLimit()
	}
}
