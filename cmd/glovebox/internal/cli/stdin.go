package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/bundle"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/stdin"
	"github.com/glovebox/glovebox/cmd/glovebox/internal/terminal"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/queue"
)

const (
	// stdinEOFTimeout is how long a pipe may stay open before the job starts speculatively.
	// It affects only performance: data that arrives later is still read.
	stdinEOFTimeout = 20 * time.Millisecond
	// stdinHintDelay is how long readStdin blocks before it prints a hint.
	stdinHintDelay = 5 * time.Second
	// maxSpeculativeStdinBytes bounds the prefix of stdin that a speculative run gets.
	maxSpeculativeStdinBytes = 4 << 10
)

// jobStdin is the source of a job's stdin.
type jobStdin struct {
	stdin.Source
	// isInherited is set if the source is the command's stdin, and --stdin did not select it.
	isInherited bool
	// isTerminal is set if the source is empty because the command's stdin is a terminal.
	isTerminal bool
}

// openStdin opens the source that flags select. Its bytes count against the input limit of jobBundle.
func openStdin(processStdin *os.File, jobBundle *bundle.Bundle, flags jobFlags) (jobStdin, error) {
	newFixedSource := func(data []byte) stdin.Source { return stdin.NewConsumingSource(bytes.NewReader(data), io.ReadAll) }
	switch _, statErr := processStdin.Stat(); {
	case flags.stdinPath == "-":
		return jobStdin{Source: stdin.NewConsumingSource(processStdin, jobBundle.ReadInput)}, nil
	case flags.stdinPath != "":
		data, err := jobBundle.ReadFile(flags.stdinPath)
		if err != nil {
			return jobStdin{}, usageError{err}
		}
		return jobStdin{Source: newFixedSource(data)}, nil
	case statErr != nil || flags.casesPath != "":
		return jobStdin{Source: newFixedSource(nil)}, nil
	case terminal.IsTerminal(processStdin):
		return jobStdin{Source: newFixedSource(nil), isTerminal: true}, nil
	}
	source := stdin.Open(processStdin, jobBundle.RemainingBytes(), jobBundle.ReadInput)
	return jobStdin{Source: source, isInherited: true}, nil
}

// readStdin blocks until source reaches EOF, and returns all its data. It consumes the data only if it must.
func (a *app) readStdin(ctx context.Context, source jobStdin) ([]byte, error) {
	if source.isInherited {
		hintTimer := time.AfterFunc(stdinHintDelay, func() {
			a.printHint("waiting for EOF on stdin; if the job needs no input, add --stdin " + os.DevNull)
		})
		defer hintTimer.Stop()
	}
	stdin.WaitForState(ctx, source, func(state stdin.State) bool {
		return state == stdin.Complete || state == stdin.Overflowing
	})
	return callInterruptibly(ctx, func() ([]byte, error) {
		data, err := source.ReadAll()
		if err != nil {
			return nil, newUsageErrorf("cannot read stdin: %w", err)
		}
		return data, nil
	})
}

// callInterruptibly calls read, but returns as soon as ctx is done. A read of a terminal or
// a pipe cannot be interrupted, so the call may continue until the process exits.
func callInterruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	readErrors := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		readErrors <- err
	}()
	select {
	case err := <-readErrors:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

// finishStdin consumes the bytes that the program read from the byteCount that it was given,
// and reports a program that read the empty substitute for a terminal.
func (a *app) finishStdin(source jobStdin, byteCount int, result job.Result) error {
	switch {
	case result.StdinRead == nil:
		return nil
	case source.isTerminal:
		a.printMessagef("the program read stdin, which was empty because jobs are not interactive; " +
			"use a pipe or < FILE, or add --stdin - to type the input, ending with Ctrl-D")
		return nil
	}
	return source.Consume(min(*result.StdinRead, int64(byteCount)))
}

// speculativeResult is the result of a run that did not depend on the rest of stdin.
type speculativeResult struct {
	job.Result
	hints []string
}

// runBeforeEOF runs j while source is incomplete, so that a program that does not read stdin neither
// waits for it nor consumes it. It returns nil if j must run with all of stdin. Discarding a run is safe,
// because a job has no side effects and the run's output is not printed.
func runBeforeEOF(
	ctx context.Context, client *queue.Client, j job.Job, source stdin.Source,
) (*speculativeResult, error) {
	for {
		waitCtx, cancelWait := context.WithTimeout(ctx, stdinEOFTimeout)
		state := stdin.WaitForState(waitCtx, source, isComplete)
		cancelWait()
		switch state {
		case stdin.Complete:
			return nil, nil
		case stdin.Idle:
			if result, err := runWithIdleStdin(ctx, client, j, source); result != nil || err != nil {
				return result, err
			}
		default:
			return runWithStdinPrefix(ctx, client, j, source)
		}
	}
}

func isComplete(state stdin.State) bool { return state == stdin.Complete }

// runWithIdleStdin gives j a stdin on which reads block, because no timeout can distinguish a slow
// producer from an inherited pipe that never closes. It returns nil if data or EOF arrives first.
func runWithIdleStdin(
	ctx context.Context, client *queue.Client, j job.Job, source stdin.Source,
) (*speculativeResult, error) {
	j.StdinOpen = true
	result, err := runUntilState(ctx, client, j, source, func(state stdin.State) bool { return state != stdin.Idle })
	if result != nil && result.Status == job.Timeout {
		result.hints = []string{"stdin was an open pipe with no data; if the program reads stdin, " +
			"use --stdin - to wait for EOF, or --stdin " + os.DevNull + " for empty input"}
	}
	return result, err
}

// runWithStdinPrefix gives j the first bytes of source. It returns nil if the program
// reads them, or if EOF arrives first.
func runWithStdinPrefix(
	ctx context.Context, client *queue.Client, j job.Job, source stdin.Source,
) (*speculativeResult, error) {
	// An empty stdin would hide a program that reads only if fstat reports data.
	if j.Stdin, _ = source.Peek(maxSpeculativeStdinBytes); len(j.Stdin) == 0 {
		return nil, nil
	}
	// The field has no effect without cases, but a worker too old to report StdinRead rejects it.
	j.StopOnFailure = true
	result, err := runUntilState(ctx, client, j, source, isComplete)
	if result != nil && (result.StdinRead != nil || result.Status == job.InvalidArgs) {
		return nil, nil
	}
	return result, err
}

// runUntilState runs j. If isFinal accepts the state of source before j ends, it cancels j and returns nil.
func runUntilState(
	ctx context.Context, client *queue.Client, j job.Job, source stdin.Source, isFinal func(stdin.State) bool,
) (*speculativeResult, error) {
	runCtx, cancelRun := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	var state stdin.State
	watcher.Go(func() {
		state = stdin.WaitForState(runCtx, source, isFinal)
		cancelRun()
	})
	result, err := client.Run(runCtx, j)
	cancelRun()
	watcher.Wait()
	switch {
	case isFinal(state) && ctx.Err() == nil:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &speculativeResult{Result: result}, nil
}
