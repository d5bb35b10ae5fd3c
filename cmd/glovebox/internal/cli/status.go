package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/queue"
)

func newStatusCommand(a *app) *cobra.Command {
	target := &queueTarget{app: a}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the workers, profiles and backlog of the queue at --nats or --data",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := target.connectClient(cmd.Context())
			if err != nil {
				return err
			}
			status, err := client.Status(cmd.Context())
			if err != nil {
				return err
			}
			target.printStoppedHint()
			if asJSON {
				return a.printJSON(status)
			}
			return a.printStatus(status, target.isServerStopped())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return target.bindCommand(cmd)
}

func (a *app) printStatus(status queue.Status, isServerStopped bool) error {
	fmt.Fprintf(a.stdout, "Jobs queued or running: %d\nReplicas: %d\n\n", status.Jobs, status.Replicas)
	if len(status.Profiles) > 0 {
		table := a.newTable("PROFILE", "QUEUED", "RUNNING", "WORKERS")
		for _, profile := range status.Profiles {
			table.addRow(profile.Name, profile.Queued, profile.Running, profile.Workers)
		}
		table.addRow()
		if err := table.Flush(); err != nil {
			return err
		}
	}
	if isServerStopped {
		return nil
	}
	if len(status.Workers) == 0 {
		_, err := fmt.Fprintln(a.stdout, `No worker responded. Start one with "glovebox worker".`)
		return err
	}
	table := a.newTable("WORKER", "HOST", "VERSION", "ENGINE", "BUSY", "PROFILES", "STATE")
	for _, worker := range status.Workers {
		state := "ready"
		if !worker.Ready {
			state = cmp.Or(worker.Reason, "not ready")
		}
		slotUsage := fmt.Sprintf("%d/%d", worker.Running, worker.Slots)
		profileNames := strings.Join(worker.Profiles, ",")
		table.addRow(worker.ID, worker.Host, worker.Version, worker.Engine, slotUsage, profileNames, state)
	}
	return table.Flush()
}
