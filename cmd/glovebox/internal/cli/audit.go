package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/gateway"
)

func newAuditCommand(a *app) *cobra.Command {
	var (
		dataDirectory server.DataDirectory
		query         gateway.AuditQuery
		maxAge        gateway.Period
		asJSON        bool
	)
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Query the gateway's audit log",
		Example: `  glovebox audit --data ./data --status forbidden --since 1h
  glovebox audit --data ./data --last 0 --json > audit.jsonl`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := query.Validate(); err != nil {
				return usageError{err}
			}
			store, err := a.openExistingStore(cmd, dataDirectory)
			if err != nil {
				return err
			}
			if maxAge != 0 {
				query.Since = time.Now().Add(-time.Duration(maxAge))
			}
			if asJSON {
				return store.Audit(cmd.Context(), query, func(record gateway.AuditRecord) error {
					return a.printJSON(record)
				})
			}
			table := a.newTable("TIME", "TENANT", "USER", "EVENT", "TOOL", "REQUEST", "JOB", "STATUS", "DETAIL")
			err = store.Audit(cmd.Context(), query, func(record gateway.AuditRecord) error {
				table.addRow(formatTime(record.Time), record.Tenant, record.User, record.Event, record.Tool,
					record.RequestID, record.Job, record.Status, formatAuditDetail(record))
				return nil
			})
			return cmp.Or(err, table.Flush())
		},
	}
	addDataFlag(cmd, &dataDirectory, storeDataFlagUsage)
	flags := cmd.Flags()
	flags.StringVar(&query.Tenant, "tenant", "", "filter by tenant `NAME`")
	flags.StringVar(&query.User, "user", "", "filter by user `NAME`")
	flags.StringVar(&query.Tool, "tool", "", "filter by tool `NAME`")
	flags.StringVar(&query.RequestID, "request-id", "", "filter by request `ID`")
	flags.StringVar((*string)(&query.Status), "status", "", "filter by outcome `STATUS`")
	flags.StringVar((*string)(&query.Event), "event", "", "filter by event `KIND`, such as outcome, approved or alert")
	flags.TextVar(&maxAge, "since", maxAge, "show only records from the last `PERIOD`, such as 30m or 7d")
	flags.IntVar(&query.Last, "last", 100, "show only the newest `N` matching records; 0 shows all")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object per record, including all decisions and digests")
	return cmd
}

// formatAuditDetail returns the DETAIL column of record.
func formatAuditDetail(record gateway.AuditRecord) string {
	if record.Replayed {
		return "replayed"
	}
	for _, decision := range record.Decisions {
		if !decision.Passed {
			return "stopped at " + decision.Check + " " + record.Approval
		}
	}
	if record.Tool == "" {
		return cmp.Or(record.Alert, record.Approval, record.KeyID, strings.Join(record.Roles, ","))
	}
	return record.Approval
}
