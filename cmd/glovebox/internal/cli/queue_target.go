package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/queue"
)

// queueTarget is the queue of submit, result, cancel and status: that of a data directory, or the one at --nats.
type queueTarget struct {
	app *app
	// directory is empty for --nats.
	directory server.DataDirectory
}

// bindCommand adds --data to cmd, and makes cmd resolve t before it runs.
func (t *queueTarget) bindCommand(cmd *cobra.Command) *cobra.Command {
	addDataFlag(cmd, &t.directory, storeDataFlagUsage)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !t.app.isRemote() { // GLOVEBOX_NATS takes precedence over GLOVEBOX_DATA.
			t.directory = resolveDataDirectory(cmd, t.directory)
			if t.directory == "" {
				return newUsageErrorf("this command requires a queue; set --nats or GLOVEBOX_NATS, " +
					"or --data or GLOVEBOX_DATA for that of glovebox serve")
			}
		}
		return checkDataDirectory(t.directory)
	}
	return cmd
}

// connectClient returns a client that runCleanups closes. If glovebox serve
// is stopped, the client locks the directory, so the command must not wait for long.
func (t *queueTarget) connectClient(ctx context.Context) (*queue.Client, error) {
	if t.directory == "" {
		return t.app.connectRemoteQueue(ctx, queue.RoleCaller)
	}
	connection, err := t.app.joinServer(ctx, t.directory)
	if err != nil {
		return nil, err
	}
	client, err := queue.New(ctx, connection.Conn, connection.Settings)
	if err != nil {
		return nil, err
	}
	t.app.addCleanup(func() { client.Close() })
	return client, nil
}

// isServerStopped reports whether t is a data directory on which glovebox serve is not running.
// Call it after connectClient, which removes the contact file of a killed server.
func (t *queueTarget) isServerStopped() bool {
	if t.directory == "" {
		return false
	}
	_, err := t.directory.ReadContact()
	return err != nil
}

// printStoppedHint says, if that is the case, that no job runs.
func (t *queueTarget) printStoppedHint() {
	if t.isServerStopped() {
		t.app.printHint(fmt.Sprintf(`no server is running; jobs wait until "glovebox serve --data %s" starts`, t.directory))
	}
}
