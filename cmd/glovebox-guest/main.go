//go:build linux

// The Go runtime must not keep cgroup files open, or initialize features that a guest does not use.
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Command glovebox-guest is PID 1 of every container, and the native engine's
// supervisor and agents. Only glovebox starts it; it has no command-line interface.
package main

import (
	"fmt"
	"os"

	"github.com/glovebox/glovebox/guest"
)

// Capabilities, seccomp filters and cgroup membership are per-thread, so Main must
// run on the main thread. The runtime guarantees that during init, whereas
// runtime.LockOSThread would start an extra thread in each guest.
func init() {
	if err := guest.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "glovebox-guest:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func main() {}
