package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"uuid"

	"github.com/spf13/cobra"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/terminal"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

// maxListedNames limits a message that lists a job's files to about one line.
const maxListedNames = 5

// resultOutput prints a job's result and saves its files, for the run and result commands.
type resultOutput struct {
	app *app

	directory string
	overwrite bool
	asJSON    bool

	// isTestJob is set if the job is known to have job.Job.Test.
	isTestJob bool
	// streaming is set if stdout and stderr are printed while the job runs.
	streaming bool
	// stdoutErr is the first error from writing the job's stdout.
	stdoutErr error
}

func (o *resultOutput) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&o.directory, "out", "o", "", "save the files that the job created or modified in `DIR`")
	flags.BoolVar(&o.overwrite, "overwrite", false,
		"replace existing files in --out; by default a conflicting chart.png is saved as chart-2.png")
	flags.BoolVar(&o.asJSON, "json", false, "print the complete result as one JSON object")
	_ = cmd.MarkFlagDirname("out")
}

// prepareDirectory creates --out and checks that it is writable, so that a bad path is reported before the job runs.
func (o *resultOutput) prepareDirectory() error {
	if o.directory == "" {
		if o.overwrite {
			return newUsageErrorf("--overwrite requires --out")
		}
		return nil
	}
	if err := os.MkdirAll(o.directory, 0o777); err != nil {
		return newUsageErrorf("--out %s cannot be used as a directory: %w", o.directory, err)
	}
	probeDirectory, err := os.MkdirTemp(o.directory, ".glovebox-")
	if err != nil {
		return newUsageErrorf("--out %s is not writable: %w", o.directory, errors.Unwrap(err))
	}
	return os.Remove(probeDirectory)
}

// reportRejection prints an invalid_args result if --json is set and err means that
// the job is invalid and was not submitted. Otherwise it returns err.
func (o *resultOutput) reportRejection(jobID string, err error) error {
	if !o.asJSON || mapErrorToExitCode(err) != exitInvalid {
		return err
	}
	if err := o.app.printJSON(newInvalidArgsResult(jobID, err)); err != nil {
		return err
	}
	return exitCodeError(exitInvalid)
}

// newInvalidArgsResult returns the result of a rejected job. It generates an ID if jobID is empty.
func newInvalidArgsResult(jobID string, cause error) job.Result {
	return job.NewNotRunResult(cmp.Or(jobID, uuid.New().String()), job.InvalidArgs, cause.Error())
}

// enableStreaming returns the queue options that print a job's output as it arrives,
// and a context that is canceled if a write to stdout fails. With --json it has no effect.
func (o *resultOutput) enableStreaming(ctx context.Context) (context.Context, []queue.Option) {
	if o.asJSON {
		return ctx, nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	o.app.addCleanup(func() { cancel(nil) })
	o.streaming = true
	return ctx, []queue.Option{queue.WithOutput(func(stream job.Stream, chunk []byte) {
		o.writeChunk(stream, chunk)
		if o.stdoutErr != nil {
			cancel(o.stdoutErr)
		}
	})}
}

func (o *resultOutput) writeChunk(stream job.Stream, chunk []byte) {
	if stream == job.Stderr {
		_, _ = o.app.stderr.Write(chunk) // A failure to write to stderr cannot be reported.
	} else if o.stdoutErr == nil {
		_, o.stdoutErr = o.app.stdout.Write(chunk)
	}
}

// reportResult prints the parts of result that were not streamed, and saves its files.
// It returns the first error from either step, or else the job's exitCodeError.
func (o *resultOutput) reportResult(result job.Result, hints ...string) error {
	var printErr error
	if o.asJSON {
		printErr = o.app.printJSON(result)
	} else {
		if !o.streaming {
			o.writeChunk(job.Stdout, result.Stdout)
			o.writeChunk(job.Stderr, result.Stderr)
		}
		printErr = cmp.Or(o.stdoutErr, o.app.printCases(result.Cases), o.app.printTests(result.Tests))
		o.app.printBuildOutput(result)
		o.printDiagnostics(result, hints)
	}
	saveErr := o.saveFiles(result.Files)
	return cmp.Or(saveErr, printErr, mapOutcomeToError(result.Outcome))
}

// printDiagnostics prints the status, warnings and hints of result. The status is omitted for a plain non-zero exit.
func (o *resultOutput) printDiagnostics(result job.Result, hints []string) {
	a := o.app
	// A test job can fail although its runner exits with code 0.
	isTestJob := o.isTestJob || len(result.Tests) > 0 || result.ExitCode == 0
	switch {
	case result.Status == job.InvalidArgs || result.Status == job.InternalError:
		a.printMessagef("%s", result.Message)
	case result.Status == job.CheckerError:
		a.printMessagef("%s: %s", result.Status, result.Message)
	case result.Status != job.OK && (result.Status != job.Failed || result.Signal != "" || isTestJob):
		a.printHint(string(result.Status) + ": " + result.Message)
	}
	for _, warning := range result.Warnings {
		a.printHint(warning)
	}
	// Hints about a failed program are printed only on a terminal, so that redirected stderr is unmodified.
	if result.Status == job.Failed && !terminal.IsTerminal(os.Stderr) {
		return
	}
	if len(result.RefusedSyscalls) > 0 {
		a.printHint("the sandbox denied these system calls: " + strings.Join(result.RefusedSyscalls, ", "))
	}
	for _, hint := range hints {
		a.printHint(hint)
	}
}

func (o *resultOutput) saveFiles(files job.Files) error {
	if len(files) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(files))
	if o.directory == "" {
		if !o.asJSON {
			o.app.printHint("the job wrote " + formatNameList(names) + "; add --out DIR to save its files")
		}
		return nil
	}
	conflictPolicy := job.KeepBoth
	if o.overwrite {
		conflictPolicy = job.Replace
	}
	savedNames, err := files.Write(o.directory, conflictPolicy)
	var renames []string
	for _, name := range names {
		if savedName := savedNames[name]; savedName != "" && savedName != name {
			renames = append(renames, name+" as "+filepath.Join(o.directory, savedName))
		}
	}
	if len(renames) > 0 {
		o.app.printMessagef("kept the existing files in %s, and saved %s; --overwrite replaces them",
			o.directory, formatNameList(renames))
	}
	if err != nil {
		return fmt.Errorf("--out %s: %w", o.directory, err)
	}
	return nil
}

// formatNameList joins the first maxListedNames of names, and appends the count of the rest.
func formatNameList(names []string) string {
	if len(names) <= maxListedNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListedNames], ", "), len(names)-maxListedNames)
}
