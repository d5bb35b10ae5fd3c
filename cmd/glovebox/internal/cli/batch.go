package cli

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"uuid"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/goruntime"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/jsonl"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/stdin"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/terminal"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

const (
	// maxLineBytes is large enough for the largest job encoded as base64.
	maxLineBytes   = job.MaxInputBytes * 3 / 2
	maxParallelism = 4096
	// defaultRemoteParallelism is the default of --parallel with --nats, where the workers' slots limit execution.
	defaultRemoteParallelism = 32
)

const batchHelp = `Read one job per line from stdin or FILE, and write one result per line as soon
as it is ready. Results are unordered; each has the "id" and "line" of its job.
An invalid line produces an invalid_args result and does not stop the batch.

The exit code is 0 if every line produced a result, regardless of the programs'
exit codes, and 125 if glovebox failed to run a job. Ctrl-C cancels running jobs.`

func newBatchCommand(a *app) *cobra.Command {
	var parallelism int
	cmd := &cobra.Command{
		Use:   "batch [FILE]",
		Short: "Run jobs from JSON Lines input",
		Long:  batchHelp,
		Example: `  echo '{"profile": "python", "files": {"main.py": "print(6 * 7)"}}' | glovebox batch
  glovebox batch --parallel 8 < jobs.jsonl > results.jsonl`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := validateParallelFlag(cmd, parallelism); err != nil {
				return err
			}
			input := a.stdin
			if len(args) == 1 && args[0] != "-" {
				var err error
				if input, err = os.Open(args[0]); err != nil {
					return usageError{err}
				}
				defer input.Close()
			} else if pollable := stdin.ReopenPollable(input); pollable != nil {
				input = pollable
				defer input.Close()
			}
			if terminal.IsTerminal(input) {
				a.printHint("reading jobs from the terminal, one JSON object per line; press Ctrl-D to end the input")
			}
			goruntime.ThrottleSysmon()
			return a.runBatch(cmd.Context(), input, parallelism)
		},
	}
	cmd.Flags().IntVarP(&parallelism, "parallel", "j", 0, fmt.Sprintf(
		"run up to `N` jobs concurrently (default based on CPUs and memory, or %d with --nats)",
		defaultRemoteParallelism))
	return cmd
}

func validateParallelFlag(cmd *cobra.Command, parallelism int) error {
	if cmd.Flags().Changed("parallel") && (parallelism < 1 || parallelism > maxParallelism) {
		return newUsageErrorf("--parallel must be between 1 and %d, got %d", maxParallelism, parallelism)
	}
	return nil
}

// batchResult adds the input line number, which identifies a job that has no valid ID.
type batchResult struct {
	job.Result
	Line int `json:"line"`
}

// runBatch runs the job on each line of input and prints its result. A parallelism of 0 selects the default.
func (a *app) runBatch(ctx context.Context, input io.Reader, parallelism int) error {
	if parallelism == 0 {
		var err error
		if parallelism, err = a.computeDefaultParallelism(); err != nil {
			return err
		}
	}
	client, err := a.connectQueue(ctx, workerOptions{slots: parallelism, maxIdleContainers: parallelism})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	lines := make(chan jsonl.Line)
	var readErr error
	// A read of stdin cannot be interrupted, so this goroutine may run until the process exits.
	go func() {
		defer close(lines)
		readErr = sendLines(ctx, input, lines)
	}()
	var hasInternalError atomic.Bool
	var submitters sync.WaitGroup
	for range parallelism {
		submitters.Go(func() {
			for ctx.Err() == nil {
				select {
				case <-ctx.Done():
				case line, ok := <-lines:
					if !ok {
						return
					}
					lineNumber := line.Number // A later use of line would retain its text while the job runs.
					result := runBatchLine(ctx, client, line.Text)
					if result.Status == job.InternalError {
						hasInternalError.Store(true)
					}
					if err := a.printJSON(batchResult{Result: result, Line: lineNumber}); err != nil {
						cancel(err)
					}
				}
			}
		})
	}
	submitters.Wait()

	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case readErr != nil: // ctx is not done, so lines is closed and readErr is final.
		return fmt.Errorf("read batch input: %w", readErr)
	case hasInternalError.Load():
		return errors.New("at least one job could not be run; see the results with status internal_error")
	}
	return nil
}

func (a *app) computeDefaultParallelism() (int, error) {
	if a.isRemote() {
		return defaultRemoteParallelism, nil
	}
	allProfiles, err := a.selectProfiles(nil)
	if err != nil {
		return 0, err
	}
	return server.ComputeDefaultSlots(allProfiles)
}

// sendLines sends each non-blank line of input to lines. It returns nil at EOF.
func sendLines(ctx context.Context, input io.Reader, lines chan<- jsonl.Line) error {
	reader := jsonl.NewReader(input, int(maxLineBytes))
	for {
		line, err := reader.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case lines <- line:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// runBatchLine runs the job in text, which is nil for an oversized line. The result always has an ID.
func runBatchLine(ctx context.Context, client *queue.Client, text []byte) job.Result {
	j, err := decodeBatchLine(text)
	if err != nil {
		return newInvalidArgsResult(j.ID, err)
	}
	result, err := runCancelableJob(ctx, client, j)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		result = job.NewNotRunResult(j.ID, job.Canceled, "The batch was interrupted.")
	default:
		result = job.NewNotRunResult(j.ID, job.InternalError, err.Error())
	}
	result.ID = cmp.Or(result.ID, uuid.New().String())
	return result
}

// decodeBatchLine decodes one job, which queue.Client.Run validates later.
// On error, the returned job has the line's ID if that could be read.
func decodeBatchLine(text []byte) (job.Job, error) {
	if text == nil {
		return job.Job{}, job.Invalidf("job", "input line exceeds the limit of %v", maxLineBytes)
	}
	j, err := job.DecodeUnvalidated(text)
	isObject := text[0] == '{'
	if err == nil && !isObject {
		err = j.Validate() // JSON null decodes to an empty job, and also needs the advice below.
	}
	if err != nil && (!isObject || !isWellFormedJSON(text)) {
		err = fmt.Errorf("%w; each line must be one whole job "+
			"(jq -c joins indented JSON, and jq -c '.[]' splits an array)", err)
	}
	return j, err
}

// isWellFormedJSON checks only the grammar. Duplicate names and invalid UTF-8 have their own error messages.
func isWellFormedJSON(text jsontext.Value) bool {
	return text.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
