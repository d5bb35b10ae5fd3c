package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/gateway"
	"github.com/glovebox/glovebox/gateway/configfile"
	"github.com/glovebox/glovebox/gateway/httpapi"
)

// maxListedArgumentBytes is the longest argument text that "approvals list" prints.
const maxListedArgumentBytes = 100

// approvalCommands holds the state that the subcommands of approvals share.
type approvalCommands struct {
	app    *app
	client approvalClient
	asJSON bool
}

func newApprovalsCommand(a *app) *cobra.Command {
	c := &approvalCommands{app: a}
	cmd := newCommandGroup("approvals", "List, approve and deny calls that require human approval")
	cmd.Long = cmd.Short + ".\n\nRequests are authenticated with the key in GLOVEBOX_KEY or --key-file."
	addDataFlag(cmd, &c.client.dataDirectory, "connect to the glovebox serve process that uses data `DIR`")
	flags := cmd.PersistentFlags()
	flags.StringVar(&c.client.gatewayURL, "url", "",
		"gateway `URL` (default $GLOVEBOX_URL, or http://"+configfile.DefaultListen+")")
	flags.StringVar(&c.client.keyFile, "key-file", "", "read the API key or token from `FILE`")
	flags.BoolVar(&c.asJSON, "json", false, "print one JSON object per approval")
	cmd.AddCommand(
		&cobra.Command{
			Use:   "list",
			Short: "List the approvals that you requested or are allowed to decide",
			Args:  cobra.NoArgs,
			RunE:  c.listApprovals,
		},
		c.newSubcommand("show", "Show an approval with its complete arguments", http.MethodGet, ""),
		c.newSubcommand("approve", "Approve a call; it runs when its user resends it", http.MethodPost, "/approve"),
		c.newSubcommand("deny", "Deny a call", http.MethodPost, "/deny"),
	)
	return cmd
}

func (c *approvalCommands) listApprovals(cmd *cobra.Command, _ []string) error {
	var list httpapi.ApprovalList
	if err := c.client.sendRequest(cmd, http.MethodGet, "", &list); err != nil {
		return err
	}
	if c.asJSON {
		return c.app.printJSON(list.Approvals...)
	}
	table := c.app.newTable("ID", "STATE", "USER", "TOOL", "EXPIRES IN", "REASON", "ARGUMENTS")
	for _, approval := range list.Approvals {
		// Long arguments are omitted, not truncated, because a prefix could be mistaken for the complete value.
		arguments := escapeNonPrintable(string(approval.Arguments))
		if arguments == "" || len(arguments) > maxListedArgumentBytes {
			arguments = "(long; use glovebox approvals show)"
		}
		expiresIn := time.Until(approval.Expires).Round(time.Second)
		table.addRow(approval.ID, approval.State, approval.User, approval.Tool, expiresIn,
			escapeNonPrintable(approval.Reason), arguments)
	}
	return table.Flush()
}

// newSubcommand returns a command that requests /v1/approvals/ID plus pathSuffix, and prints the approval.
func (c *approvalCommands) newSubcommand(name, summary, method, pathSuffix string) *cobra.Command {
	return &cobra.Command{
		Use:   name + " ID",
		Short: summary,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var approval gateway.Approval
			if err := c.client.sendRequest(cmd, method, "/"+url.PathEscape(args[0])+pathSuffix, &approval); err != nil {
				return err
			}
			if c.asJSON {
				return c.app.printJSON(approval)
			}
			return c.app.printApproval(approval)
		},
	}
}

func (a *app) printApproval(approval gateway.Approval) error {
	_, err := fmt.Fprintf(a.stdout, "%s is %s (%d of %d approvers)\nuser: %s\ntool: %s\nreason: %s\n",
		approval.ID, approval.State, approval.Given, approval.Needed,
		approval.User, approval.Tool, escapeNonPrintable(approval.Reason))
	if err == nil && approval.Arguments != nil {
		_, err = fmt.Fprintln(a.stdout, "arguments:", escapeNonPrintable(string(approval.Arguments)))
	}
	return err
}

// escapeNonPrintable escapes the characters that could hide or reorder the text shown to an approver.
func escapeNonPrintable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		}
	}
	return escaped.String()
}
