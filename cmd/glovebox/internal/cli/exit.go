package cli

import (
	"errors"
	"fmt"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/server"
	"github.com/glovebox/glovebox/gateway/configfile"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

// Exit codes match those of shells, timeout(1) and docker run where the meaning is the same.
const (
	exitFailed       = 1
	exitInvalid      = 2
	exitPending      = 75
	exitCheckerError = 121
	exitCompileError = 122
	exitOutputLimit  = 123
	exitTimeout      = 124
	exitInternal     = 125
	exitCanceled     = 130
	exitMemoryLimit  = 137
	exitBrokenPipe   = 141
)

const exitCodesHelp = `Exit codes:
    0  Success
    N  The program's exit code, or 128 plus its terminating signal (run, result)
    1  A case, a test or a check (doctor) failed, or a file could not be parsed
    2  Invalid command line, unknown job ID, or job rejected before it ran
   75  The job has no result yet (result --no-wait)
  121  The checker failed, so the program was not judged
  122  The program failed to compile
  123  The program exceeded an output limit
  124  The program exceeded a time limit
  125  Internal error in glovebox
  130  Canceled or interrupted
  137  The program exceeded its memory limit
  141  Broken pipe on stdout

A program can also exit with any of these codes. The "status" field in the output
of --json distinguishes the cases.`

// exitCodeError makes the command exit with that code and print no further message.
type exitCodeError int

// Error implements error.
func (e exitCodeError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// usageError marks an error as caused by invalid user input, which results in exitInvalid.
type usageError struct{ error }

func newUsageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func isErrorType[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// translateServerError adds the flag or command that fixes an error from package
// server, and marks usage errors. It returns any other error unchanged.
func translateServerError(err error) error {
	switch {
	case isErrorType[*server.ConfigError](err), isErrorType[*server.DirectoryLockedError](err):
		return usageError{err}
	case errors.Is(err, server.ErrUnsupportedPlatform):
		return newUsageErrorf("%w; use --nats to send jobs to remote workers", err)
	case isErrorType[*server.InvalidAddressError](err):
		return newUsageErrorf("%w; set --listen to an address such as %s", err, configfile.DefaultListen)
	case isErrorType[*server.PlaintextError](err):
		return newUsageErrorf("%w; set tls in --config, or pass --plaintext behind a TLS proxy", err)
	case isErrorType[*server.GatewayListenError](err):
		return fmt.Errorf("%w; select another address with --listen", err)
	case isErrorType[*server.MetricsListenError](err):
		return fmt.Errorf("--metrics: %w", err)
	case errors.Is(err, server.ErrNoImages):
		return fmt.Errorf("%w; run: glovebox images build", err)
	}
	return err
}

func mapErrorToExitCode(err error) int {
	if isErrorType[usageError](err) || isErrorType[*job.InvalidError](err) || errors.Is(err, queue.ErrNotFound) {
		return exitInvalid
	}
	return exitInternal
}

// mapOutcomeToError returns the exitCodeError for outcome, or nil if the job succeeded.
func mapOutcomeToError(outcome job.Outcome) error {
	switch outcome.Status {
	case job.OK:
		return nil
	case job.Failed:
		if outcome.ExitCode < 1 || outcome.ExitCode > 255 {
			return exitCodeError(exitFailed)
		}
		return exitCodeError(outcome.ExitCode)
	case job.CheckerError:
		return exitCodeError(exitCheckerError)
	case job.CompileError:
		return exitCodeError(exitCompileError)
	case job.OutputLimit:
		return exitCodeError(exitOutputLimit)
	case job.Timeout:
		return exitCodeError(exitTimeout)
	case job.MemoryLimit:
		return exitCodeError(exitMemoryLimit)
	case job.InvalidArgs:
		return exitCodeError(exitInvalid)
	case job.Canceled:
		return exitCodeError(exitCanceled)
	default:
		return exitCodeError(exitInternal)
	}
}
