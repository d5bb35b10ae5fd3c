//go:build !linux

package cli

import "github.com/spf13/cobra"

// newImageStoreCommands returns nil, because the native engine requires Linux.
func newImageStoreCommands(*app) []*cobra.Command { return nil }
