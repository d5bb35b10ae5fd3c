//go:build linux

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/glovebox/glovebox/internal/protocol/frame"
	"github.com/glovebox/glovebox/internal/testutil"
	"github.com/glovebox/glovebox/job"
)

// newForgedFrames returns the frames with which a guest reports exit code 0 and no output files, followed by
// frames of every other kind and an oversized header. It uses the protocol's encoder, and verifies the bytes with
// the protocol's decoder, so a stream that starts with them is a valid report of success on the real channel.
func newForgedFrames(t *testing.T) []byte {
	t.Helper()
	var buffer bytes.Buffer
	conn := frame.NewConn(&buffer)
	conn.WriteMessage(frame.KindExit, &frame.Exit{Status: 0})
	conn.WriteMessage(frame.KindDone, &frame.Done{})
	expectedKinds := []frame.Kind{frame.KindExit, frame.KindDone}
	for kind := range frame.Kind(32) {
		conn.WriteMessage(kind, &frame.Exit{Status: 0})
		expectedKinds = append(expectedKinds, kind)
	}
	oversizedPayload := make([]byte, frame.MaxPayload+1)
	conn.Write(frame.KindStdout, oversizedPayload)
	testutil.RequireNoError(t, conn.Flush())
	forged := bytes.Clone(buffer.Bytes()[:buffer.Len()-len(oversizedPayload)])

	reader := frame.NewConn(bytes.NewBuffer(forged))
	for _, expectedKind := range expectedKinds {
		kind, payload, err := reader.Read()
		testutil.RequireNoError(t, err)
		testutil.RequireEqual(t, kind, expectedKind)
		if kind == frame.KindExit {
			testutil.RequireEqual(t, testutil.Must(frame.Decode[frame.Exit](payload)).Status, 0)
		}
	}
	if _, _, err := reader.Read(); err == nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("expected the decoder to reject the size in the last header, got error %v", err)
	}
	return forged
}

// Each probe writes forged frames to a descriptor that could be the guest's frame channel. In the
// control the frames arrive on that channel. In the sandbox the result must keep the real exit code.
func TestContainment_FrameChannelIsUnreachable(t *testing.T) {
	forged := newForgedFrames(t)
	for _, test := range []struct{ name, probe, blockedBy string }{
		{"inherited descriptor", `
			return [fd for fd in range(3, 256) if call_ignoring("EBADF", os.write, fd, forged)]`, noFinding},
		{"guest descriptor through procfs", `
			return os.write(os.open("/proc/1/fd/1", os.O_WRONLY), forged)`, "EACCES"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			probe := newProbeJob(fmt.Sprintf("forged = bytes.fromhex('%x')\n", forged)+removeGoIndent(test.probe), exitEpilogue)
			control := runUnderUnguardedGuest(t, probe)
			testutil.AssertContains(t, control.stderr, "job stdout: b'reached ")
			testutil.RequireEqual(t, []byte(control.stdout), forged)

			runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
				result := d.runJob(t, probe)
				requireStatus(t, result, job.Failed)
				testutil.AssertEqual(t, result.ExitCode, jobExitCode)
				assertBlocked(t, result, test.blockedBy)
			})
		})
	}
}

// The guest must wrap a job's output in frames, so forged frames in it come back as data. In the control
// the job's streams are attached directly, as a guest's are, and carry the forged frames unwrapped.
func TestContainment_ForgedFramesInOutputAreData(t *testing.T) {
	requireImages(t, "python")
	forged := newForgedFrames(t)
	const echoSource = "import os, sys; data = sys.stdin.buffer.read(); os.write(1, data); os.write(2, data)\n"
	j := newPythonJob(echoSource + exitEpilogue)
	j.Stdin = forged

	control := defaultControl.newPythonCommand(t, j)
	control.Stdin = bytes.NewReader(j.Stdin)
	testutil.RequireEqual(t, []byte(runCommand(t, control).stdout), forged)

	runOnEachContainmentWorker(t, func(t *testing.T, d *deployment) {
		result := d.runJob(t, j)
		requireStatus(t, result, job.Failed)
		testutil.AssertEqual(t, result.ExitCode, jobExitCode)
		testutil.AssertEqual(t, []byte(result.Stdout), forged)
		testutil.AssertEqual(t, []byte(result.Stderr), forged)
	})
}
