package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/queue"
)

const storeDataFlagUsage = "data `DIR` of glovebox serve, which need not be running; replaces --nats"

func addDataFlag(cmd *cobra.Command, directory *server.DataDirectory, usage string) {
	cmd.PersistentFlags().StringVar((*string)(directory), "data", "", usage)
	_ = cmd.MarkPersistentFlagDirname("data")
}

// resolveDataDirectory returns flagValue, or GLOVEBOX_DATA if the command line has neither --data nor --nats.
func resolveDataDirectory(cmd *cobra.Command, flagValue server.DataDirectory) server.DataDirectory {
	if cmd.Flags().Changed("nats") {
		return flagValue
	}
	return cmp.Or(flagValue, server.DataDirectory(os.Getenv(formatVariableName("data"))))
}

// openExistingStore opens the gateway's keys and audit log through --data or --nats. An uninitialized
// data directory is an error, so that a mistyped path is not reported as an empty list.
func (a *app) openExistingStore(cmd *cobra.Command, flagValue server.DataDirectory) (*gateway.Store, error) {
	directory := resolveDataDirectory(cmd, flagValue)
	if err := checkDataDirectory(directory); err != nil {
		return nil, err
	}
	return a.openStore(cmd.Context(), directory)
}

// checkDataDirectory returns a usage error if directory is set but uninitialized.
func checkDataDirectory(directory server.DataDirectory) error {
	if directory != "" && directory.IsUninitialized() {
		return newUsageErrorf("%s is not a data directory of glovebox serve", directory)
	}
	return nil
}

// joinServer connects to the NATS server of directory until runCleanups.
func (a *app) joinServer(ctx context.Context, directory server.DataDirectory) (*server.Connection, error) {
	connection, err := directory.JoinServer(ctx, a.queueConfig.Settings, a.log)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", directory, err)
	}
	a.addCleanup(connection.Close)
	return connection, nil
}

// openStore opens the gateway's store in directory, which it creates if necessary, or at --nats if directory is empty.
func (a *app) openStore(ctx context.Context, directory server.DataDirectory) (*gateway.Store, error) {
	if directory == "" {
		return a.openRemoteStore(ctx)
	}
	connection, err := a.joinServer(ctx, directory)
	if err != nil {
		return nil, err
	}
	return gateway.OpenStore(ctx, connection.Conn, server.NewGatewayStorage(connection.Settings))
}

func (a *app) openRemoteStore(ctx context.Context) (*gateway.Store, error) {
	if !a.isRemote() {
		return nil, newUsageErrorf("this command requires --data DIR (for glovebox serve) or --nats URL")
	}
	client, err := a.connectRemoteQueue(ctx, queue.RoleGateway)
	if err != nil {
		return nil, err
	}
	return gateway.OpenStore(ctx, client.Conn(), server.NewGatewayStorage(a.queueConfig.Settings))
}
