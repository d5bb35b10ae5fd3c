package runner

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
	"github.com/glovebox/glovebox/runner/cgroup"
)

// These tests simulate a compromised guest, which cannot be produced with a real container.

var smallLimits = job.Limits{
	Timeout: job.Duration(time.Second), CPUTime: job.Duration(time.Second), CPUs: 1,
	Memory: job.GiB, Output: 64, FileOutput: 64,
}

// replayContainer is a Container whose guest sends the content of stream and ignores its input.
type replayContainer struct {
	Container
	stream io.ReadCloser
}

func (c replayContainer) Read(p []byte) (int, error)       { return c.stream.Read(p) }
func (c replayContainer) Write(p []byte) (int, error)      { return len(p), nil }
func (c replayContainer) ReadUsage() (cgroup.Usage, error) { return cgroup.Usage{}, nil }
func (c replayContainer) Cgroup() cgroup.Group             { return nil }
func (c replayContainer) Disconnect()                      { _ = c.stream.Close() }

func newReplayStep(stream io.ReadCloser) *step {
	container := replayContainer{stream: stream}
	return &step{
		container:      &verifiedContainer{Container: container, conn: frame.NewConn(container)},
		limits:         smallLimits,
		maxResultBytes: job.MaxResultBytes,
	}
}

func replayStream(ctx context.Context, stream []byte) (*step, job.Outcome, error) {
	s := newReplayStep(io.NopCloser(bytes.NewReader(stream)))
	outcome, err := s.runCommand(ctx)
	return s, outcome, err
}

func encodeFrames(writeFrames func(*frame.Conn)) []byte {
	var buffer bytes.Buffer
	conn := frame.NewConn(&buffer)
	writeFrames(conn)
	testutil.MustSucceed(conn.Flush())
	return buffer.Bytes()
}

func encodeFrame(kind frame.Kind, payload []byte) []byte {
	return encodeFrames(func(conn *frame.Conn) { conn.Write(kind, payload) })
}

func encodeMessage(kind frame.Kind, message frame.Message) []byte {
	return encodeFrames(func(conn *frame.Conn) { conn.WriteMessage(kind, message) })
}

// encodeExitWithFiles encodes a successful exit and its output files, each with at most 100 bytes of content.
func encodeExitWithFiles(files ...frame.File) []byte {
	return encodeFrames(func(conn *frame.Conn) {
		conn.WriteMessage(frame.KindExit, &frame.Exit{})
		for _, file := range files {
			conn.WriteMessage(frame.KindFile, &file)
			if file.Size > 0 {
				conn.Write(frame.KindData, make([]byte, min(file.Size, 100)))
			}
		}
		conn.WriteMessage(frame.KindDone, &frame.Done{})
	})
}

func newFileHeader(name string, size int64) frame.File { return frame.File{Name: name, Size: size} }

// validStream is the control for invalidStreams.
var validStream = encodeExitWithFiles(newFileHeader("a", 40), newFileHeader("dir/b", 24))

// Each of invalidStreams is complete apart from one violation, so that EOF cannot explain its rejection.
var invalidStreams = map[string][]byte{
	"maximum frame size":   {byte(frame.KindStdout), 0xff, 0xff, 0xff, 0xff},
	"oversized frame":      slices.Concat(encodeFrame(frame.KindStdout, make([]byte, frame.MaxPayload+1)), validStream),
	"unknown frame kind":   slices.Concat(encodeFrame(0xee, nil), validStream),
	"Done before Exit":     slices.Concat(encodeMessage(frame.KindDone, &frame.Done{}), validStream),
	"second Exit":          slices.Concat(encodeMessage(frame.KindExit, &frame.Exit{}), validStream),
	"oversized file":       encodeExitWithFiles(newFileHeader("a", 1<<40)),
	"negative file size":   encodeExitWithFiles(newFileHeader("a", -1)),
	"total size too large": encodeExitWithFiles(newFileHeader("a", 40), newFileHeader("b", 40)),
	"file is a directory":  encodeExitWithFiles(newFileHeader("a", 1), newFileHeader("a/b", 1)),
}

func TestStep_AcceptsValidFrames(t *testing.T) {
	s, outcome, err := replayStream(t.Context(), validStream)
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, outcome.Status, job.OK)
	testutil.AssertEqual(t, s.outputFiles.files.Size(), int64(smallLimits.FileOutput))
}

func TestStep_RejectsInvalidFrames(t *testing.T) {
	for name, stream := range invalidStreams {
		t.Run(name, func(t *testing.T) {
			_, _, err := replayStream(t.Context(), stream)
			testutil.RequireErrorIs(t, err, ErrContainerLost)
		})
	}
}

func TestStep_OmitsFilesWithInvalidNames(t *testing.T) {
	var files []frame.File
	for _, name := range []string{"../a", "/etc/b", "c\x1b[2J", "\xff", "valid"} {
		files = append(files, newFileHeader(name, 1))
	}
	s, _, err := replayStream(t.Context(), encodeExitWithFiles(files...))
	testutil.RequireNoError(t, err)
	testutil.AssertEqual(t, slices.Collect(maps.Keys(s.outputFiles.files)), []string{"valid"})
	testutil.AssertEqual(t, len(s.outputFiles.warnings), 4)
}

func TestStep_EnforcesLimitsThatGuestIgnores(t *testing.T) {
	stdoutFrame := encodeFrame(frame.KindStdout, make([]byte, 50))
	for expected, simulateGuest := range map[job.Status]func(net.Conn, context.CancelFunc){
		job.Timeout:  func(net.Conn, context.CancelFunc) {},
		job.Canceled: func(_ net.Conn, cancel context.CancelFunc) { cancel() },
		job.OutputLimit: func(guestConn net.Conn, _ context.CancelFunc) {
			for _, err := guestConn.Write(stdoutFrame); err == nil; _, err = guestConn.Write(stdoutFrame) {
				time.Sleep(time.Millisecond)
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			hostConn, guestConn := net.Pipe()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go simulateGuest(guestConn, cancel)
			startTime := time.Now()
			outcome, err := newReplayStep(hostConn).runCommand(ctx)
			testutil.RequireNoError(t, err)
			testutil.AssertEqual(t, outcome.Status, expected)
			if len(outcome.Stdout) > int(smallLimits.Output) {
				t.Errorf("%s: expected at most %v of stdout, got %d", expected, smallLimits.Output, len(outcome.Stdout))
			}
			const maxDuration = time.Second + maxExitReportDelay + maxCheckInterval + stopGracePeriod
			if duration := time.Since(startTime); duration > maxDuration {
				t.Errorf("%s: expected the step to end within %v, got %v", expected, maxDuration, duration)
			}
			time.Sleep(time.Second)
		})
	}
}

func TestStep_ClampsReportedWallTime(t *testing.T) {
	const ms = time.Millisecond
	for name, test := range map[string]struct {
		reported, exitDelay, callbackDelay time.Duration
		expectedStatus                     job.Status
		expectedWallMS                     float64
	}{
		"accurate":      {reported: 800 * ms, exitDelay: 900 * ms, expectedStatus: job.OK, expectedWallMS: 800},
		"slow callback": {reported: ms, callbackDelay: 2 * time.Second, expectedStatus: job.OK, expectedWallMS: 1},
		"too low":       {reported: ms, exitDelay: 2550 * ms, expectedStatus: job.Timeout, expectedWallMS: 2000},
		"too high":      {reported: time.Hour, exitDelay: 50 * ms, expectedStatus: job.OK, expectedWallMS: 50},
		"negative":      {reported: -time.Hour, exitDelay: 50 * ms, expectedStatus: job.OK},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hostConn, guestConn := net.Pipe()
				go func() {
					_, _ = guestConn.Write(encodeFrame(frame.KindStdout, []byte("1")))
					time.Sleep(test.exitDelay)
					_, _ = guestConn.Write(encodeMessage(frame.KindExit, &frame.Exit{Wall: test.reported}))
				}()
				s := newReplayStep(hostConn)
				s.maxResultBytes = 0
				s.onOutput = func(job.Stream, []byte) { time.Sleep(test.callbackDelay) }
				outcome, err := s.runCommand(t.Context())
				testutil.RequireNoError(t, err)
				testutil.AssertEqual(t, outcome.Status, test.expectedStatus)
				testutil.AssertEqual(t, outcome.Usage.WallMS, test.expectedWallMS)
			})
		})
	}
}

func TestStep_ErrorsOmitGuestPayload(t *testing.T) {
	for kind := range frame.KindReset + 2 {
		_, _, err := replayStream(t.Context(), encodeFrame(kind, []byte("secret")))
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("frame kind %d: expected an error without the payload, got %v", kind, err)
		}
	}
}

func FuzzGuestFrames(f *testing.F) {
	for _, stream := range invalidStreams {
		if len(stream) <= frame.ChunkSize {
			f.Add(stream)
		}
	}
	f.Add(validStream)
	f.Fuzz(func(t *testing.T, stream []byte) {
		s, outcome, err := replayStream(t.Context(), stream)
		if err != nil {
			return
		}
		testutil.RequireNoError(t, s.outputFiles.files.Validate())
		if size := s.outputFiles.files.Size(); size > int64(smallLimits.FileOutput) {
			t.Errorf("expected at most %v of files, got %d bytes", smallLimits.FileOutput, size)
		}
		if size := len(outcome.Stdout) + len(outcome.Stderr); size > int(smallLimits.Output) {
			t.Errorf("expected at most %v of output, got %d bytes", smallLimits.Output, size)
		}
	})
}
