package stdin_test

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/glovebox/glovebox/cmd/glovebox/internal/stdin"
	"github.com/glovebox/glovebox/internal/testutil"
)

const maxInputBytes = 8 << 20

func openPipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { reader.Close(); writer.Close() })
	return reader, writer
}

func openSocketPair(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	fds := testutil.Must(unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	reader, writer = os.NewFile(uintptr(fds[0]), "reader"), os.NewFile(uintptr(fds[1]), "writer")
	t.Cleanup(func() { reader.Close(); writer.Close() })
	return reader, writer
}

func waitForState(t *testing.T, source stdin.Source, expected stdin.State) {
	t.Helper()
	testutil.WaitUntil(t, "the source has the expected state", func() bool { return source.State() == expected })
}

func TestSource_StreamKeepsUnconsumedBytes(t *testing.T) {
	for name, test := range map[string]struct {
		open              func(*testing.T) (reader, writer *os.File)
		expectedOpenState stdin.State
	}{"pipe": {openPipe, stdin.Partial}, "socket": {openSocketPair, stdin.Overflowing}} {
		t.Run(name, func(t *testing.T) {
			reader, writer := test.open(t)
			source := stdin.Open(reader, maxInputBytes, io.ReadAll)
			testutil.AssertEqual(t, source.State(), stdin.Idle)
			testutil.Must(writer.WriteString("one\n"))
			testutil.AssertEqual(t, source.State(), test.expectedOpenState)
			testutil.AssertEqual(t, string(testutil.Must(source.Peek(2))), "on")
			testutil.Must(writer.WriteString("two\n"))
			writer.Close()
			testutil.AssertEqual(t, source.State(), stdin.Complete)
			testutil.AssertEqual(t, string(testutil.Must(source.ReadAll())), "one\ntwo\n")
			testutil.RequireNoError(t, source.Consume(4))
			testutil.AssertEqual(t, string(testutil.Must(io.ReadAll(reader))), "two\n")
		})
	}
}

func TestSource_PipeIsConsumedOnlyAboveItsMaximumCapacity(t *testing.T) {
	for size, expected := range map[int]struct {
		state          stdin.State
		remainingBytes int
	}{0: {stdin.Complete, 0}, 500_000: {stdin.Complete, 500_000}, 3 << 20: {stdin.Overflowing, 0}} {
		reader, writer := openPipe(t)
		source := stdin.Open(reader, maxInputBytes, io.ReadAll)
		go func() {
			_, _ = writer.WriteString(strings.Repeat("x", size))
			writer.Close()
		}()
		waitForState(t, source, expected.state)
		testutil.AssertEqual(t, len(testutil.Must(source.ReadAll())), size)
		testutil.RequireNoError(t, source.Consume(0))
		testutil.AssertEqual(t, len(testutil.Must(io.ReadAll(reader))), expected.remainingBytes)
	}
}

func TestSource_FileStartsAtOffsetAndKeepsUnconsumedBytes(t *testing.T) {
	file := testutil.Must(os.Open(testutil.WriteTempFile(t, "list", "one\ntwo\nsix\n")))
	defer file.Close()
	testutil.Must(file.Seek(4, io.SeekStart))
	testutil.AssertEqual(t, stdin.Open(file, 7, io.ReadAll).State(), stdin.Overflowing)
	source := stdin.Open(file, 8, io.ReadAll)
	testutil.AssertEqual(t, source.State(), stdin.Complete)
	testutil.AssertEqual(t, string(testutil.Must(source.ReadAll())), "two\nsix\n")
	testutil.RequireNoError(t, source.Consume(4))
	testutil.AssertEqual(t, string(testutil.Must(io.ReadAll(file))), "six\n")
}

func TestReopenPollable_ReadsPipeToEOFAndKeepsItsMode(t *testing.T) {
	for _, isClosedFirst := range []bool{false, true} {
		var descriptors [2]int
		testutil.RequireNoError(t, unix.Pipe2(descriptors[:], unix.O_CLOEXEC))
		reader, writer := os.NewFile(uintptr(descriptors[0]), "reader"), os.NewFile(uintptr(descriptors[1]), "writer")
		defer reader.Close()
		testutil.Must(writer.WriteString("input"))
		if isClosedFirst {
			writer.Close()
		}
		pollable := stdin.ReopenPollable(reader)
		defer pollable.Close()
		// Only a file that the poller manages accepts a deadline.
		testutil.RequireNoError(t, pollable.SetReadDeadline(time.Now().Add(testutil.DefaultTimeout)))
		go writer.Close()
		testutil.AssertEqual(t, string(testutil.Must(io.ReadAll(pollable))), "input")
		testutil.AssertEqual(t, testutil.Must(unix.FcntlInt(reader.Fd(), unix.F_GETFL, 0))&unix.O_NONBLOCK, 0)
	}
}

func TestReopenPollable_IgnoresRegularFile(t *testing.T) {
	file := testutil.Must(os.Open(testutil.WriteTempFile(t, "input", "content")))
	defer file.Close()
	testutil.AssertEqual(t, stdin.ReopenPollable(file) == nil, true)
}
