package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

const submitHelp = `Submit one program to the queue at --nats or --data, and print its job ID. Once
the ID is printed, the job gets exactly one result. Fetch it with
"glovebox result ID".`

const resultHelp = `Wait for a job in the queue at --nats or --data, and print its result as
"glovebox run" does. Ctrl-C stops waiting, but does not cancel the job. If
glovebox serve is not running on --data, --no-wait is implied.`

func newSubmitCommand(a *app) *cobra.Command {
	target := &queueTarget{app: a}
	var flags jobFlags
	var queueTimeout job.Duration
	cmd := &cobra.Command{
		Use:   "submit FILE|DIR [-- ARGS]",
		Short: "Submit one program to a queue and print its job ID",
		Long:  submitHelp + "\n\n" + jobHelp,
		Example: `  id=$(glovebox submit analysis.py --file sales.csv)
  glovebox result "$id" --out results/`,
		Args: requireProgramArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.submitProgram(cmd.Context(), target, args, flags, time.Duration(queueTimeout))
		},
	}
	flags.addFlags(a, cmd)
	cmd.Flags().Var(textFlag{&queueTimeout}, "queue-timeout",
		fmt.Sprintf("cancel the job if no worker starts it within `TIME` (default %v)", queue.DefaultQueueTimeout))
	return target.bindCommand(cmd)
}

func (a *app) submitProgram(
	ctx context.Context, target *queueTarget, args []string, flags jobFlags, queueTimeout time.Duration,
) error {
	input, err := a.loadJob(ctx, args, flags, "")
	if err != nil {
		return err
	}
	input.job.Stdin, err = a.readStdin(ctx, input.stdin)
	if err != nil {
		return err
	}
	client, err := target.connectClient(ctx)
	if err != nil {
		return err
	}
	jobID, err := client.Submit(ctx, input.job, queue.WithLiveOutput(), queue.WithQueueTimeout(queueTimeout))
	if err != nil {
		return err
	}
	target.printStoppedHint()
	_, err = fmt.Fprintln(a.stdout, jobID)
	return err
}

func newResultCommand(a *app) *cobra.Command {
	target := &queueTarget{app: a}
	output := &resultOutput{app: a}
	var noWait bool
	cmd := &cobra.Command{
		Use:               "result ID",
		Short:             "Wait for a job in a queue and print its result",
		Long:              resultHelp + "\n\n" + exitCodesHelp,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := target.connectClient(cmd.Context())
			if err != nil {
				return err
			}
			if err := output.prepareDirectory(); err != nil {
				return err
			}
			var result job.Result
			if noWait || target.isServerStopped() {
				result, err = client.Result(cmd.Context(), args[0])
			} else {
				ctx, streamOptions := output.enableStreaming(cmd.Context())
				if result, err = client.Wait(ctx, args[0], streamOptions...); err != nil {
					err = cmp.Or(context.Cause(ctx), err)
				}
			}
			switch {
			case errors.Is(err, queue.ErrPending):
				a.printHint(err.Error())
				target.printStoppedHint()
				return exitCodeError(exitPending)
			case err != nil:
				return err
			}
			return output.reportResult(result)
		},
	}
	output.addFlags(cmd)
	cmd.Flags().BoolVar(&noWait, "no-wait", false,
		fmt.Sprintf("exit with code %d if the job is still queued or running", exitPending))
	return target.bindCommand(cmd)
}

func newCancelCommand(a *app) *cobra.Command {
	target := &queueTarget{app: a}
	return target.bindCommand(&cobra.Command{
		Use:               "cancel ID...",
		Short:             "Cancel pending or running jobs in a queue",
		Long:              "Cancel jobs in the queue at --nats or --data. A completed job keeps its result.",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, jobIDs []string) error {
			client, err := target.connectClient(cmd.Context())
			if err != nil {
				return err
			}
			var cancelErrors []error
			for _, jobID := range jobIDs {
				switch err := client.Cancel(cmd.Context(), jobID); {
				case errors.Is(err, queue.ErrNotFound): // The message already includes jobID.
					cancelErrors = append(cancelErrors, err)
				case err != nil:
					cancelErrors = append(cancelErrors, fmt.Errorf("cancel job %q: %w", jobID, err))
				}
			}
			return errors.Join(cancelErrors...)
		},
	})
}
