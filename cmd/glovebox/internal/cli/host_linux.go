//go:build cgo

package cli

import "github.com/spf13/cobra"

// newHostCommands returns the commands that require a container engine.
func newHostCommands(a *app) []*cobra.Command {
	return []*cobra.Command{newWorkerCommand(a), newServeCommand(a), newDoctorCommand(a)}
}
