// Package cli defines the flags, help text and output of the glovebox command.
// Package server composes the processes that it runs. It trusts the command
// line and the files named there, and never a job's output.
package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/goruntime"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/terminal"
)

const rootHelp = `glovebox runs untrusted code and parses untrusted files, each job in a new container.

With --nats, jobs are sent to the workers on that server. Without it, they run on
this host, through an in-process queue and worker.

Each global flag, and each flag of worker, gateway and serve, can also be set with
an environment variable: GLOVEBOX_NATS for --nats, GLOVEBOX_LOG_LEVEL for
--log-level, and so on.`

// Main runs the command line in os.Args and returns the exit code.
func Main() int {
	goruntime.Tune()
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup sets SIGHUP to ignored.
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stopNotifying := signal.NotifyContext(context.Background(), signals...)
	defer stopNotifying()
	// The first signal starts a graceful shutdown. A second one terminates the process.
	context.AfterFunc(ctx, stopNotifying)
	// Handling SIGPIPE turns a closed pipe into a write error, so cleanup also runs under "| head".
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := &app{stdin: os.Stdin, stdout: terminal.NewWriter(os.Stdout), stderr: terminal.NewWriter(os.Stderr)}
	defer a.stderr.FinishLine()
	defer a.stdout.FinishLine()
	return a.executeCommand(ctx, newRootCommand(a))
}

// executeCommand runs root and the registered cleanups, prints any error, and returns the exit code.
func (a *app) executeCommand(ctx context.Context, root *cobra.Command) int {
	cmd, err := root.ExecuteContextC(ctx)
	a.runCleanups()

	if exitErr, ok := errors.AsType[exitCodeError](err); ok {
		return int(exitErr)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, syscall.EPIPE) && a.stdout.HasWriteFailed():
		return exitBrokenPipe
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		return exitCanceled
	case a.log == nil: // The command line is invalid, so no command has started.
		a.printMessagef("%v\nRun '%s --help' for usage.", err, cmd.CommandPath())
		return exitInvalid
	}
	err = translateServerError(err)
	a.printMessagef("%v", err)
	return mapErrorToExitCode(err)
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "glovebox",
		Short: "Run untrusted code and parse untrusted files, each job in a new container",
		Long:  rootHelp,
		Example: `  glovebox images build python
  glovebox run analysis.py --file sales.csv --out results/
  glovebox doctor`,
		Version:           getVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.applyGlobalFlags(cmd) },
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.addGlobalFlags(root)
	root.AddCommand(
		newRunCommand(a), newBatchCommand(a), newParseCommand(a),
		newSubmitCommand(a), newResultCommand(a), newCancelCommand(a), newStatusCommand(a),
		newMCPCommand(a), newGatewayCommand(a), newKeysCommand(a), newApprovalsCommand(a), newAuditCommand(a),
		newImagesCommand(a), newProfilesCommand(a), newVersionCommand(a),
		&cobra.Command{Use: "exit-codes", Short: "Exit codes and their meanings", Long: exitCodesHelp},
	)
	root.AddCommand(newHostCommands(a)...)
	return root
}

// newCommandGroup returns a command that only has subcommands, and that rejects an unknown subcommand.
func newCommandGroup(name, summary string) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: summary,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}
