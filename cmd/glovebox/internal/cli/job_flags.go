package cli

import (
	"context"
	"encoding"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/bundle"
	"github.com/glovebox/glovebox/job"
)

const jobHelp = `The profile is detected from the file's extension or #! line. Python code that
imports pandas or a similar package uses python-data. For a file, the job receives
that file, the sibling source files that it imports, and each --file. For a
directory, it receives everything except hidden files, caches and virtual
environments.

Jobs are not interactive: if stdin is a terminal, the job's stdin is empty.
Flags can only lower a profile's limits, which "glovebox profiles PROFILE" shows.`

// jobFlags holds the flags that describe the job of the run and submit commands.
type jobFlags struct {
	id, profile, entry string
	stdinPath          string
	fileArguments      []string
	limits             job.Limits
	buildArgs          []string
	gradingFlags
}

func (f *jobFlags) addFlags(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.profile, "profile", "p", "", "use `PROFILE` instead of detecting it")
	flags.StringVar(&f.entry, "entry", "", "entry `FILE` to run if the program is a directory")
	flags.StringArrayVarP(&f.fileArguments, "file", "f", nil,
		"add a file or directory to the job, as `PATH` or NAME=PATH; repeatable")
	flags.StringVar(&f.stdinPath, "stdin", "", "read stdin from `FILE`; - reads until EOF, even from a terminal")
	flags.StringVar(&f.id, "id", "", "job `ID`; with --nats, repeating an ID returns the same result")
	flags.VarP(textFlag{&f.limits.Timeout}, "timeout", "t", "wall-clock `TIME` limit, such as 5s")
	flags.Var(textFlag{&f.limits.CPUTime}, "cpu-time", "CPU `TIME` limit, summed over all threads")
	flags.VarP(textFlag{&f.limits.Memory}, "memory", "m", "memory `SIZE` limit, such as 256m")
	flags.Var(textFlag{&f.limits.Stack}, "stack", "stack `SIZE` limit of the main thread")
	flags.Var(textFlag{&f.limits.Disk}, "disk", "`SIZE` limit of each writable directory")
	flags.Var(textFlag{&f.limits.Output}, "max-output", "combined `SIZE` limit of stdout and stderr")
	flags.Float64Var(&f.limits.CPUs, "cpus", 0, "CPU quota in `CORES`")
	flags.Int64Var(&f.limits.Pids, "pids", 0, "allow at most `N` processes and threads")
	flags.StringArrayVar(&f.buildArgs, "build-arg", nil,
		"pass one `ARG` to the compiler, after the profile's own; repeatable")
	f.addGradingFlags(a, cmd)
	_ = cmd.RegisterFlagCompletionFunc("profile", a.completeProfiles)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if isErrorType[*pflag.NotExistError](err) {
			return fmt.Errorf("%w; pass flags for the program after --", err)
		}
		return err
	})
}

func requireProgramArgument(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("%s requires a file or directory argument", cmd.Name())
	}
	return nil
}

// jobInput is a job that was loaded from the command line. Its stdin may still be pending.
type jobInput struct {
	job   job.Job
	stdin jobStdin
	// fileNameHints has one message for each --file whose name in the job may be unexpected.
	fileNameHints []string
}

// loadJob calls readJob, but returns as soon as ctx is done, even if a read of a terminal or pipe is blocked.
func (a *app) loadJob(ctx context.Context, args []string, flags jobFlags, outputDirectory string) (*jobInput, error) {
	return callInterruptibly(ctx, func() (*jobInput, error) { return a.readJob(args, flags, outputDirectory) })
}

// readJob reads and validates the job's files, and opens its stdin.
func (a *app) readJob(args []string, flags jobFlags, outputDirectory string) (*jobInput, error) {
	profileSet, err := a.loadProfiles()
	if err != nil {
		return nil, err
	}
	jobBundle := &bundle.Bundle{ExcludedPaths: flags.listExcludedPaths(outputDirectory)}
	program := bundle.Program{Path: args[0], Stdin: a.stdin, Profile: flags.profile, Entry: flags.entry}
	j, err := jobBundle.AddProgram(program, profileSet)
	if err != nil {
		return nil, usageError{err}
	}
	j.ID = flags.id
	j.Limits = flags.limits
	j.Args = slices.Clone(args[1:])
	j.BuildArgs = flags.buildArgs
	if err := flags.applyGrading(&j, program, jobBundle, profileSet); err != nil {
		return nil, usageError{err}
	}
	var fileNameHints []string
	for _, argument := range flags.fileArguments {
		name, sourcePath := bundle.ParseFileArgument(argument, program.ResolveDirectory())
		if err := jobBundle.AddPath(name, sourcePath); err != nil {
			return nil, usageError{err}
		}
		// The job cannot open the host path, so an argument equal to it is replaced by the name in the job.
		if index := slices.Index(j.Args, sourcePath); index >= 0 {
			j.Args[index] = name
		}
		if name != sourcePath || strings.Contains(name, "/") {
			fileNameHints = append(fileNameHints,
				fmt.Sprintf("%s is named %s in the job; use --file NAME=PATH to set another name", sourcePath, name))
		}
	}
	for _, warning := range jobBundle.Warnings {
		a.printHint(warning)
	}
	validated, err := job.NewValidated(j)
	if err != nil {
		return nil, err
	}
	if !a.isRemote() { // Remote workers apply their own profiles and limits.
		if _, err := profileSet.AdmitJob(validated); err != nil {
			return nil, err
		}
	}
	stdin, err := openStdin(a.stdin, jobBundle, flags)
	if err != nil {
		return nil, err
	}
	return &jobInput{job: j, stdin: stdin, fileNameHints: fileNameHints}, nil
}

// buildFailureHints returns likely causes of a failed result that the program's own output cannot show.
func (i *jobInput) buildFailureHints(result job.Result) []string {
	if result.Status != job.Failed {
		return nil
	}
	return i.fileNameHints
}

// textFlag parses a limit with the same syntax as a job's JSON. Unlike pflag's TextVar, it shows no default value.
type textFlag struct{ target encoding.TextUnmarshaler }

// Set implements pflag.Value.
func (f textFlag) Set(text string) error { return f.target.UnmarshalText([]byte(text)) }

// String implements pflag.Value.
func (textFlag) String() string { return "" }

// Type implements pflag.Value.
func (textFlag) Type() string { return "text" }
