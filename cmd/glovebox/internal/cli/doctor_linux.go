//go:build cgo

package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/doctor"
	"github.com/glovebox/glovebox/queue"
)

const doctorHelp = `Report which engine this host uses and why, and verify each isolation guard with a
job in the python image. The jobs target only a file, an environment variable and
two listeners that doctor creates. With --nats, the server is also checked.

The exit code is 0 if every check passes, and 1 otherwise.`

// findingDetailColumn is the offset of the detail in a line of text output.
const findingDetailColumn = 19

func newDoctorCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Verify each isolation guard on this host, and suggest fixes",
		Long:  doctorHelp,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.runDoctor(cmd.Context(), asJSON) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object per check")
	return cmd
}

func (a *app) runDoctor(ctx context.Context, asJSON bool) error {
	hasFailure := false
	reportFinding := func(finding doctor.Finding) {
		hasFailure = hasFailure || finding.Status == doctor.StatusFail
		if asJSON {
			_ = a.printJSON(finding)
		} else {
			a.printFinding(finding)
		}
	}
	if a.isRemote() {
		client, err := a.connectRemoteQueue(ctx, queue.RoleCaller)
		if errors.Is(err, nats.ErrPermissionViolation) { // The credentials can be those of this host's worker.
			client, err = a.connectRemoteQueue(ctx, queue.RoleWorker)
		}
		if err != nil {
			reportFinding(doctor.NewFailure("nats", err))
		} else {
			reportFinding(doctor.CheckQueue(ctx, client))
		}
	}
	if profileSet, err := a.loadProfiles(); err != nil {
		reportFinding(doctor.NewFailure("engine", err))
	} else {
		doctor.CheckHost(ctx, doctor.HostConfig{Engine: a.engine, ProfileSet: profileSet, Logger: a.log}, reportFinding)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if hasFailure {
		return exitCodeError(exitFailed)
	}
	return nil
}

func (a *app) printFinding(finding doctor.Finding) {
	status := string(finding.Status)
	if finding.Status == doctor.StatusFail {
		status = "FAIL"
	}
	detail := strings.ReplaceAll(strings.TrimSpace(finding.Detail), "\n", "\n"+strings.Repeat(" ", findingDetailColumn))
	fmt.Fprintf(a.stdout, "%-5s %-12s %s\n", status, finding.Check, detail)
}
