//go:build !linux || !cgo

package cli

import (
	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
)

// newHostCommands returns hidden stubs for the commands that require a container engine.
func newHostCommands(*app) []*cobra.Command {
	var stubs []*cobra.Command
	for _, name := range []string{"worker", "serve", "doctor"} {
		stubs = append(stubs, &cobra.Command{
			Use:                name,
			Hidden:             true,
			DisableFlagParsing: true,
			RunE:               func(*cobra.Command, []string) error { return server.ErrUnsupportedPlatform },
		})
	}
	return stubs
}
