package runner

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/glovebox/glovebox/internal/protocol"
	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/job"
)

// step is one command in a container: a build, a program, a case or a checker's run.
type step struct {
	argv      []string
	stdin     []byte
	stdinOpen bool
	limits    job.Limits
	// tempFiles have absolute paths, and exist for this step only.
	tempFiles job.Files
	onOutput  job.OutputFunc
	// maxResultBytes bounds the step's streams and files together. If it is 0, no files are collected.
	maxResultBytes    job.Size
	collectTestReport bool

	// The fields from here to flushSignal are set by program.runStep.
	container           *verifiedContainer
	useCgroupPeakMemory bool
	// attributeLossToJob reports a lost guest as the status job.Failed instead of ErrContainerLost.
	attributeLossToJob bool
	flushSignal        syscall.Signal

	stdout, stderr []byte
	// outputBytes counts all received output, including any above limits.Output.
	outputBytes int64
	exit        *frame.Exit
	// initial and final are read while the guest is idle, so that they exclude the transfer of files.
	initial, final          counters
	outputFiles, testReport fileReceiver
	// guestLost is true if the guest did not complete the step's frame exchange.
	guestLost bool
	watchdog  watchdog
}

// runCommand starts a prepared step, and returns when its files have been collected.
func (s *step) runCommand(ctx context.Context) (job.Outcome, error) {
	if s.maxResultBytes > 0 {
		s.limits.Output = min(s.limits.Output, s.maxResultBytes)
	}
	err := s.exchangeFrames(ctx)
	usageErr := s.updateFinalCounters()
	if err == nil {
		if err = s.collectFiles(ctx); err != nil { // An OOM kill of the guest may be the cause.
			usageErr = s.updateFinalCounters()
		}
	}
	s.guestLost = err != nil
	if s.final.OOMKills > 0 && !s.final.ExceededMemoryLimit {
		return job.Outcome{}, fmt.Errorf("%w: %w", ErrContainerLost, errHostOOMKill)
	}
	outcome := s.computeOutcome()
	if err == nil {
		err = usageErr
	}
	switch {
	case err == nil:
	case outcome.Status != job.OK && outcome.Status != job.Failed: // A limit or a cancellation explains err.
	case s.attributeLossToJob:
		outcome.Status = job.Failed
		outcome.Message = "the program ended its whole container, by killing PID 1 or by exhausting its pids limit"
	default:
		return job.Outcome{}, fmt.Errorf("%w: %w", ErrContainerLost, err)
	}
	return outcome, nil
}

func (s *step) updateFinalCounters() error {
	current, err := s.container.readCounters()
	if err == nil {
		s.final = current
	}
	return err
}

func (s *step) exchangeFrames(ctx context.Context) error {
	conn := s.container.conn
	startTime := time.Now()
	err := s.container.runTransfer(ctx, func() error {
		conn.WriteMessage(frame.KindStart, &frame.Start{
			Argv: s.argv, StdinOpen: s.stdinOpen, Timeout: time.Duration(s.limits.Timeout),
			FlushSignal: int(s.flushSignal),
		})
		return conn.Flush()
	})
	if err != nil {
		return err
	}
	s.watchdog.startMonitoring(ctx, s, startTime)
	defer s.watchdog.stopMonitoring()
	for s.exit == nil {
		kind, payload, err := conn.Read()
		if err == nil {
			err = s.handleFrame(kind, payload)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *step) collectFiles(ctx context.Context) error {
	if s.maxResultBytes == 0 {
		return nil
	}
	s.limits.FileOutput = min(s.limits.FileOutput, s.maxResultBytes-job.Size(len(s.stdout)+len(s.stderr)))
	return s.container.runTransfer(ctx, func() error {
		err := s.outputFiles.requestFiles(s.container.conn, protocol.WorkDir, s.limits.FileOutput)
		if err == nil && s.collectTestReport {
			err = s.testReport.requestFiles(s.container.conn, protocol.TestReportPath, maxTestReportSize)
		}
		return err
	})
}

func (s *step) sendStop() {
	s.container.conn.Write(frame.KindStop, nil)
	_ = s.container.conn.Flush() // If the connection is broken, exchangeFrames returns the error.
}

func (s *step) handleFrame(kind frame.Kind, payload []byte) error {
	switch kind {
	case frame.KindStdout:
		s.stdout = s.appendOutput(job.Stdout, s.stdout, payload)
	case frame.KindStderr:
		s.stderr = s.appendOutput(job.Stderr, s.stderr, payload)
	case frame.KindExit:
		exit, err := frame.Decode[frame.Exit](payload)
		if err != nil {
			return errInvalidFrame
		}
		s.exit = &exit
	default:
		return decodeUnexpectedFrame(kind, payload)
	}
	return nil
}

// appendOutput appends chunk to buffer and passes it to onOutput. If chunk exceeds
// limits.Output, it is truncated and the step is stopped.
func (s *step) appendOutput(stream job.Stream, buffer, chunk []byte) []byte {
	remainingBytes := max(int64(s.limits.Output)-s.outputBytes, 0)
	s.outputBytes += int64(len(chunk))
	if int64(len(chunk)) > remainingBytes {
		chunk = chunk[:remainingBytes]
		s.watchdog.stopStep(stopOutputLimit)
	}
	if s.onOutput != nil && len(chunk) > 0 {
		s.watchdog.inOutputCallback.Store(true)
		s.onOutput(stream, chunk)
		s.watchdog.inOutputCallback.Store(false)
	}
	// Doubling the capacity, up to limits.Output, copies less than append's growth policy.
	if newLength := len(buffer) + len(chunk); newLength > cap(buffer) {
		capacity := min(max(newLength, 2*cap(buffer)), int(s.limits.Output))
		buffer = append(make([]byte, 0, capacity), buffer...)
	}
	return append(buffer, chunk...)
}
