package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/job"
)

const mcpMaxIdleContainers = 2

// mcpFlags holds the flags of the mcp command.
type mcpFlags struct {
	readableDirectories []string
	dataDirectory       server.DataDirectory
	maxOutput           job.Size
}

func newMCPCommand(a *app) *cobra.Command {
	var flags mcpFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve run_code and parse_attachment to an MCP client on stdio",
		Long: `Serve run_code and parse_attachment to an MCP client on stdin and stdout.

No API key or configuration file is required. The model can read local files only
in the directories that are passed with --folder.`,
		Example: `  {"mcpServers": {"glovebox": {"command": "glovebox", "args": ["mcp", "--folder", "~/reports"]}}}`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.serveMCP(cmd.Context(), flags) },
	}
	cmd.Flags().StringArrayVar(&flags.readableDirectories, "folder", nil,
		"allow the model to read the files under `DIR`; repeatable")
	cmd.Flags().TextVar(&flags.maxOutput, "max-output", 64*job.KiB, "truncate the text of each response to `SIZE`")
	_ = cmd.MarkFlagDirname("folder")
	addDataFlag(cmd, &flags.dataDirectory, "store the audit log in `DIR`; by default it is discarded on exit")
	return cmd
}

func (a *app) serveMCP(ctx context.Context, flags mcpFlags) error {
	var readableDirectories []string
	for _, path := range flags.readableDirectories {
		directory, err := resolveReadableDirectory(path)
		if err != nil {
			return newUsageErrorf("--folder: %w", err)
		}
		readableDirectories = append(readableDirectories, directory)
	}
	profileSet, err := a.loadProfiles()
	if err != nil {
		return err
	}
	client, err := a.connectQueue(ctx, workerOptions{maxIdleContainers: mcpMaxIdleContainers})
	if err != nil {
		return err
	}
	return server.ServeMCP(ctx, server.MCPConfig{
		Client:              client,
		ProfileSet:          profileSet,
		ReadableDirectories: readableDirectories,
		MaxOutput:           flags.maxOutput,
		DataDirectory:       flags.dataDirectory,
		Queue:               a.queueConfig.Settings,
		Version:             getVersion(),
		Logger:              a.log,
	})
}

// resolveReadableDirectory checks that path is a readable directory and returns its absolute
// path. It expands "~", because an MCP client passes its arguments without a shell.
func resolveReadableDirectory(path string) (string, error) {
	if path == "" {
		return "", errors.New("directory path must not be empty")
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		homeDirectory, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = homeDirectory + path[1:]
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return "", err
	}
	defer root.Close()
	return filepath.Abs(path)
}
