package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

const cancelTimeout = 3 * time.Second

const runHelp = `Run one program in a new container, and pass through its stdin, stdout, stderr and
exit code. Stdin that the program does not read remains for the next command.
Ctrl-C cancels the job.`

func newRunCommand(a *app) *cobra.Command {
	var flags jobFlags
	output := &resultOutput{app: a}
	cmd := &cobra.Command{
		Use:   "run FILE|DIR [-- ARGS]",
		Short: "Run one program in a new container",
		Long:  runHelp + "\n\n" + jobHelp + "\n\n" + exitCodesHelp,
		Example: `  glovebox run hello.py
  glovebox run analysis.py --file sales.csv --out results/
  echo 1 2 3 | glovebox run sum.cpp --timeout 2s --memory 64m
  glovebox run project/ --entry cli.py -- --verbose
  glovebox run solution.cpp --cases tests/ --tolerance 1e-6 --build-arg -std=gnu++17
  glovebox run project/ --test
  echo 'print(6 * 7)' | glovebox run --profile python -`,
		Args: requireProgramArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runProgram(cmd.Context(), args, flags, output)
		},
	}
	flags.addFlags(a, cmd)
	output.addFlags(cmd)
	return cmd
}

func (a *app) runProgram(ctx context.Context, args []string, flags jobFlags, output *resultOutput) error {
	if err := output.prepareDirectory(); err != nil {
		return err
	}
	input, err := a.loadJob(ctx, args, flags, output.directory)
	if err != nil {
		return output.reportRejection(flags.id, err)
	}
	j := input.job
	output.isTestJob = j.Test
	profileNames := []string{j.Profile}
	if j.Checker != nil {
		profileNames = append(profileNames, j.Checker.Profile)
	}
	client, err := a.connectQueue(ctx, workerOptions{profileNames: profileNames, slots: 1})
	if err != nil {
		return err
	}

	// A job with an ID cannot be resubmitted with different stdin, so it always waits for EOF.
	if j.ID == "" {
		speculative, err := runBeforeEOF(ctx, client, j, input.stdin)
		if err != nil {
			return err
		}
		if speculative != nil {
			hints := append(speculative.hints, input.buildFailureHints(speculative.Result)...)
			return output.reportResult(speculative.Result, hints...)
		}
	}
	j.Stdin, err = a.readStdin(ctx, input.stdin)
	if err != nil {
		return err
	}
	ctx, streamOptions := output.enableStreaming(ctx)
	result, err := runCancelableJob(ctx, client, j, streamOptions...)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	reportErr := output.reportResult(result, input.buildFailureHints(result)...)
	return cmp.Or(a.finishStdin(input.stdin, len(j.Stdin), result), reportErr)
}

// runCancelableJob calls client.Run. When ctx is done it also cancels a job with an ID, which Run leaves running.
func runCancelableJob(
	ctx context.Context, client *queue.Client, j job.Job, options ...queue.Option,
) (job.Result, error) {
	result, err := client.Run(ctx, j, options...)
	if err != nil && ctx.Err() != nil && j.ID != "" {
		cleanupCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		_ = client.Cancel(cleanupCtx, j.ID) // If this fails, the job still ends at its timeout.
	}
	return result, err
}
